"""Plans the kernels of the scatters. A row of the updates goes to a slot, which is a row of the output."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import kconsole as kc
from kconsole_ops._shared.banks import as_words, banks, word_windows
from kconsole_ops._shared.copy.passes import Copy, copy_passes
from kconsole_ops._shared.copy.strided import flat_copy, strided_copy
from kconsole_ops.indexing.lookups import Lookup, by_element, by_tuple
from kconsole_wgsl import SHADERS

TEMPLATES = SHADERS / "indexing" / "scatter"
LONG_ROW = 32
"""The invocations of a row this long share the cost of following its slot's list."""
SPARSE = 16
"""A pass over all slots costs about as much as a stray access to one in this many."""


def lookup_of(call: kc.Call[Any]) -> Lookup:
    return (by_element if hasattr(call.attrs, "axis") else by_tuple)(call.inputs, call.attrs)


def _pass(
    problem: kc.Problem[Any],
    template: str,
    count: int,
    window: range,
    reads: Mapping[str, kc.Tensor],
    writes: Mapping[str, kc.Binding],
    **constants: Any,
) -> kc.Pass:
    """Plan `count` invocations that change one window of a tensor, and can read anywhere in `reads`."""
    size = problem.tunables["WORKGROUP_SIZE"] or 256
    uniforms, shape = lookup_of(problem).parameters()
    bindings = dict(writes)
    for name, tensor in reads.items():
        bound = banks(problem, name, {name: tensor})
        bindings |= bound.bindings
        uniforms |= bound.uniforms
    return kc.Pass(
        TEMPLATES / f"{template}.wgsl.jinja",
        bindings=bindings,
        workgroups=kc.ceil_div(count, size),
        workgroup_size=size,
        uniforms={**uniforms, "count": count, "start": window.start, "held": len(window)},
        constants={
            **shape,
            "dtype": problem["data"].dtype,
            "reduction": problem.attrs.reduction,
            **constants,
        },
        label=constants.get("stage", ""),
    )


def _slots(problem: kc.Problem[Any]) -> kc.Tensor:
    """Return the scratch that holds for each slot the number of a row plus 1, or 0."""
    return kc.Tensor("slots", "uint32", (problem["output"].size // lookup_of(problem).row,))


def _mark(problem: kc.Problem[Any], stage: str, **writes: kc.Binding) -> list[kc.Pass]:
    """Let every row of the updates change its slot's word."""
    slots, rows = _slots(problem), problem["updates"].size // lookup_of(problem).row
    return [
        _pass(
            problem,
            "mark",
            rows,
            window,
            {"index": problem["indices"]},
            {"slots": replace(kc.atomic(slots), window=window), **writes},
            stage=stage,
        )
        for window in word_windows(problem, slots)
    ]


def _clear(problem: kc.Problem[Any]) -> list[kc.Pass]:
    slots = _slots(problem)
    return copy_passes(problem, strided_copy(slots, slots.shape, []))


def owners(problem: kc.Problem[Any]) -> kc.Answer:
    """Finds the last update of each slot, then writes the output once, from the data and those updates."""
    if problem.attrs.reduction != "none":
        return kc.Wrong("the updates are reduced")
    output, row = problem["output"], lookup_of(problem).row
    sources = {name: problem[name] for name in ("data", "updates")}
    template = TEMPLATES / "owners.wgsl.jinja"
    copy = Copy(template, output, sources, run=row, grain=row, indices=_slots(problem), uniforms={"row": row})
    passes = [*_clear(problem), *_mark(problem, "claim"), *copy_passes(problem, copy)]
    if row < SPARSE and problem["updates"].size * SPARSE < output.size:
        return kc.Slow("few of many short slots are updated", passes)
    return passes


def lists(problem: kc.Problem[Any]) -> kc.Answer:
    """Links the updates of each slot into a list, which each of its elements then reduces in a register."""
    if problem.attrs.reduction == "none":
        return kc.Wrong("the updates are not reduced")
    output, lookup = problem["output"], lookup_of(problem)
    links = kc.Tensor("links", "uint32", (problem["updates"].size // lookup.row,))
    passes = [*_clear(problem), *_mark(problem, "link", links=kc.write(links))]
    reads = {"head": _slots(problem), "link": links, "update": problem["updates"]}
    for window in problem.windows(output.size, output):
        raw = output if output.itemsize != 4 else as_words(output)
        data = problem["data"] if output.itemsize != 4 else as_words(problem["data"])
        bindings = {"data": kc.read(data, 1, window), "output": kc.write(raw, 1, window)}
        step = _pass(problem, "lists", len(window), window, reads, bindings)
        passes.append(replace(step, iterations=lookup.most_alike))
    if lookup.row < LONG_ROW and output.dtype != "int64":
        return kc.Slow(f"a row of the updates has fewer than {LONG_ROW} elements", passes)
    return passes


def atomics(problem: kc.Problem[Any]) -> kc.Answer:
    """Copies the data, then applies each element of the updates with atomics."""
    data, output, reduced = problem["data"], problem["output"], problem.attrs.reduction != "none"
    if reduced and data.dtype == "int64":
        return kc.Wrong("WGSL has no 64-bit atomics")
    reads = {"index": problem["indices"], "update": problem["updates"]}
    target, before, after = output, copy_passes(problem, flat_copy(output, data)), []
    if not reduced:
        before += [*_mark(problem, "release"), *_mark(problem, "claim")]
        reads["owner"] = _slots(problem)
    elif data.dtype == "float16":
        target = kc.Tensor("wide", "float32", output.shape)
        before = problem.select("ai.onnx.Cast", {"x": data}, {"y": target}, attrs={"to": 1})
        after = problem.select("ai.onnx.Cast", {"x": target}, {"y": output}, attrs={"to": 10})
    words = target.view("int32", as_words(target).shape) if data.dtype[0] == "i" else as_words(target)
    passes = [
        _pass(
            problem,
            "atomics",
            problem["updates"].size,
            window,
            reads,
            {"output": replace(kc.atomic(words), window=window)},
        )
        for window in word_windows(problem, target)
    ]
    return [*before, *passes, *after]
