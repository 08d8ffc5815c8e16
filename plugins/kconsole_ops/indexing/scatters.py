"""Declares ScatterND, ScatterElements and Scatter. An index that is out of range drops its update."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, SMALLEST_NORMAL, running_sum_error
from kconsole_ops._shared.copy.ops import draw_payloads
from kconsole_ops._shared.copy.passes import COPY_TUNABLES
from kconsole_ops.indexing.indices import draw_indices, index_port, wrapped
from kconsole_ops.indexing.scatter_variants import atomics, lists, lookup_of, owners

if TYPE_CHECKING:
    from numpy.random import Generator

Reduction = Literal["none", "add", "mul", "min", "max"]
UFUNCS: Mapping[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum}
SPECIALS = (0.0, -0.0, math.inf, -math.inf, math.nan, 6e-8)
"""A subnormal float32 is not among them: flushed, its product with an infinity is NaN."""


@dataclass(frozen=True)
class ScatterND:
    reduction: Reduction = "none"


@dataclass(frozen=True)
class ScatterElements:
    axis: int = 0
    reduction: Reduction = "none"


@dataclass(frozen=True)
class Scatter:
    axis: int = 0
    reduction: ClassVar[Reduction] = "none"


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Any, call: kc.Call[Any]) -> dict[str, kc.Shape]:
    if (given := inputs["updates"].shape) != (wanted := lookup_of(call).shape):
        raise kc.Invalid(
            "inputs.updates.shape", f"must be {list(wanted)} for these indices, not {list(given)}"
        )
    return {"output": inputs["data"].shape}


def _scattered(data: kc.Array, indices: kc.Array, updates: kc.Array, attrs: Any, reduction: str) -> kc.Array:
    """Apply the updates in their order, so that the last of those with one index wins."""
    if isinstance(attrs, ScatterND):
        counted, each = wrapped(indices, data.shape[: indices.shape[-1]])
        coordinates, inside = list(np.moveaxis(counted, -1, 0)), each.all(-1)
    else:
        coordinates = list(np.indices(indices.shape, sparse=True))
        coordinates[attrs.axis], inside = wrapped(indices, data.shape[attrs.axis])
    # The added axis gives each update a place even where the indices hold no coordinate.
    places = tuple(np.broadcast_to(each, inside.shape)[inside] for each in (0, *coordinates))
    output = data[None].copy()
    if reduction == "none":
        output[places] = updates[inside]
    else:
        UFUNCS[reduction].at(output, places, updates[inside])
    return np.asarray(output[0])


def reference(inputs: kc.Arrays, attrs: Any) -> kc.Arrays:
    return {
        "output": _scattered(inputs["data"], inputs["indices"], inputs["updates"], attrs, attrs.reduction)
    }


def tolerance(call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """A sum or a product is made in float32, in any order. An element without an update stays as it is."""
    attrs, data, indices, updates = call.attrs, inputs["data"], inputs["indices"], inputs["updates"]
    if attrs.reduction in ("none", "min", "max"):
        return {"output": kc.Tolerance(exact=attrs.reduction == "none")}
    counts = _scattered(np.zeros(data.shape), indices, np.ones(updates.shape), attrs, "add")
    size = np.abs(reference(inputs, attrs)["output"])
    if attrs.reduction == "mul":
        error = counts * MACHINE_EPSILON * size
    else:
        bound = running_sum_error(int(counts.max()))
        terms = _scattered(np.abs(data), indices, np.abs(updates), attrs, "add")
        error = bound.of_terms * terms + bound.of_total * size
    if call["output"].dtype == "float16":
        error += np.spacing(size.astype(np.float16))
    error += counts * SMALLEST_NORMAL
    return {"output": kc.Tolerance(absolute=np.where(np.isfinite(error) & (counts > 0), error, 0))}


def draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Factors lie near 1 in size, or are odd, so that a long product neither vanishes nor overflows."""
    updates = call["updates"]
    drawn = draw_payloads(call, rng) | {
        "indices": draw_indices(call["indices"], lookup_of(call).lengths, rng)
    }
    if call.attrs.reduction == "mul" and updates.dtype in kc.FLOATS:
        spread = 0.5 / math.sqrt(1 + updates.size / max(call["data"].size, 1))
        drawn["updates"] = np.exp(rng.normal(0, spread, updates.shape)) * rng.choice([-1, 1], updates.shape)
    elif call.attrs.reduction == "mul" and updates.dtype != "bool":
        drawn["updates"] = drawn["updates"] | 1
    return drawn


def _example(data: kc.Shape, indices: kc.Shape, updates: kc.Shape, **attrs: Any) -> kc.Example:
    return kc.Example({"data": data, "indices": indices, "updates": updates}, attrs)


def _tuple_examples(size: int) -> Iterator[kc.Example]:
    yield _example((5, size), (4, 1), (4, size))
    yield _example((size, 3), (size, 2), (size,), reduction="add")
    yield _example((2, 3, size), (2, 2, 2), (2, 2, size), reduction="mul")
    yield _example((size,), (2, 0), (2, size), reduction="min")
    yield _example((size, 3), (size, 1), (size, 3), reduction="max")


def _plain_examples(size: int) -> Iterator[kc.Example]:
    yield _example((size,), (size,), (size,))
    yield _example((3, 5, size + 1), (2, 1, size), (2, 1, size), axis=-2)


def _element_examples(size: int) -> Iterator[kc.Example]:
    yield from _plain_examples(size)
    for reduction in UFUNCS:
        yield _example((size, 3), (size, 4), (size, 4), axis=1, reduction=reduction)


OPS = tuple(
    kc.Op(
        name=f"ai.onnx.{attrs.__name__}",
        inputs=[
            kc.Port("data", (*kc.DTYPES, "int64"), specials=SPECIALS),
            index_port(),
            kc.Port("updates", like="data", specials=SPECIALS),
        ],
        outputs=[kc.Port("output", like="data")],
        attrs=attrs,
        shapes=shapes,
        reference=reference,
        tolerance=tolerance,
        moves_data=True,
        draw=draw,
        examples=examples,
        variants=variants,
        tunables=COPY_TUNABLES,
    )
    for attrs, examples, variants in (
        (ScatterND, _tuple_examples, (owners, lists, atomics)),
        (ScatterElements, _element_examples, (owners, lists, atomics)),
        (Scatter, _plain_examples, (owners, atomics)),
    )
)
