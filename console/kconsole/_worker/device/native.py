"""The wgpu back end: the one module that touches wgpu."""

from __future__ import annotations

import functools
import re
import struct
import time
from dataclasses import dataclass
from typing import Any

import wgpu
from wgpu.backends.wgpu_native._ffi import lib

from kconsole._base.errors import NoAdapter
from kconsole._model.adapter import Adapter
from kconsole._model.plan import Diagnostic, Plan
from kconsole._worker.device.interface import CHUNK_BYTES, CompileError, Span
from kconsole._worker.device.naga_errors import diagnose
from kconsole._worker.device.profile import BASELINE_LIMITS, granted

_USAGE = wgpu.BufferUsage
_STORAGE = _USAGE.STORAGE | _USAGE.COPY_SRC | _USAGE.COPY_DST
_NATIVE_FEATURES = {"shader-f16": "shader-f16", "subgroups": "subgroup"}


def _kebab(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "-" + capital[0].lower(), name)


@dataclass(frozen=True)
class Offer:
    """An adapter that has not been opened."""

    adapter: Adapter
    handle: Any


def offers(profile: str | None) -> list[Offer]:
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
        found.append(Offer(adapter, handle))
    return found


class NativeBackend:
    min_span_us = 800.0

    def __init__(self, offer: Offer) -> None:
        self.adapter = offer.adapter
        wanted = offer.adapter.device
        stamps = {"timestamp-query"} & offer.handle.features
        try:
            self.device = device = offer.handle.request_device_sync(
                required_features=[*stamps, *(_NATIVE_FEATURES[name] for name in wanted.features)],
                required_limits={_kebab(name): wanted.limits[name] for name in BASELINE_LIMITS},
            )
        except (RuntimeError, wgpu.GPUError) as error:
            raise NoAdapter(
                f"{offer.adapter.label} gave no device: {error}", "Try another --adapter."
            ) from error
        self.queries = device.create_query_set(type="timestamp", count=2) if stamps else None
        self.stamps = device.create_buffer(size=16, usage=_USAGE.QUERY_RESOLVE | _USAGE.COPY_SRC)
        self.staging = device.create_buffer(size=CHUNK_BYTES, usage=_USAGE.COPY_DST | _USAGE.MAP_READ)
        self.tick_ns = float(lib.wgpuQueueGetTimestampPeriod(device.queue._internal))
        # Runs on different buffers could overlap and flatter a short kernel. Every dispatch also holds this
        # buffer, which no shader sees, so wgpu puts a barrier between each and the next.
        self.barrier_layout = device.create_bind_group_layout(
            entries=[{"binding": 0, "visibility": 0, "buffer": {"type": "storage"}}]
        )
        self.barrier = device.create_bind_group(
            layout=self.barrier_layout,
            entries=[{"binding": 0, "resource": {"buffer": device.create_buffer(size=16, usage=_STORAGE)}}],
        )
        self.compile = functools.lru_cache(maxsize=256)(self._compile)

    def _compile(self, wgsl: str, writable: tuple[bool, ...]) -> tuple[Any, Any]:
        kinds = ["uniform", *("storage" if w else "read-only-storage" for w in writable)]
        layout = self.device.create_bind_group_layout(
            entries=[
                {"binding": n, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
                for n, kind in enumerate(kinds)
            ]
        )
        pipeline = self.device.create_compute_pipeline(
            layout=self.device.create_pipeline_layout(bind_group_layouts=[layout, self.barrier_layout]),
            compute={"module": self.device.create_shader_module(code=wgsl), "entry_point": "main"},
        )
        return pipeline, layout

    def load(self, plan: Plan) -> NativeProgram:
        pipelines = []
        for number, step in enumerate(plan.steps):
            try:
                pipelines.append(self.compile(step.wgsl, tuple(slot.writable for slot in step.slots)))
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


class NativeProgram:
    warnings: tuple[Diagnostic, ...] = ()

    def __init__(self, backend: NativeBackend, plan: Plan, pipelines: list[tuple[Any, Any]]) -> None:
        self._backend, self._device, self._plan, self._pipelines = backend, backend.device, plan, pipelines
        self._uniforms = [
            self._device.create_buffer_with_data(data=step.uniform, usage=_USAGE.UNIFORM)
            for step in plan.steps
        ]
        self._sets: list[dict[str, Any]] = []
        self._groups: list[list[Any]] = []
        self._turn = 0
        self._add_set()

    def _add_set(self) -> dict[str, Any]:
        buffers = {
            b.name: self._device.create_buffer(size=b.nbytes, usage=_STORAGE) for b in self._plan.buffers
        }
        groups = []
        for step, uniform, (_, layout) in zip(self._plan.steps, self._uniforms, self._pipelines, strict=True):
            slots = ({"buffer": buffers[s.buffer], "offset": s.offset, "size": s.nbytes} for s in step.slots)
            entries = [{"binding": n, "resource": r} for n, r in enumerate([{"buffer": uniform}, *slots])]
            groups.append(self._device.create_bind_group(layout=layout, entries=entries))
        self._sets.append(buffers)
        self._groups.append(groups)
        return buffers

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

    def _encode(self, encoder: Any, turns: range, stamps: dict[str, Any] | None = None) -> Any:
        commands = encoder.begin_compute_pass(timestamp_writes=stamps)
        commands.set_bind_group(1, self._backend.barrier)
        current = None
        for turn in turns:
            groups = self._groups[turn % len(self._groups)]
            for step, (pipeline, _), group in zip(self._plan.steps, self._pipelines, groups, strict=True):
                if pipeline is not current:
                    commands.set_pipeline(current := pipeline)
                commands.set_bind_group(0, group)
                commands.dispatch_workgroups(*step.grid)
        commands.end()
        return encoder

    def run(self) -> None:
        self._backend.wait(self._encode(self._device.create_command_encoder(), range(1)))

    def replicate(self, copies: int) -> None:
        encoder = self._device.create_command_encoder()
        while len(self._sets) < copies:
            for name, buffer in self._add_set().items():
                encoder.copy_buffer_to_buffer(self._sets[0][name], 0, buffer, 0, buffer.size)
        self._backend.wait(encoder)

    def time(self, runs: int) -> Span:
        backend, turn = self._backend, self._turn
        self._turn += runs
        encoder = self._device.create_command_encoder()
        # The first dispatch of a submission starts cold. In a batch, the last run is repeated to take that.
        lead = int(runs > 1)
        self._encode(encoder, range(turn - lead, turn))
        ends = {
            "query_set": backend.queries,
            "beginning_of_pass_write_index": 0,
            "end_of_pass_write_index": 1,
        }
        self._encode(encoder, range(turn, turn + runs), ends if backend.queries else None)
        if backend.queries:
            encoder.resolve_query_set(backend.queries, 0, 2, backend.stamps, 0)
        start = time.perf_counter()
        first, last = struct.unpack("<QQ", backend.finish(encoder, backend.stamps, 0, 16))
        wall_us = (time.perf_counter() - start) * 1e6
        device_us = (last - first) * backend.tick_ns / 1e3 if backend.queries else None
        return Span(wall_us * runs / (runs + lead), device_us)

    def release(self) -> None:
        for buffers in self._sets:
            for buffer in buffers.values():
                buffer.destroy()
        self._sets, self._groups = [], []
        self._backend.wait(self._device.create_command_encoder())
