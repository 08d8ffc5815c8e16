"""Declares Gather, GatherElements and GatherND. An index that is out of range gives zeros."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole_ops._shared.copy.ops import copying_op, draw_payloads, payload
from kconsole_ops._shared.copy.passes import FORMS, Copy, Form
from kconsole_ops.indexing.indices import draw_indices, index_port, wrapped
from kconsole_ops.indexing.lookups import Lookup, along_axis, by_element, by_tuple
from kconsole_wgsl import SHADERS

if TYPE_CHECKING:
    from numpy.random import Generator


@dataclass(frozen=True)
class Axis:
    axis: int = 0


@dataclass(frozen=True)
class Batch:
    batch_dims: int = 0


def _gather(data: kc.Array, indices: kc.Array, attrs: Axis) -> kc.Array:
    axis = attrs.axis % data.ndim
    counted, inside = wrapped(indices, data.shape[axis])
    return np.where(inside.reshape(inside.shape + (1,) * (data.ndim - axis - 1)), data.take(counted, axis), 0)


def _gather_elements(data: kc.Array, indices: kc.Array, attrs: Axis) -> kc.Array:
    coordinates: list[kc.Array] = list(np.indices(indices.shape, sparse=True))
    coordinates[attrs.axis], inside = wrapped(indices, data.shape[attrs.axis])
    return np.where(inside, data[tuple(coordinates)], 0)


def _gather_tuples(data: kc.Array, indices: kc.Array, attrs: Batch) -> kc.Array:
    first, depth, places = attrs.batch_dims, indices.shape[-1], indices.shape[:-1]
    counted, inside = wrapped(indices, data.shape[first : first + depth])
    batch = np.indices(places, sparse=True)[:first]
    # The added axis gives the result the shape of the indices even where they hold no coordinate.
    slices = data[None][(np.zeros(places, int), *batch, *np.moveaxis(counted, -1, 0))]
    return np.where(inside.all(-1).reshape(places + (1,) * (data.ndim - first - depth)), slices, 0)


def _gather_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"data": (7, size), "indices": (2, 3)})
    yield kc.Example({"data": (2, 9, 8), "indices": (size,)}, {"axis": -2})
    yield kc.Example({"data": (3, size), "indices": (size,)}, {"axis": 1})
    yield kc.Example({"data": (size, 4, 3), "indices": ()}, {"axis": 1})


def _element_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"data": (size,), "indices": (size,)})
    yield kc.Example({"data": (3, 5, size + 1), "indices": (2, 7, size)}, {"axis": -2})


def _tuple_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"data": (3, 4, size), "indices": (5, 2)})
    yield kc.Example({"data": (2, 5, 3), "indices": (2, size, 2)}, {"batch_dims": 1})
    yield kc.Example({"data": (size, 2, 3, 8), "indices": (size, 2, 1)}, {"batch_dims": 2})


def _op(
    name: str,
    lookup: Callable[..., Lookup],
    take: Callable[..., kc.Array],
    forms: Sequence[Form],
    **keys: Any,
) -> kc.Op:
    def reference(inputs: kc.Arrays, attrs: Any, call: kc.Call[Any]) -> kc.Arrays:
        data = inputs["data"]
        return {
            "output": take(data, inputs["indices"], attrs)
            if data.size
            else np.zeros(call["output"].shape, int)
        }

    def draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
        indices = draw_indices(call["indices"], lookup(call.inputs, call.attrs).lengths, rng)
        return draw_payloads(call, rng) | {"indices": indices}

    def plan(problem: kc.Problem[Any]) -> list[Copy]:
        found = lookup(problem.inputs, problem.attrs)
        uniforms, constants = found.parameters()
        copy = Copy(
            SHADERS / "indexing" / "gather.wgsl.jinja",
            problem["output"],
            {"data": problem["data"]},
            run=found.row,
            grain=found.row,
            indices=problem["indices"],
            uniforms=uniforms,
            constants=constants,
        )
        return [copy]

    return copying_op(
        name,
        plan,
        forms,
        inputs=[payload("data"), index_port()],
        outputs=[kc.Port("output", like="data")],
        shapes=lambda inputs, attrs: {"output": lookup(inputs, attrs).shape},
        reference=reference,
        draw=draw,
        bytes=lambda call: 2 * call["output"].nbytes + call["indices"].nbytes,
        **keys,
    )


OPS = (
    _op("Gather", along_axis, _gather, FORMS, attrs=Axis, examples=_gather_examples),
    _op(
        "GatherElements", by_element, _gather_elements, ("elements",), attrs=Axis, examples=_element_examples
    ),
    _op("GatherND", by_tuple, _gather_tuples, FORMS, attrs=Batch, examples=_tuple_examples),
)
