"""A plan's pipelines and buffers on a native device, and the commands that run and time them."""

from __future__ import annotations

import struct
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from kconsole._model.plan import Diagnostic, Plan
from kconsole._worker.device.interface import CHUNK_BYTES, BatchTime

if TYPE_CHECKING:
    from kconsole._worker.device.native import NativeBackend

_READ_AHEAD_BYTES = 1 << 20
"""A run brings back the buffers that it may write, up to this size in all. Each later read would be another
submission, and a GPU that several processes share takes only some thousands of those a second."""


@dataclass(frozen=True)
class Pipeline:
    handle: Any
    layouts: list[Any]
    warnings: tuple[Diagnostic, ...]


class NativeProgram:
    def __init__(self, backend: NativeBackend, plan: Plan, pipelines: list[Pipeline]) -> None:
        self._backend, self._device, self._plan, self._pipelines = backend, backend.device, plan, pipelines
        self.warnings = tuple(
            replace(warning, step=number)
            for number, pipeline in enumerate(pipelines)
            if pipelines.index(pipeline) == number
            for warning in pipeline.warnings
        )
        self._uniforms = [[backend.constant(u.data) for u in step.uniforms] for step in plan.steps]
        self._sets: list[dict[str, Any]] = []
        self._groups: list[list[list[Any]]] = []
        """For each set and step, its bind groups."""
        self._kept: dict[str, Any] = {}
        self._read_ahead: dict[str, memoryview] = {}
        """Whole buffers of the first set, until anything else changes that."""
        self._turn = 0
        self._add_set()

    def _add_set(self) -> dict[str, Any]:
        indirect = {step.grid for step in self._plan.steps}
        buffers = {
            b.name: self._backend.storage(b.nbytes, indirect=b.name in indirect) for b in self._plan.buffers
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
        self._read_ahead = {}
        if nbytes := memoryview(data).nbytes:
            self._device.queue.write_buffer(self._sets[0][buffer], offset, data)
            if nbytes > CHUNK_BYTES // 4:  # Waiting frees the upload's staging memory.
                self._backend.finish(self._device.create_command_encoder())

    def fill(self, buffer: str, word: int) -> None:
        target, self._read_ahead = self._sets[0][buffer], {}
        seed = struct.pack("<I", word) * (min(target.size, CHUNK_BYTES // 16) // 4)
        if len(seed) == target.size:
            self._device.queue.write_buffer(target, 0, seed)
            return
        source = self._backend.constant(seed)
        encoder = self._device.create_command_encoder()
        for offset in range(0, target.size, len(seed)):
            encoder.copy_buffer_to_buffer(source, 0, target, offset, min(len(seed), target.size - offset))
        self._backend.finish(encoder)
        source.destroy()

    def read(self, buffer: str, offset: int, nbytes: int, copy: int = 0) -> bytes | memoryview:
        if copy == 0 and buffer in self._read_ahead:
            return self._read_ahead[buffer][offset : offset + nbytes]
        source, end = self._sets[copy][buffer], offset + nbytes
        parts = [
            self._backend.finish(
                self._device.create_command_encoder(), (source, at, min(CHUNK_BYTES, end - at))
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
            encoder, sizes = self._encode(self._device.create_command_encoder(), dispatches), self._small
            data = self._backend.finish(encoder, *((self._sets[0][name], 0, sizes[name]) for name in sizes))
            ends = zip(sizes, accumulate(sizes.values()), strict=True)
            self._read_ahead = {name: data[end - sizes[name] : end].toreadonly() for name, end in ends}

    @cached_property
    def _small(self) -> dict[str, int]:
        """The sizes of the buffers to read ahead."""
        writable = self._plan.writable
        sizes = sorted((b.nbytes, b.name) for b in self._plan.buffers if b.name in writable)
        totals = zip(sizes, accumulate(size for size, _ in sizes), strict=True)
        return {name: size for (size, name), total in totals if total <= _READ_AHEAD_BYTES}

    def _copy(self, pairs: Iterable[tuple[Any, Any]]) -> None:
        encoder, self._read_ahead = self._device.create_command_encoder(), {}
        for source, target in pairs:
            encoder.copy_buffer_to_buffer(source, 0, target, 0, target.size)
        self._backend.finish(encoder)

    def replicate(self, copies: int) -> None:
        added = [self._add_set() for _ in range(len(self._sets), copies)]
        self._copy((self._sets[0][name], buffer) for buffers in added for name, buffer in buffers.items())

    def keep(self, buffers: Sequence[str]) -> None:
        first = self._sets[0]
        self._kept = {name: self._backend.storage(first[name].size) for name in buffers}
        self._copy((first[name], kept) for name, kept in self._kept.items())

    def restore(self) -> None:
        self._copy((kept, buffers[name]) for buffers in self._sets for name, kept in self._kept.items())

    def _timed(self, runs: int, prepare: bool, *, each: bool) -> tuple[list[float], float]:
        """The device's microseconds for the batch or for `each` dispatch, and the batch's by the wall."""
        backend, turn = self._backend, self._turn
        self._turn, self._read_ahead = turn + runs, {}
        encoder = self._device.create_command_encoder()
        # The first dispatch of a submission starts cold. In a batch, the last run is repeated to take that.
        lead = int(runs > 1)
        self._encode(encoder, self._dispatches(range(turn - lead, turn), prepare))
        dispatches = self._dispatches(range(turn, turn + runs), prepare)
        spans = [[dispatch] for dispatch in dispatches] if each else [dispatches]
        for stamp, span in enumerate(spans):
            self._encode(encoder, span, stamp)
        start = time.perf_counter()
        backend.finish(encoder)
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
        self._backend.finish(self._device.create_command_encoder())
