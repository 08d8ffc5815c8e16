"""What is particular to Dawn, Chrome's WebGPU: the one module that imports wgpudawn."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kconsole._api.problem import SubgroupMatrix
from kconsole._base.errors import NoAdapter
from kconsole._model.adapter import DAWN, Dialect
from kconsole._model.plan import Diagnostic

SETTING = "KCONSOLE_DAWN_DRIVER"
"""It names the manifest of a Vulkan driver for Dawn alone, which refuses some that wgpu accepts."""
# Robustness, validation and the zeroing of workgroup memory stay on, as they are for a page.
_ENABLED = ("allow_unsafe_apis", "vulkan_enable_f16_on_nvidia", "use_vulkan_memory_model")
_DISABLED = ("timestamp_quantization",)
_MATRIX_KEYS = (
    "component_type",
    "result_component_type",
    "m",
    "n",
    "k",
    "min_subgroup_size",
    "max_subgroup_size",
)
_MESSAGE = re.compile(r"^(?:Error while parsing WGSL: )?:(\d+):\d+ (error|note): (.*)", re.MULTILINE)


class Dawn:
    """A process can make one, and only before wgpu has loaded a driver whose libraries could clash."""

    dialect: Dialect = "tint"
    backend = f"{DAWN} on {{}}"

    def __init__(self) -> None:
        try:
            import wgpudawn
            from wgpudawn.backends.dawn import extras
        except ImportError as error:
            remedy = "Install kconsole with its `dawn` extra, as in: pip install '.[dawn]'"
            raise NoAdapter(f"--adapter dawn needs wgpudawn: {error}.", remedy) from error
        if driver := os.environ.get(SETTING, "").strip('"'):  # cmd's `set` keeps the quotes.
            if not Path(driver).is_file():
                remedy = "Set it to a Vulkan driver's manifest, such as lvp_icd.x86_64.json, or unset it."
                raise NoAdapter(f"{SETTING} names {driver!r}, which is not a file.", remedy)
            os.environ["VK_DRIVER_FILES"] = os.environ["VK_ICD_FILENAMES"] = driver
        extras.set_instance_extras(enable_toggles=_ENABLED, disable_toggles=_DISABLED)
        self.api, self._extras = wgpudawn, extras
        self.feature_names: Mapping[str, str] = {}

    def subgroup_matrices(self, adapter: Any) -> list[SubgroupMatrix]:
        configs = self._extras.get_adapter_properties(adapter).get("subgroup_matrix_configs", ())
        return [SubgroupMatrix(*(config[key] for key in _MATRIX_KEYS)) for config in configs]

    def tick_ns(self, device: Any) -> float:
        """Dawn converts timestamps as it resolves them."""
        return 1.0

    def errors(self, step: int, text: str) -> tuple[Diagnostic, ...]:
        found = tuple(
            Diagnostic(step, int(line), "note: " * (kind == "note") + message)
            for line, kind, message in _MESSAGE.findall(text)
        )
        return found or (Diagnostic(step, None, text.partition("\n - While")[0].strip()),)

    def warnings(self, module: Any) -> tuple[Diagnostic, ...]:
        return tuple(
            Diagnostic(0, said.line_num or None, "note: " * (said.type == "info") + said.message, "warning")
            for said in module.get_compilation_info_sync().messages
        )
