"""Declares the ops that keep the elements' order and change only the shape."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import checked_axis
from kconsole_ops._shared.copy.ops import copying_op, listed, payload
from kconsole_ops._shared.copy.strided import flat_copy

Inputs = Mapping[str, kc.Tensor]


@dataclass(frozen=True)
class Reshape:
    allowzero: bool = False


@dataclass(frozen=True)
class Flatten:
    axis: int = 1


def _reshaped(inputs: Inputs, attrs: Reshape) -> kc.Shape:
    data, given = inputs["data"], listed(inputs["shape"])
    if given.count(-1) > 1 or min(given, default=0) < -1:
        raise kc.Invalid("inputs.shape", f"{list(given)} may hold one -1, and no other negative extent")
    if not attrs.allowzero and 0 in given[len(data.shape) :]:
        raise kc.Invalid(
            "inputs.shape", f"a 0 in {list(given)} copies an extent that {list(data.shape)} lacks"
        )
    extents = [n if n or attrs.allowzero else data.shape[axis] for axis, n in enumerate(given)]
    if -1 in extents and all(extents):
        extents[extents.index(-1)] = data.size // -math.prod(extents)
    elif -1 in extents and not attrs.allowzero:
        # As in ONNX Runtime, the axes that are not empty decide the extent.
        extents[extents.index(-1)] = math.prod(filter(None, data.shape)) // -math.prod(filter(None, extents))
    if -1 in extents or math.prod(extents) != data.size:
        raise kc.Invalid("inputs.shape", f"{list(given)} does not fit the elements of {list(data.shape)}")
    return tuple(extents)


def _flattened(inputs: Inputs, attrs: Flatten) -> kc.Shape:
    shape = inputs["input"].shape
    if abs(attrs.axis) > len(shape):
        raise kc.Invalid("attrs.axis", f"must be from {-len(shape)} to {len(shape)}, not {attrs.axis}")
    return math.prod(shape[: attrs.axis]), math.prod(shape[attrs.axis :])


def _squeezed(inputs: Inputs, attrs: Any) -> kc.Shape:
    shape = inputs["data"].shape
    given = listed(inputs["axes"]) if "axes" in inputs else ()
    axes = {checked_axis(axis, len(shape), "inputs.axes", port="data") for axis in given}
    for axis in sorted(axis for axis in axes if shape[axis] != 1):
        raise kc.Invalid("inputs.axes", f"axis {axis} of {list(shape)} does not have the extent 1")
    return tuple(n for axis, n in enumerate(shape) if (axis not in axes if axes else n != 1))


def _unsqueezed(inputs: Inputs, attrs: Any) -> kc.Shape:
    shape, given = inputs["data"].shape, listed(inputs["axes"])
    rank = len(shape) + len(given)
    axes = {checked_axis(axis, rank, "inputs.axes", port="output") for axis in given}
    if len(axes) < len(given):
        raise kc.Invalid("inputs.axes", f"{list(given)} names an axis twice")
    extents = iter(shape)
    return tuple(1 if axis in axes else next(extents) for axis in range(rank))


def _reshape_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"data": (size,), "shape": np.array([1, -1])})
    yield kc.Example({"data": (3, size, 2), "shape": np.array([0, 2 * size])}, {"allowzero": size == 0})


def _squeeze_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"data": (1, size, 1)})
    yield kc.Example({"data": (size, 1, 3), "axes": np.array([-2])})


def _op(
    name: str, ports: Sequence[kc.Port], output: str, rule: Callable[..., kc.Shape], **keys: Any
) -> kc.Op:
    source = ports[0].name
    return copying_op(
        name,
        lambda problem: [flat_copy(problem[output], problem[source])],
        ("vectors",),
        inputs=ports,
        outputs=[kc.Port(output, like=source)],
        shapes=lambda inputs, attrs: {output: rule(inputs, attrs)},
        reference=lambda inputs, attrs, call: {output: inputs[source].reshape(call[output].shape)},
        **keys,
    )


OPS = (
    _op(
        "Reshape",
        [payload("data"), kc.Port("shape", ("int32",), host=True)],
        "reshaped",
        _reshaped,
        attrs=Reshape,
        examples=_reshape_examples,
    ),
    _op(
        "Flatten",
        [payload("input")],
        "output",
        _flattened,
        attrs=Flatten,
        examples=lambda size: [
            kc.Example({"input": (size,)}),
            kc.Example({"input": (3, size, 1)}, {"axis": -2}),
        ],
    ),
    _op(
        "Squeeze",
        [payload("data"), kc.Port("axes", ("int32",), host=True, optional=True)],
        "squeezed",
        _squeezed,
        examples=_squeeze_examples,
    ),
    _op(
        "Unsqueeze",
        [payload("data"), kc.Port("axes", ("int32",), host=True)],
        "expanded",
        _unsqueezed,
        examples=lambda size: [kc.Example({"data": (size,), "axes": np.array([-1, 0])})],
    ),
)
