"""The native back end. wgpu and Dawn have one Python API, and a `Library` holds what differs between them."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from kconsole._api.problem import SubgroupMatrix
from kconsole._base.errors import NoAdapter
from kconsole._model.adapter import Adapter, Dialect
from kconsole._model.plan import Diagnostic, Plan
from kconsole._worker.device.interface import CHUNK_BYTES, MAX_STAMPED, CompileError
from kconsole._worker.device.native_program import NativeProgram, Pipeline
from kconsole._worker.device.profile import BASELINE_LIMITS, granted


class Library(Protocol):
    """An implementation of WebGPU."""

    api: Any
    """Its Python package."""
    dialect: Dialect
    backend: str
    """What results call it, with a `{}` for Vulkan, Metal or D3D12."""
    feature_names: Mapping[str, str]
    """Its own names, where they are not WebGPU's."""

    def subgroup_matrices(self, adapter: Any) -> list[SubgroupMatrix]: ...

    def tick_ns(self, device: Any) -> float:
        """The unit of its timestamps."""

    def errors(self, step: int, text: str) -> tuple[Diagnostic, ...]:
        """What the refusal of a shader says."""

    def warnings(self, module: Any) -> tuple[Diagnostic, ...]:
        """What its compiler said of a shader that it accepted, as if of step 0."""


def _kebab(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "-" + capital[0].lower(), name)


@dataclass(frozen=True)
class Unopened:
    """An adapter that has not been opened."""

    adapter: Adapter
    handle: Any
    library: Library


def enumerate_adapters(library: Library, profile: str | None) -> list[Unopened]:
    found = []
    standard = {own: name for name, own in library.feature_names.items()}
    for handle in library.api.gpu.enumerate_adapters_sync():
        info = handle.info
        features = [standard.get(name, name) for name in handle.features]
        limits = {name: handle.limits[_kebab(name)] for name in BASELINE_LIMITS}
        adapter = Adapter(
            name=info["device"],
            backend=library.backend.format(info["backend_type"]),
            type=info["adapter_type"],
            driver=info["description"],
            device=granted(info["device"], features, limits, profile, library.subgroup_matrices(handle)),
            dialect=library.dialect,
        )
        found.append(Unopened(adapter, handle, library))
    return found


class NativeBackend:
    min_span_us = 800.0

    def __init__(self, found: Unopened) -> None:
        self.adapter, self._library, self._api = found.adapter, found.library, found.library.api
        self._usage = usage = self._api.BufferUsage
        names = found.library.feature_names
        wanted = found.adapter.device
        stamps = {"timestamp-query"} & found.handle.features
        try:
            self.device = device = found.handle.request_device_sync(
                required_features=[*stamps, *(names.get(name, name) for name in wanted.features)],
                required_limits={_kebab(name): wanted.limits[name] for name in BASELINE_LIMITS},
            )
        except (RuntimeError, self._api.GPUError) as error:
            raise NoAdapter(
                f"{found.adapter.label} gave no device: {error}", "Try another --adapter."
            ) from error
        self.queries = device.create_query_set(type="timestamp", count=2 * MAX_STAMPED) if stamps else None
        self.stamps = device.create_buffer(size=16 * MAX_STAMPED, usage=usage.QUERY_RESOLVE | usage.COPY_SRC)
        self.staging = device.create_buffer(size=CHUNK_BYTES, usage=usage.COPY_DST | usage.MAP_READ)
        self.tick_ns = found.library.tick_ns(device)
        self._last_tick = 1  # A timestamp of 0 was never written.
        # Runs on different buffers could overlap and flatter a short kernel. Every dispatch also holds this
        # buffer, which no shader sees, so there is a barrier between each and the next.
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
            entry = {
                "binding": binding,
                "visibility": self._api.ShaderStage.COMPUTE,
                "buffer": {"type": kind},
            }
            groups[group].append(entry)
        layouts = [self.device.create_bind_group_layout(entries=entries) for entries in groups]
        module = self.device.create_shader_module(code=wgsl)
        pipeline = self.device.create_compute_pipeline(
            layout=self.device.create_pipeline_layout(bind_group_layouts=layouts),
            compute={"module": module, "entry_point": entry_point, "constants": dict(overrides)},
        )
        return Pipeline(pipeline, layouts, self._library.warnings(module))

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
            except self._api.GPUError as error:
                raise CompileError(self._library.errors(number, str(error))) from error
        return NativeProgram(self, plan, pipelines)

    def storage(self, size: int, *, indirect: bool = False) -> Any:
        usage = self._usage.STORAGE | self._usage.COPY_SRC | self._usage.COPY_DST
        try:
            return self.device.create_buffer(size=size, usage=usage | self._usage.INDIRECT * indirect)
        except self._api.GPUOutOfMemoryError as error:
            raise MemoryError from error
        except self._api.GPUValidationError as error:
            if "Not enough memory" in str(error):  # wgpu-native reports it as any other refusal.
                raise MemoryError from error
            raise

    def constant(self, data: bytes) -> Any:
        """A buffer to bind as a uniform, or to copy from."""
        return self.device.create_buffer_with_data(
            data=data, usage=self._usage.UNIFORM | self._usage.COPY_SRC
        )

    def finish(self, encoder: Any, *parts: tuple[Any, int, int]) -> memoryview:
        """Submit, wait, and return what the commands left in each buffer, offset and size, end to end."""
        nbytes = 0
        for source, offset, size in parts or [(self.stamps, 0, 16)]:
            encoder.copy_buffer_to_buffer(source, offset, self.staging, nbytes, size)
            nbytes += size
        self.device.queue.submit([encoder.finish()])
        self.staging.map_async("READ_NOSYNC", 0, nbytes).sync_wait()
        data: memoryview = self.staging.read_mapped(0, nbytes)
        self.staging.unmap()
        return data

    def spans_us(self, count: int) -> list[float]:
        """What so many pairs of timestamps span, or nothing where they are stale or missing.

        The commands that wrote them must have completed: Metal resolves old values in their command buffer.
        """
        if not self.queries:
            return []
        encoder = self.device.create_command_encoder()
        encoder.resolve_query_set(self.queries, 0, 2 * count, self.stamps, 0)
        ticks = self.finish(encoder, (self.stamps, 0, 16 * count)).cast("Q").tolist()
        before, self._last_tick = self._last_tick, max(ticks) or self._last_tick
        if min(ticks) < before or max(ticks) == before:
            return []
        return [
            (last - first) * self.tick_ns / 1e3 for first, last in zip(ticks[::2], ticks[1::2], strict=True)
        ]
