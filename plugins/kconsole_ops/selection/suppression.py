"""Declares NonMaxSuppression."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import kconsole as kc
from kconsole.kit import AxisSplit, next_power_of_two
from kconsole_ops.selection.common import TUNABLES, launch, tied_values, words
from kconsole_ops.selection.compaction import compact
from kconsole_ops.selection.sort import Sort

if TYPE_CHECKING:
    from numpy.random import Generator

LIMIT, IOU, SCORE = "max_output_boxes_per_class", "iou_threshold", "score_threshold"
CANDIDATES = 32
"""The shader settles so many boxes at a time, one for each bit of a word."""


@dataclass(frozen=True)
class Attrs:
    center_point_box: bool = False


def _scalar(inputs: Mapping[str, kc.Tensor], name: str) -> float:
    """Return the value of a limit or a threshold, which is 0 where the case leaves it out."""
    return float((inputs[name].values or ())[0]) if name in inputs else 0.0


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, tuple[int | None, ...]]:
    boxes, scores = inputs["boxes"].shape, inputs["scores"].shape
    if len(boxes) != 3 or boxes[2] != 4:
        raise kc.Invalid("inputs.boxes.shape", f"must be [batch, boxes, 4], not {list(boxes)}")
    if len(scores) != 3 or scores[::2] != boxes[:2]:
        raise kc.Invalid(
            "inputs.scores.shape", f"must be [{boxes[0]}, classes, {boxes[1]}], not {list(scores)}"
        )
    for name in (LIMIT, IOU, SCORE):
        if name in inputs and inputs[name].size != 1:
            raise kc.Invalid(f"inputs.{name}.shape", f"must hold one element, not {inputs[name].size}")
    if not 0 <= _scalar(inputs, IOU) <= 1:
        raise kc.Invalid(f"inputs.{IOU}", f"must be from 0 to 1, not {_scalar(inputs, IOU)}")
    return {"selected_indices": (None, 3)}


def _area(sides: kc.Array) -> kc.Array:
    return np.asarray(sides[..., 0] * sides[..., 1])


def _iou(low: kc.Array, high: kc.Array, best: kc.Array) -> kc.Array:
    """Return each box's intersection over union with the best one of its image and class."""
    best_low, best_high = (np.take_along_axis(corner, best[..., None], 2) for corner in (low, high))
    intersection = _area(np.maximum(np.minimum(high, best_high) - np.maximum(low, best_low), 0))
    with np.errstate(all="ignore"):
        return np.asarray(intersection / (_area(high - low) + _area(best_high - best_low) - intersection))


def _reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    """It computes in float32, whose roundings decide an overlap that lies at the threshold."""
    scores = inputs["scores"]
    order = np.lexsort((-scores, ~np.isnan(scores)))
    boxes = np.take_along_axis(inputs["boxes"].astype(np.float32)[:, None], order[..., None], 2)
    a, b = boxes[..., :2], boxes[..., 2:]
    low, high = (a - b / 2, a + b / 2) if attrs.center_point_box else (np.minimum(a, b), np.maximum(a, b))
    waiting, selected = np.ones(scores.shape, bool), np.zeros(scores.shape, bool)
    if SCORE in inputs:
        waiting = np.take_along_axis(scores, order, 2) > inputs[SCORE].item()
    for _ in range(inputs[LIMIT].item() if LIMIT in inputs else 0):
        if not waiting.any():
            break
        best = waiting.argmax(2, keepdims=True)
        selected |= waiting & (np.arange(scores.shape[2]) == best)
        waiting &= ~selected & ~(_iou(low, high, best) > (inputs[IOU].item() if IOU in inputs else 0))
    return {"selected_indices": np.column_stack([*np.nonzero(selected)[:2], order[selected]])}


def _draw(call: kc.Call[Attrs], rng: Generator) -> kc.Arrays:
    """Draw boxes in clusters, on a grid so coarse that overlaps meet a threshold exactly."""
    batch, count, _ = call["boxes"].shape
    clusters = rng.integers(0, 200, (count // 6 + 1, 2))
    centres = clusters[rng.integers(0, len(clusters), (batch, count))] + rng.integers(0, 3, (batch, count, 2))
    sizes = rng.integers(2, 8, centres.shape)
    flipped = sizes * rng.choice([-1, 1], sizes.shape)
    halves = (centres, 2 * sizes) if call.attrs.center_point_box else (centres - flipped, centres + flipped)
    return {"boxes": np.concatenate(halves, 2) / 8, "scores": tied_values(call["scores"], count, rng)}


def _examples(size: int) -> Iterator[kc.Example]:
    limits = {LIMIT: np.array(70), IOU: np.array(0.5)}
    yield kc.Example({"boxes": (1, size, 4), "scores": (1, 2, size), **limits, SCORE: np.array(0.0)})
    yield kc.Example({"boxes": (size, 7, 4), "scores": (size, 3, 7), **limits}, {"center_point_box": 1})
    yield kc.Example({"boxes": (2, size, 4), "scores": (2, 1, size), LIMIT: np.array([3])})


def greedy(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Sorts each class by score. A workgroup then settles its boxes 32 at a time, until the limit."""
    scores, triples = problem["scores"], problem["selected_indices"]
    batch, classes, boxes = scores.shape
    # A few boxes would leave most of a large workgroup idle, in each of what may be very many classes.
    size = min(problem.tunables["WORKGROUP_SIZE"], max(4 * next_power_of_two(boxes), CANDIDATES))
    rows, total = batch * classes, triples.shape[0]
    limit = min(int(_scalar(problem.inputs, LIMIT)), boxes, total)
    order, picks, counts = words("order", scores.size), words("picks", rows * limit), words("counts", rows)
    bindings = {
        "boxes": kc.read(problem["boxes"], 4),
        "scores": kc.read(scores),
        "order": kc.read(order),
        "selected": kc.write(kc.Tensor("selected", "float32", (rows, limit, 4)), 4),
        "picks": kc.write(picks),
        "counts": kc.write(counts),
    }
    sizes = {"boxes": boxes, "classes": classes, "limit": limit}
    thresholds = {name: _scalar(problem.inputs, name) for name in (IOU, SCORE)}
    tests = kc.ceil_div(CANDIDATES + limit, size // CANDIDATES)
    return [
        *Sort(problem, kc.read(scores), AxisSplit(rows, boxes, 1), boxes, descending=True).into(order),
        launch(
            problem,
            "suppression",
            bindings,
            rows * size,
            {**sizes, **thresholds, "filtered": int(SCORE in problem.inputs), "zero": 0},
            size=size,
            iterations=kc.ceil_div(boxes, CANDIDATES) * (tests + 4),
            centred=problem.attrs.center_point_box,
        ),
        *compact(
            problem,
            "picks",
            picks.size,
            total,
            tested={"counts": kc.read(counts)},
            emitted={"picks": kc.read(picks), "triples": kc.write(triples)},
            uniforms=sizes,
        ),
    ]


NON_MAX_SUPPRESSION = kc.Op(
    name="ai.onnx.NonMaxSuppression",
    inputs=[
        kc.Port("boxes", ("float32",)),
        kc.Port("scores", ("float32",), specials=(0.0, -0.0, 1.0, 1e-40, np.inf, -np.inf, np.nan)),
        kc.Port(LIMIT, ("uint32",), optional=True, host=True),
        kc.Port(IOU, ("float32",), optional=True, host=True),
        kc.Port(SCORE, ("float32",), optional=True, host=True),
    ],
    outputs=[kc.Port("selected_indices", ("uint32",))],
    attrs=Attrs,
    shapes=_shapes,
    reference=_reference,
    variants=[greedy],
    tunables=TUNABLES,
    draw=_draw,
    examples=_examples,
    signature="scores",
)
