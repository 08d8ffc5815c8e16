"""Declares Compress."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import checked_axis, shape_of_rank
from kconsole_ops.selection.common import SPECIALS, TUNABLES, any_values
from kconsole_ops.selection.compaction import compact


@dataclass(frozen=True)
class Attrs:
    axis: int | None = None


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, tuple[int | None, ...]]:
    shape = inputs["input"].shape
    shape_of_rank(inputs, "condition", 1, 1)
    if attrs.axis is None:
        return {"output": (None,)}
    if not shape:
        raise kc.Invalid("inputs.input.shape", f"input is a scalar, which has no axis {attrs.axis}")
    axis = checked_axis(attrs.axis, len(shape))
    return {"output": (*shape[:axis], None, *shape[axis + 1 :])}


def _reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    """Where the condition and the axis differ in length, the shorter counts."""
    x = inputs["input"]
    length = x.size if attrs.axis is None else x.shape[attrs.axis]
    return {"output": np.compress(inputs["condition"][:length], x, attrs.axis)}


def _examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"input": (size, 2), "condition": (2 * size,)})
    yield kc.Example({"input": (size, 8), "condition": (size + 3,)}, {"axis": 0})
    yield kc.Example({"input": (3, size), "condition": (size - size // 4,)}, {"axis": -1})


def compacted(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Compacts single elements directly. For slices it compacts their positions, and Gather moves them."""
    x, condition, output = problem["input"], problem["condition"], problem["output"]
    axis = problem.attrs.axis
    length, total = (x.size, output.size) if axis is None else (x.shape[axis], output.shape[axis])
    count, tested = min(length, condition.size), {"condition": kc.read(condition)}
    if length == x.size:
        emitted = {"source": kc.read(x), "chosen": kc.write(output)}
        return compact(problem, "compress", count, total, tested=tested, emitted=emitted)
    positions = kc.Tensor("positions", "int32", (total,))
    return [
        *compact(problem, "compress", count, total, tested=tested, emitted={"chosen": kc.write(positions)}),
        *problem.select(
            "ai.onnx.Gather", {"data": x, "indices": positions}, {"output": output}, attrs={"axis": axis}
        ),
    ]


COMPRESS = kc.Op(
    name="ai.onnx.Compress",
    inputs=[kc.Port("input", kc.DTYPES, specials=SPECIALS), kc.Port("condition", ("bool",))],
    outputs=[kc.Port("output", like="input")],
    attrs=Attrs,
    shapes=_shapes,
    reference=_reference,
    variants=[compacted],
    tunables=TUNABLES,
    moves_data=True,
    draw=lambda call, rng: {name: any_values(t.dtype, t.shape, rng) for name, t in call.inputs.items()},
    examples=_examples,
    bytes=lambda call: call["condition"].nbytes + 2 * call["output"].nbytes,
    signature="input",
)
