"""The wgpu back end: the one module that imports wgpu."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Any

import wgpu
from wgpu.backends.wgpu_native._ffi import lib

from kconsole._base.errors import NoAdapter
from kconsole._model.adapter import Adapter
from kconsole._model.plan import Plan
from kconsole._worker.device.interface import CHUNK_BYTES, MAX_STAMPED, CompileError
from kconsole._worker.device.naga_errors import diagnose
from kconsole._worker.device.native_program import NativeProgram, Pipeline
from kconsole._worker.device.profile import BASELINE_LIMITS, granted

_USAGE = wgpu.BufferUsage
_STORAGE = _USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST
_NATIVE_FEATURES = {"shader-f16": "shader-f16", "subgroups": "subgroup"}


def _kebab(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "-" + capital[0].lower(), name)


@dataclass(frozen=True)
class Unopened:
    """An adapter that has not been opened."""

    adapter: Adapter
    handle: Any


def enumerate_adapters(profile: str | None) -> list[Unopened]:
    found = []
    for handle in wgpu.gpu.enumerate_adapters_sync():
        info = handle.info
        features = [name for name, native in _NATIVE_FEATURES.items() if native in handle.features]
        limits = {name: handle.limits[_kebab(name)] for name in BASELINE_LIMITS}
        adapter = Adapter(
            name=info["device"],
            backend=info["backend_type"],
            type=info["adapter_type"],
            driver=info["description"],
            device=granted(info["device"], features, limits, profile),
        )
        found.append(Unopened(adapter, handle))
    return found


class NativeBackend:
    min_span_us = 800.0

    def __init__(self, found: Unopened) -> None:
        self.adapter = found.adapter
        wanted = found.adapter.device
        stamps = {"timestamp-query"} & found.handle.features
        try:
            self.device = device = found.handle.request_device_sync(
                required_features=[*stamps, *(_NATIVE_FEATURES[name] for name in wanted.features)],
                required_limits={_kebab(name): wanted.limits[name] for name in BASELINE_LIMITS},
            )
        except (RuntimeError, wgpu.GPUError) as error:
            raise NoAdapter(
                f"{found.adapter.label} gave no device: {error}", "Try another --adapter."
            ) from error
        self.queries = device.create_query_set(type="timestamp", count=2 * MAX_STAMPED) if stamps else None
        self.stamps = device.create_buffer(
            size=16 * MAX_STAMPED, usage=_USAGE.QUERY_RESOLVE | _USAGE.COPY_SRC
        )
        self.staging = device.create_buffer(size=CHUNK_BYTES, usage=_USAGE.COPY_DST | _USAGE.MAP_READ)
        self.tick_ns = float(lib.wgpuQueueGetTimestampPeriod(device.queue._internal))
        self._last_tick = 1  # A timestamp of 0 was never written.
        # Runs on different buffers could overlap and flatter a short kernel. Every dispatch also holds this
        # buffer, which no shader sees, so wgpu puts a barrier between each and the next.
        self.barrier = self.storage(16)
        self._compile = functools.lru_cache(maxsize=256)(self._compile_anew)

    def _compile_anew(
        self,
        wgsl: str,
        entry_point: str,
        overrides: tuple[tuple[str, float], ...],
        bindings: tuple[tuple[int, int, str], ...],
        barrier: int,
    ) -> Pipeline:
        groups: list[list[dict[str, Any]]] = [[] for _ in range(max((b[0] for b in bindings), default=0) + 1)]
        groups[0].append({"binding": barrier, "visibility": 0, "buffer": {"type": "storage"}})
        for group, binding, kind in bindings:
            entry = {"binding": binding, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
            groups[group].append(entry)
        layouts = [self.device.create_bind_group_layout(entries=entries) for entries in groups]
        module = self.device.create_shader_module(code=wgsl)
        pipeline = self.device.create_compute_pipeline(
            layout=self.device.create_pipeline_layout(bind_group_layouts=layouts),
            compute={"module": module, "entry_point": entry_point, "constants": dict(overrides)},
        )
        return Pipeline(pipeline, layouts)

    def load(self, plan: Plan) -> NativeProgram:
        plan = plan.instrumented()
        pipelines = []
        for number, step in enumerate(plan.steps):
            bindings = (
                *((u.group, u.binding, "uniform") for u in step.uniforms),
                *((s.group, s.binding, "storage" if s.writable else "read-only-storage") for s in step.slots),
            )
            try:
                pipelines.append(
                    self._compile(step.wgsl, step.entry_point, step.overrides, bindings, step.barrier_binding)
                )
            except wgpu.GPUError as error:
                raise CompileError((diagnose(number, str(error)),)) from error
        return NativeProgram(self, plan, pipelines)

    def storage(self, size: int, *, indirect: bool = False) -> Any:
        try:
            return self.device.create_buffer(size=size, usage=_STORAGE | _USAGE.INDIRECT * indirect)
        except wgpu.GPUValidationError as error:
            if "Not enough memory" in str(error):  # wgpu-native reports it as any other refusal.
                raise MemoryError from error
            raise

    def constant(self, data: bytes) -> Any:
        """A buffer to bind as a uniform, or to copy from."""
        return self.device.create_buffer_with_data(data=data, usage=_USAGE.UNIFORM | _USAGE.COPY_SRC)

    def finish(self, encoder: Any, source: Any, offset: int, nbytes: int) -> memoryview:
        """Submit, wait, and return a part of a buffer as the commands left it."""
        encoder.copy_buffer_to_buffer(source, offset, self.staging, 0, nbytes)
        self.device.queue.submit([encoder.finish()])
        self.staging.map_async("READ_NOSYNC", 0, nbytes).sync_wait()
        data: memoryview = self.staging.read_mapped(0, nbytes)
        self.staging.unmap()
        return data

    def wait(self, encoder: Any) -> None:
        self.finish(encoder, self.stamps, 0, 16)

    def spans_us(self, count: int) -> list[float]:
        """What so many pairs of timestamps span, or nothing where they are stale or missing.

        The commands that wrote them must have completed: Metal resolves old values in their command buffer.
        """
        if not self.queries:
            return []
        encoder = self.device.create_command_encoder()
        encoder.resolve_query_set(self.queries, 0, 2 * count, self.stamps, 0)
        ticks = self.finish(encoder, self.stamps, 0, 16 * count).cast("Q").tolist()
        before, self._last_tick = self._last_tick, max(ticks) or self._last_tick
        if min(ticks) < before or max(ticks) == before:
            return []
        return [
            (last - first) * self.tick_ns / 1e3 for first, last in zip(ticks[::2], ticks[1::2], strict=True)
        ]
