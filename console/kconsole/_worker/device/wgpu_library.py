"""What is particular to wgpu: the one module that imports it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kconsole._api.problem import SubgroupMatrix
from kconsole._model.adapter import Dialect
from kconsole._model.plan import Diagnostic
from kconsole._worker.device.naga_errors import diagnose


class Wgpu:
    dialect: Dialect = "naga"
    backend = "{}"

    def __init__(self) -> None:
        import wgpu
        from wgpu.backends.wgpu_native._ffi import lib

        self.api, self._native = wgpu, lib
        self.feature_names: Mapping[str, str] = {"subgroups": "subgroup"}

    def subgroup_matrices(self, adapter: Any) -> list[SubgroupMatrix]:
        """wgpu-native lists `cooperative-matrix`, but is built to refuse it."""
        return []

    def tick_ns(self, device: Any) -> float:
        return float(self._native.wgpuQueueGetTimestampPeriod(device.queue._internal))

    def errors(self, step: int, text: str) -> tuple[Diagnostic, ...]:
        return (diagnose(step, text),)

    def warnings(self, module: Any) -> tuple[Diagnostic, ...]:
        return ()
