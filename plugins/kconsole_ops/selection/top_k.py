"""Declares TopK."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

import kconsole as kc
from kconsole.kit import AxisSplit, axis_split, checked_axis, other_axes
from kconsole_ops.selection.common import SPECIALS, TUNABLES, tied_values
from kconsole_ops.selection.sort import Sort, Stage

MOST_PLACES = 16
"""An invocation can keep so many entries in its registers."""
MANY_ROWS = 8192
"""From so many rows on, an invocation for each keeps a large GPU busy."""
SELECT_LOADS = kc.Tunable(
    "SELECT_LOADS", 16, (4, 8, 16, 32), doc="The elements that an invocation of `radix_select` holds."
)
SORT_LENGTH = kc.Tunable(
    "SORT_LENGTH", 256, (64, 256, 1024, 4096), doc="`radix_select` sorts once a row has so few candidates."
)


@dataclass(frozen=True)
class Attrs:
    """These are ONNX's attributes, and its `K` input. The result is sorted whatever `sorted` says."""

    k: int
    axis: int = -1
    largest: bool = True
    sorted: bool = True


TopK: TypeAlias = kc.Problem[Attrs]


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    shape = inputs["x"].shape
    axis = checked_axis(attrs.axis, len(shape))
    if not 0 <= attrs.k <= shape[axis]:
        raise kc.Invalid("args.k", f"must be from 0 to {shape[axis]}, the length of the axis, not {attrs.k}")
    return dict.fromkeys(("values", "indices"), (*shape[:axis], attrs.k, *shape[axis + 1 :]))


def _reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    """A NaN is above every number, and of equal elements the earlier goes first."""
    x = inputs["x"]
    order = np.lexsort((-x, ~np.isnan(x)) if attrs.largest else (x,), attrs.axis)
    indices = order.take(np.arange(attrs.k), attrs.axis)
    return {"values": np.take_along_axis(x, indices, attrs.axis), "indices": indices}


def _examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (size,)}, {"k": min(size, 50)})
    yield kc.Example({"x": (3, size)}, {"k": size, "largest": 0})
    yield kc.Example({"x": (size, 6)}, {"k": 3})
    yield kc.Example({"x": (2, size, 3)}, {"k": min(size, 1), "axis": 1, "largest": 0})
    yield kc.Example({"x": (size, 2)}, {"k": size // 9, "axis": 0})


def _split(problem: TopK) -> AxisSplit:
    shape = problem["x"].shape
    return axis_split(shape, problem.attrs.axis % len(shape))


def _passes(problem: TopK, stages: Callable[[Sort], Iterable[Stage]]) -> list[kc.Pass]:
    whole, attrs = _split(problem), problem.attrs
    passes = []
    for run in problem.windows(whole.outer, problem["x"], *problem.outputs.values()):
        source, target = (
            range(run.start * n * whole.inner, run.stop * n * whole.inner) for n in (whole.length, attrs.k)
        )
        shape = replace(whole, outer=len(run))
        sort = Sort(problem, kc.read(problem["x"], 1, source), shape, attrs.k, attrs.largest)
        results = {name: kc.write(tensor, 1, target) for name, tensor in problem.outputs.items()}
        passes += sort.passes(list(stages(sort)), results, f"rows{len(run)}")
    return passes


def insertion(problem: TopK) -> kc.Answer:
    """Gives each of many rows to one invocation, which keeps up to 16 elements in order in its registers."""
    if problem.attrs.k > MOST_PLACES:
        return kc.Wrong(f"k is above {MOST_PLACES}")
    shape, passes = _split(problem), _passes(problem, lambda sort: [sort.insertion()])
    if shape.length > MOST_PLACES and shape.outer * shape.inner < MANY_ROWS:
        return kc.Slow("too few rows to give each only one invocation", passes)
    if shape.length > 64 and shape.inner < 8:
        return kc.Slow("neighbouring invocations would read far apart", passes)
    return passes


def radix_select(problem: TopK) -> kc.Answer:
    """Keeps k of each tile of a long row by radix selection in registers, and sorts the few that remain."""
    k, loads, size = problem.attrs.k, problem.tunables["SELECT_LOADS"], problem.tunables["WORKGROUP_SIZE"]
    if 2 * k > size * loads:
        return kc.Wrong(f"k is more than half of a tile of {size * loads:,}")

    def stages(sort: Sort) -> Iterator[Stage]:
        count = sort.shape.length
        while True:
            yield (stage := sort.radix_select(count, loads))
            count = sort.kept(count, stage.span)
            if count <= max(problem.tunables["SORT_LENGTH"], 2 * k):
                break
        yield from sort.merge_sort(count)

    passes = _passes(problem, stages)
    if _split(problem).length <= max(size, 2 * k):
        return kc.Slow("selecting would spare the sort too little", passes)
    return passes


def merge_sort(problem: TopK) -> kc.Answer:
    """Sorts short rows in workgroup memory, many at a time. Longer ones are merged from runs cut to k."""
    return _passes(problem, lambda sort: sort.merge_sort(sort.shape.length))


TOP_K = kc.Op(
    name="ai.onnx.TopK",
    inputs=[kc.Port("x", (*kc.FLOATS, *kc.INTEGERS), specials=SPECIALS)],
    outputs=[kc.Port("values", like="x"), kc.Port("indices", ("uint32",))],
    attrs=Attrs,
    shapes=_shapes,
    reference=_reference,
    variants=[insertion, radix_select, merge_sort],
    tunables=(*TUNABLES, SELECT_LOADS, SORT_LENGTH),
    tolerance=lambda call, inputs: {"values": kc.Tolerance(exact=True)},
    draw=lambda call, rng: {"x": tied_values(call["x"], call["x"].shape[call.attrs.axis] // 2, rng)},
    examples=_examples,
    batch_axes=other_axes,
    signature="x",
)
