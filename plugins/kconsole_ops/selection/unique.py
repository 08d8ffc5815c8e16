"""Declares Unique."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

import kconsole as kc
from kconsole.kit import AxisSplit, axis_split, checked_axis
from kconsole_ops.selection.common import SPECIALS, TUNABLES, launch, tied_values, words
from kconsole_ops.selection.compaction import compact
from kconsole_ops.selection.sort import Sort

if TYPE_CHECKING:
    from numpy.random import Generator

SPAN = 32
"""An invocation takes so many elements of a running minimum."""


@dataclass(frozen=True)
class Attrs:
    axis: int | None = None
    sorted: bool = True


Unique: TypeAlias = kc.Problem[Attrs]


def _split(shape: kc.Shape, attrs: Attrs) -> AxisSplit:
    if attrs.axis is None:
        return axis_split(shape, 0, len(shape))
    return axis_split(shape, checked_axis(attrs.axis, len(shape)))


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, tuple[int | None, ...]]:
    shape = inputs["x"].shape
    length = _split(shape, attrs).length
    y: list[int | None] = [None] if attrs.axis is None else list(shape)
    y[attrs.axis or 0] = None
    return {"y": tuple(y), "indices": (None,), "inverse_indices": (length,), "counts": (None,)}


def _ranks(rows: kc.Array) -> kc.Array:
    """Return a number for each row, in lexical order. np.unique is far slower on the rows themselves."""
    if rows.shape[1] <= 1:
        return rows[:, 0] if rows.shape[1] else np.zeros(len(rows))
    order = np.lexsort(rows.T[::-1])
    ranks = np.zeros(len(rows), np.int64)
    ranks[order[1:]] = np.cumsum((rows[order[1:]] != rows[order[:-1]]).any(axis=1))
    return ranks


def _reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    """A NaN is neither below nor above anything, so a search of the values before it stops at the least."""
    x = inputs["x"]
    shape = _split(x.shape, attrs)
    by_axis = x.reshape(shape.outer, shape.length, shape.inner).swapaxes(0, 1)
    slices = by_axis.reshape(shape.length, shape.outer * shape.inner)
    slices = np.where(np.isnan(slices), np.fmin.accumulate(slices), slices)
    slices = np.where(np.isnan(slices[:1]), 0, slices)
    _, firsts, inverse, counts = np.unique(_ranks(slices), True, True, True)
    order = np.arange(firsts.size) if attrs.sorted else np.argsort(firsts)
    return {
        "y": np.take(x, firsts[order], attrs.axis),
        "indices": firsts[order],
        "inverse_indices": np.argsort(order)[inverse],
        "counts": counts[order],
    }


def _draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """Draw repeated slices, many of which differ only late."""
    x = call["x"]
    shape = _split(x.shape, call.attrs)
    if x.size == shape.length:
        return {"x": tied_values(x, x.size // 2, rng)}
    picks = rng.integers(0, shape.length // 2 + 1, shape.length)
    return {"x": tied_values(x, 3, rng).take(picks, call.attrs.axis)}


def _examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (size,)})
    yield kc.Example({"x": (size, 2)}, {"sorted": 0})
    yield kc.Example({"x": (size, 3)}, {"axis": 0, "sorted": 0})
    yield kc.Example({"x": (2, size, 2)}, {"axis": -2})


def _keys(problem: Unique, x: kc.Tensor, shape: AxisSplit, keys: kc.Tensor) -> list[kc.Pass]:
    """Write the keys of floats. Each level above that writes the running minimum of the level's own x."""
    above = replace(shape, length=kc.ceil_div(shape.length, SPAN))
    count = above.outer * above.length * above.inner
    uniforms = {
        "length": shape.length,
        "inner": shape.inner,
        "span": SPAN,
        "runs": above.length,
        "count": count,
    }

    def step(**bindings: kc.Binding) -> kc.Pass:
        return launch(problem, "unique_keys", {"x": kc.read(x), **bindings}, count, uniforms, iterations=SPAN)

    if above.length == 1:
        return [step(keys=kc.write(keys))]
    minima, carries = words(f"minima{above.length}", count), words(f"carries{above.length}", count)
    return [
        step(minima=kc.write(minima)),
        *_keys(problem, minima, above, carries),
        step(keys=kc.write(keys), carries=kc.read(carries)),
    ]


def _groups(problem: Unique, order: kc.Tensor, starts: kc.Tensor, firsts: kc.Tensor) -> list[kc.Pass]:
    """Sort x into `order`, and give each group of equal slices its start there and its first index in x."""
    x = problem["x"]
    shape = _split(x.shape, problem.attrs)
    passes = []
    if not x.size:  # Slices without elements are all equal.
        x, shape = kc.table(np.zeros(shape.length, np.uint32)), AxisSplit(1, shape.length, 1)
    elif x.dtype in kc.FLOATS:
        keys = words("keys", x.size)
        passes, x = _keys(problem, x, shape, keys), keys
    elements = shape.outer * shape.inner
    return [
        *passes,
        *Sort(problem, kc.read(x), shape, shape.length, slices=True).into(order),
        *compact(
            problem,
            "unique_starts",
            shape.length,
            starts.size,
            tested={"x": kc.read(x), "order": kc.read(order)},
            emitted={"starts": kc.write(starts), "firsts": kc.write(firsts)},
            uniforms={"length": shape.length, "inner": shape.inner, "slice": elements},
            test_iterations=elements,
        ),
    ]


def sorted_groups(problem: Unique) -> kc.Answer:
    """Sorts the elements or slices, and compacts those that differ from the one before."""
    x, y, attrs, outputs = problem["x"], problem["y"], problem.attrs, problem.outputs
    length, total = _split(x.shape, attrs).length, y.shape[attrs.axis or 0]
    order, starts = words("order", length), words("starts", total)
    indices = outputs.get("indices", words("first_indices", total))
    firsts = indices if attrs.sorted else words("firsts", total)
    passes = _groups(problem, order, starts, firsts)

    uniforms = {"length": length, "total": total}
    reads = {"starts": kc.read(starts)}
    writes = {"counts": kc.write(outputs["counts"])} if "counts" in outputs else {}
    if not attrs.sorted:
        groups = words("groups", total)
        passes += Sort(problem, kc.read(firsts), AxisSplit(1, total, 1), total).into(groups, indices)
        reads["groups"] = kc.read(groups)
        if "inverse_indices" in outputs:
            writes["places"] = kc.write(words("places", total))
    if writes:
        passes.append(launch(problem, "unique_groups", reads | writes, total, uniforms))
    if inverse := outputs.get("inverse_indices"):
        bindings = {"starts": kc.read(starts), "order": kc.read(order), "inverse": kc.write(inverse)}
        if "places" in writes:
            bindings["places"] = kc.read(writes["places"].tensor)
        passes.append(launch(problem, "unique_inverse", bindings, length, uniforms, iterations=32))
    if not y.size:
        return passes
    data = x.view(shape=(x.size,)) if attrs.axis is None else x
    gathered = {"data": data, "indices": indices.view("int32")}
    return passes + problem.select("ai.onnx.Gather", gathered, {"output": y}, attrs={"axis": attrs.axis or 0})


UNIQUE = kc.Op(
    name="ai.onnx.Unique",
    inputs=[kc.Port("x", kc.DTYPES, specials=SPECIALS)],
    outputs=[
        kc.Port("y", like="x"),
        *(kc.Port(name, ("uint32",), optional=True) for name in ("indices", "inverse_indices", "counts")),
    ],
    attrs=Attrs,
    shapes=_shapes,
    reference=_reference,
    variants=[sorted_groups],
    tunables=TUNABLES,
    tolerance=lambda call, inputs: {"y": kc.Tolerance(exact=True)},
    draw=_draw,
    examples=_examples,
    signature="x",
)
