"""The wgpu back end: the one module that touches wgpu."""

from __future__ import annotations

import functools
import re
import struct
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import wgpu
from wgpu.backends.wgpu_native._ffi import lib

from kconsole._base.errors import NoAdapter
from kconsole._model.adapter import Adapter
from kconsole._model.plan import Diagnostic, Plan
from kconsole._worker.device.interface import CHUNK_BYTES, MAX_STAMPED, BatchTime, CompileError
from kconsole._worker.device.naga_errors import diagnose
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


@dataclass(frozen=True)
class _Pipeline:
    handle: Any
    layouts: list[Any]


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
        self.barrier = device.create_buffer(size=16, usage=_STORAGE)
        self._compile = functools.lru_cache(maxsize=256)(self._compile_anew)

    def _compile_anew(
        self,
        wgsl: str,
        entry_point: str,
        overrides: tuple[tuple[str, float], ...],
        bindings: tuple[tuple[int, int, str], ...],
        barrier: int,
    ) -> _Pipeline:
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
        return _Pipeline(pipeline, layouts)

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


class NativeProgram:
    warnings: tuple[Diagnostic, ...] = ()

    def __init__(self, backend: NativeBackend, plan: Plan, pipelines: list[_Pipeline]) -> None:
        self._backend, self._device, self._plan, self._pipelines = backend, backend.device, plan, pipelines
        self._uniforms = [
            [self._device.create_buffer_with_data(data=u.data, usage=_USAGE.UNIFORM) for u in step.uniforms]
            for step in plan.steps
        ]
        self._sets: list[dict[str, Any]] = []
        self._groups: list[list[list[Any]]] = []
        """For each set and step, its bind groups."""
        self._kept: dict[str, Any] = {}
        self._turn = 0
        self._add_set()

    def _storage(self, size: int, usage: int = 0) -> Any:
        try:
            return self._device.create_buffer(size=size, usage=_STORAGE | usage)
        except wgpu.GPUValidationError as error:
            if "Not enough memory" in str(error):  # wgpu-native reports it as any other refusal.
                raise MemoryError from error
            raise

    def _add_set(self) -> dict[str, Any]:
        indirect = {step.grid for step in self._plan.steps}
        buffers = {
            b.name: self._storage(b.nbytes, _USAGE.INDIRECT * (b.name in indirect))
            for b in self._plan.buffers
        }
        self._sets.append(buffers)
        self._groups.append([self._bind(number, buffers) for number in range(len(self._plan.steps))])
        return buffers

    def _bind(self, number: int, buffers: dict[str, Any]) -> list[Any]:
        step, layouts = self._plan.steps[number], self._pipelines[number].layouts
        groups: list[list[dict[str, Any]]] = [[] for _ in layouts]
        groups[0].append({"binding": step.barrier_binding, "resource": {"buffer": self._backend.barrier}})
        for uniform, buffer in zip(step.uniforms, self._uniforms[number], strict=True):
            groups[uniform.group].append({"binding": uniform.binding, "resource": {"buffer": buffer}})
        for slot in step.slots:
            resource = {"buffer": buffers[slot.buffer], "offset": slot.offset, "size": slot.nbytes}
            groups[slot.group].append({"binding": slot.binding, "resource": resource})
        return [
            self._device.create_bind_group(layout=layout, entries=entries)
            for layout, entries in zip(layouts, groups, strict=True)
        ]

    def write(self, buffer: str, offset: int, data: bytes | memoryview) -> None:
        if nbytes := memoryview(data).nbytes:
            self._device.queue.write_buffer(self._sets[0][buffer], offset, data)
            if nbytes > CHUNK_BYTES // 4:  # Waiting frees the upload's staging memory.
                self._backend.wait(self._device.create_command_encoder())

    def fill(self, buffer: str, word: int) -> None:
        target = self._sets[0][buffer]
        seed = struct.pack("<I", word) * (min(target.size, CHUNK_BYTES // 16) // 4)
        if len(seed) == target.size:
            self._device.queue.write_buffer(target, 0, seed)
            return
        source = self._device.create_buffer_with_data(data=seed, usage=_USAGE.COPY_SRC)
        encoder = self._device.create_command_encoder()
        for offset in range(0, target.size, len(seed)):
            encoder.copy_buffer_to_buffer(source, 0, target, offset, min(len(seed), target.size - offset))
        self._backend.wait(encoder)
        source.destroy()

    def read(self, buffer: str, offset: int, nbytes: int, copy: int = 0) -> bytes | memoryview:
        source, end = self._sets[copy][buffer], offset + nbytes
        parts = [
            self._backend.finish(
                self._device.create_command_encoder(), source, at, min(CHUNK_BYTES, end - at)
            )
            for at in range(offset, end, CHUNK_BYTES)
        ]
        return parts[0] if len(parts) == 1 else b"".join(parts)

    def _dispatches(self, turns: range, prepare: bool) -> list[tuple[int, int]]:
        """The set and the step of each."""
        steps = [number for number, step in enumerate(self._plan.steps) if step.prepare == prepare]
        return [(turn % len(self._sets), number) for turn in turns for number in steps]

    def _encode(self, encoder: Any, dispatches: Sequence[tuple[int, int]], stamp: int | None = None) -> Any:
        """One compute pass, between the pair of timestamps numbered `stamp`."""
        stamps = None
        if stamp is not None and self._backend.queries:
            ends = {"beginning_of_pass_write_index": 2 * stamp, "end_of_pass_write_index": 2 * stamp + 1}
            stamps = {"query_set": self._backend.queries, **ends}
        commands = encoder.begin_compute_pass(timestamp_writes=stamps)
        current = None
        for copy, number in dispatches:
            if (pipeline := self._pipelines[number].handle) is not current:
                commands.set_pipeline(current := pipeline)
            for index, group in enumerate(self._groups[copy][number]):
                commands.set_bind_group(index, group)
            if isinstance(grid := self._plan.steps[number].grid, str):
                commands.dispatch_workgroups_indirect(self._sets[copy][grid], 0)
            else:
                commands.dispatch_workgroups(*grid)
        commands.end()
        return encoder

    def run(self, prepare: bool = False) -> None:
        if dispatches := self._dispatches(range(1), prepare):
            self._backend.wait(self._encode(self._device.create_command_encoder(), dispatches))

    def _copy(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        encoder = self._device.create_command_encoder()
        for source, target in pairs:
            encoder.copy_buffer_to_buffer(source, 0, target, 0, target.size)
        self._backend.wait(encoder)

    def replicate(self, copies: int) -> None:
        added = [self._add_set() for _ in range(len(self._sets), copies)]
        self._copy((self._sets[0][name], buffer) for buffers in added for name, buffer in buffers.items())

    def keep(self, buffers: Sequence[str]) -> None:
        first = self._sets[0]
        self._kept = {name: self._storage(first[name].size) for name in buffers}
        self._copy((first[name], kept) for name, kept in self._kept.items())

    def restore(self) -> None:
        self._copy((kept, buffers[name]) for buffers in self._sets for name, kept in self._kept.items())

    def _timed(self, runs: int, prepare: bool, *, each: bool) -> tuple[list[float], float]:
        """The device's microseconds for the batch or for `each` dispatch, and the batch's by the wall."""
        backend, turn = self._backend, self._turn
        self._turn += runs
        encoder = self._device.create_command_encoder()
        # The first dispatch of a submission starts cold. In a batch, the last run is repeated to take that.
        lead = int(runs > 1)
        self._encode(encoder, self._dispatches(range(turn - lead, turn), prepare))
        dispatches = self._dispatches(range(turn, turn + runs), prepare)
        spans = [[dispatch] for dispatch in dispatches] if each else [dispatches]
        for stamp, span in enumerate(spans):
            self._encode(encoder, span, stamp)
        start = time.perf_counter()
        backend.wait(encoder)
        wall_us = (time.perf_counter() - start) * 1e6 * runs / (runs + lead)
        return backend.spans_us(len(spans)), wall_us

    def time(self, runs: int, prepare: bool = False) -> BatchTime:
        stamped, wall_us = self._timed(runs, prepare, each=False)
        return BatchTime(wall_us, stamped[0] if stamped else None)

    def time_steps(self, runs: int, prepare: bool = False) -> list[float]:
        return self._timed(runs, prepare, each=True)[0]

    def release(self) -> None:
        for buffers in (*self._sets, self._kept):
            for buffer in buffers.values():
                buffer.destroy()
        self._sets, self._groups, self._kept = [], [], {}
        self._backend.wait(self._device.create_command_encoder())
