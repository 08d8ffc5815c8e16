"""Traces the invocation that writes an element. One run finds it, and a second records it."""

from __future__ import annotations

import contextlib
import math
from dataclasses import dataclass

import numpy as np

from kconsole._api.tensor import Tensor, buffer_of
from kconsole._base.errors import InputError
from kconsole._base.text import hint, show
from kconsole._model.plan import Plan, Step
from kconsole._model.trace import Element, Trace
from kconsole._worker.check import layout
from kconsole._worker.check.dataset import Dataset
from kconsole._worker.check.harness import Harness
from kconsole._worker.device.simulated import SimulatedProgram
from kconsole._worker.sanitizer import places
from kconsole._worker.simulator.dispatch import Buffers, grid_of, simulate
from kconsole._worker.simulator.events import Dispatch, Indices
from kconsole._worker.trace.recorder import Recorder
from kconsole._worker.trace.spelling import spelt
from kconsole._worker.trace.writers import Bytes, Writers


def _loaded(plan: Plan, dataset: Dataset, lanes: int) -> tuple[Harness, Buffers]:
    program = SimulatedProgram(plan, lanes)
    harness = Harness(program, plan, dataset, {})
    harness.reset()
    return harness, program.buffers


def worst_element(plan: Plan, dataset: Dataset, lanes: int) -> Element:
    """The one that the simulator leaves furthest from the reference, as a share of its tolerance."""
    checks = [check for check in _loaded(plan, dataset, lanes)[0].run().checks if check.worst]
    if not checks:
        raise InputError("this case has no element to trace, as its outputs are empty.")
    check = max(checks, key=lambda check: (check.wrong > 0, check.max_share))
    return Element(check.port, check.worst[0].index)


def _tensor_of(element: Element, plan: Plan, dataset: Dataset) -> Tensor:
    tensors = {name: expected.tensor for name, expected in dataset.outputs.items()}
    tensors |= {buffer.name: buffer.tensor for buffer in plan.buffers if buffer.role == "scratch"}
    if (tensor := tensors.get(element.tensor)) is None:
        advice = hint(element.tensor, tensors, "outputs and scratch")
        raise InputError(f"{show(element.tensor)} is no output or scratch of this kernel.{advice}")
    position, shape = element.position, tensor.shape
    if len(position) != len(shape) or not all(-n <= i < n for i, n in zip(position, shape, strict=True)):
        raise InputError(f"there is no element {element}: {element.tensor} has the shape {list(shape)}.")
    return tensor


class _Found(Exception):
    """Ends a dispatch early."""


class _FirstWriters(Writers):
    def begin_dispatch(self, dispatch: Dispatch) -> None:
        self._left = len(dispatch.workgroups)

    def end_batch(self) -> None:
        if self.last is not None and self.independent and self.workgroups < self._left:
            raise _Found


@dataclass(frozen=True)
class _Writing:
    """A step that writes the element, with all that is needed to run it again."""

    number: int
    step: Step
    before: Buffers
    order: Indices
    writers: Writers
    whole: bool


def _search(plan: Plan, buffers: Buffers, target: Bytes, lanes: int, guess: float | None) -> _Writing | None:
    """Runs the steps up to the last that can write the element.

    With a `guess` at the share of its grid that comes before the writer, the last starts there, and stops
    once a workgroup has written the element. With atomics, workgroups may wait for earlier ones.
    """
    able = [n for n, step in enumerate(plan.steps) if any(map(target.writable_through, step.slots))]
    found = None
    for number, step in enumerate(plan.steps[: max(able, default=-1) + 1]):
        if number not in able:
            simulate(step, buffers, lanes=lanes)
            continue
        written = {slot.buffer for later in plan.steps[number:] for slot in later.slots if slot.writable}
        before = {name: data.copy() if name in written else data for name, data in buffers.items()}
        order, writers, whole = np.arange(math.prod(grid_of(step, buffers))), Writers(target), False
        if guess is not None and number == able[-1] and "atomic" not in step.wgsl:
            order, writers = np.argsort(abs(order - guess * len(order)), kind="stable"), _FirstWriters(target)
        with contextlib.suppress(_Found):
            simulate(step, buffers, lanes=lanes, observers=[writers], workgroups=order.tolist())
            whole = True
        if writers.last is not None:
            found = _Writing(number, step, before, order, writers, whole)
    return found


def trace_element(
    plan: Plan,
    dataset: Dataset,
    element: Element,
    *,
    lanes: int,
    iterations: int,
    invocation: int | None,
    large: bool,
) -> Trace:
    """`invocation` picks another of the writer's workgroup. Raises `InputError` and `SimulationError`."""
    tensor = _tensor_of(element, plan, dataset)
    position = tuple(i % n for i, n in zip(element.position, tensor.shape, strict=True))
    element, flat = Element(element.tensor, position), int(np.ravel_multi_index(position, tensor.shape))
    target = Bytes(buffer_of(tensor), flat * tensor.itemsize, (flat + 1) * tensor.itemsize)
    harness, buffers = _loaded(plan, dataset, lanes)
    found = _search(plan, buffers, target, lanes, flat / tensor.size if large else None)
    got, want = spelt(layout.read(harness.program, tensor, flat, flat + 1)[0]), None
    if expected := dataset.outputs.get(element.tensor):
        want = spelt(layout.stored(expected.want, tensor, flat, flat + 1)[0])
    if found is None:
        notes = [f"No invocation writes {element}, so it keeps what it held before the run."]
        return Trace(element=element, got=got, want=want, invocation=None, lanes=lanes, notes=tuple(notes))
    step, writers, size = found.step, found.writers, math.prod(found.step.workgroup_size)
    assert writers.last is not None
    if invocation is not None and not 0 <= invocation < size:
        raise InputError(f"there is no invocation {invocation} in a workgroup of {size}.")
    group, writer = divmod(writers.last, size)
    recorder = Recorder(
        plan, target, group * size + (writer if invocation is None else invocation), iterations
    )
    again = [group] if writers.independent else found.order[: writers.workgroups].tolist()
    simulate(step, found.before, lanes=lanes, observers=[recorder], workgroups=again)
    who = places.invocation(recorder.dispatch, recorder.invocation)
    if len(plan.steps) > 1:
        who += f" in pass {found.number + 1}" + f" ({step.label})" * bool(step.label)
    notes = _notes(element, found, recorder)
    entries = recorder.root.entry().children
    return Trace(
        element=element, got=got, want=want, invocation=who, lanes=lanes, entries=entries, notes=tuple(notes)
    )


def _notes(element: Element, found: _Writing, recorder: Recorder) -> list[str]:
    notes, last = [], found.writers.last
    assert last is not None
    writer = places.invocation(recorder.dispatch, last)
    if len(found.writers.all) > 1:
        notes.append(f"{len(found.writers.all):,} invocations write {element}. Here the last is {writer}.")
    elif recorder.invocation != last:
        notes.append(f"{element} is written by {writer}.")
    if not found.whole:
        notes.append(
            "The case is large, so the simulator stopped at the first workgroup to write the element."
        )
    return notes
