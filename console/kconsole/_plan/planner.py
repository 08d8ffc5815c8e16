"""Turns a variant's passes into a plan: the buffers that they use, and a step for each."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from os import PathLike
from typing import Any

from kconsole._api.passes import Pass
from kconsole._api.problem import Call
from kconsole._api.tensor import Tensor, buffer_of, ceil_div
from kconsole._model.adapter import Adapter
from kconsole._model.plan import Buffer, Plan, Step
from kconsole._plan.bindings import check_binding, guarded_size
from kconsole._plan.limits import BadPass, PastLimit, within
from kconsole._plan.steps import build_step, workgroup_count

_MAX_PASSES = 4096
_FIELDS: dict[str, tuple[Any, str]] = {
    "template": (str | PathLike, "a path"),
    **dict.fromkeys(("bindings", "uniforms", "constants", "overrides"), (Mapping, "a dict")),
    "iterations": (Real, "a number"),
    "label": (str, "text"),
}


@dataclass(frozen=True, kw_only=True)
class ComposedPass(Pass):
    """A pass that another op's selector gave."""

    ops: frozenset[str]


def tensors_of(step: Pass) -> Iterator[Tensor]:
    yield from (binding.tensor for binding in step.bindings.values())
    if isinstance(step.workgroups, Tensor):
        yield step.workgroups


def running_passes(passes: Sequence[Pass]) -> list[Pass]:
    """Those that have a workgroup, once their fields are known to have the right types."""
    if not isinstance(passes, Sequence) or not all(isinstance(step, Pass) for step in passes):
        raise BadPass(f"it returned {passes!r:.60}, not a list of Pass, a Slow or a Wrong")
    if len(passes) > _MAX_PASSES:
        raise PastLimit(f"is out of all proportion: {len(passes):,} passes")
    running = [step for step in passes if workgroup_count(step) != 0]
    for step in running:
        for field, (kind, wanted) in _FIELDS.items():
            if not isinstance(getattr(step, field), kind):
                raise BadPass(f"`{field}` is {getattr(step, field)!r:.60}, not {wanted}")
        for name, binding in step.bindings.items():
            check_binding(name, binding)
    return running


def _port_buffers(call: Call[Any]) -> Iterator[Buffer]:
    in_place = {tensor.shares: name for name, tensor in call.outputs.items()}
    for name, tensor in call.inputs.items():
        yield Buffer(tensor, "input", guarded_size(tensor.nbytes), in_place.get(name))
    yield from (Buffer(t, "output", guarded_size(t.nbytes)) for t in call.outputs.values() if not t.shares)


def _own_buffer(name: str, tensors: Sequence[Tensor]) -> Buffer:
    """The table or scratch under some tensors. Where all are views, the largest gives its size.

    Of those with as many words it is the shortest, since a view as words also covers the last one's padding.
    """
    largest = max(tensors, key=lambda t: (ceil_div(t.nbytes, 4), -t.nbytes))
    base = next((t for t in tensors if not t.shares), largest)
    if base.data is not None:
        held = Tensor(name, "uint8", (len(base.data),), packed=True, data=base.data)
        return Buffer(
            replace(base, values=None) if not base.shares else held, "table", guarded_size(held.nbytes)
        )
    scratch = Tensor(str(name), str(base.dtype), tuple(map(int, base.shape)), packed=bool(base.packed))
    return Buffer(scratch, "scratch", guarded_size(scratch.nbytes))


def _buffers(passes: Sequence[Pass], call: Call[Any]) -> tuple[list[Buffer], list[str]]:
    """With a warning for each name that unlike scratch tensors have in common."""
    buffers = {buffer.name: buffer for buffer in _port_buffers(call)}
    users: dict[str, list[Tensor]] = {}
    for tensor in (tensor for step in passes for tensor in tensors_of(step)):
        port = call.outputs.get(buffer_of(tensor))
        if port and buffer_of(port) != buffer_of(tensor):
            raise BadPass(
                f"{port.name} is written in place: bind the problem's own tensor, or a `view` of it"
            )
        users.setdefault(buffer_of(tensor), []).append(tensor)
    warnings = []
    for name, tensors in users.items():
        buffer = buffers[name] = buffers.get(name) or _own_buffer(name, tensors)
        for tensor in tensors:
            if ceil_div(tensor.nbytes, 16) > ceil_div(buffer.tensor.nbytes, 16):
                if tensor.shares:
                    raise BadPass(f"a `view` of {name} has {tensor.nbytes:,} bytes, more than {name} has")
                raise BadPass(f"two tensors of different sizes are both named {name}")
        kinds = dict.fromkeys(f"{t.dtype}{list(map(int, t.shape))}" for t in tensors if not t.shares)
        if buffer.role == "scratch" and len(kinds) > 1:
            shared = f"the scratch tensors {' and '.join(kinds)} are both named {name}, and so share a buffer"
            warnings.append(f"{shared}. Rename one, or make it a `view` of the other.")
    return list(buffers.values()), warnings


def _in_order(passes: Sequence[Pass], steps: Sequence[Step], buffers: Sequence[Buffer]) -> tuple[Step, ...]:
    """The preparation first. It can use only what no run changes, and write only scratch."""
    roles = {buffer.name: buffer.role for buffer in buffers}
    changing = {buffer.name for buffer in buffers if buffer.role == "output" or buffer.output}
    written = {buffer.name for buffer in buffers if buffer.role in ("input", "table")}
    placed = []
    for source, step in zip(passes, steps, strict=True):
        if isinstance(step.grid, str) and step.grid not in written:
            raise BadPass(
                f"pass {step.label} takes its `workgroups` from {step.grid}, which no earlier pass writes"
            )
        writes = {slot.buffer for slot in step.slots if slot.writable}
        if step.prepare and (clashes := sorted(changing.intersection(map(buffer_of, tensors_of(source))))):
            if not isinstance(source, ComposedPass):
                raise BadPass(
                    f"pass {step.label} has `prepare`, but binds {clashes[0]}, which each run writes"
                )
            step = replace(step, prepare=False)  # What is constant to the other op is not so here.
        if not step.prepare:
            changing |= {name for name in writes if roles[name] == "scratch"}
        written |= writes
        placed.append(step)
    return tuple(sorted(placed, key=lambda step: not step.prepare))


def build_plan(passes: Sequence[Pass], call: Call[Any], adapter: Adapter) -> Plan:
    """Raises `PastLimit`, `BadPass` or `TemplateError`."""
    passes = running_passes(passes)
    buffers, warnings = _buffers(passes, call)
    for buffer in buffers:
        within(adapter.device, "maxBufferSize", buffer.nbytes, "needs a buffer of {} bytes with its guard")
    elements = sum(tensor.size for tensor in (*call.inputs.values(), *call.outputs.values()))
    steps = _in_order(passes, [build_step(step, adapter, elements) for step in passes], buffers)
    composed = frozenset(op for step in passes if isinstance(step, ComposedPass) for op in step.ops)
    return Plan(tuple(buffers), steps, tuple(warnings), composed)
