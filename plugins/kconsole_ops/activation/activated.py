"""Declares the ops of the form `f(x + bias) * factor`, where the bias and the factor can be absent."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, SMALLEST_NORMAL, View, every_axis, require_shape, shape_of_rank
from kconsole_ops._shared.activations import Activation
from kconsole_ops._shared.tolerances import farthest, finite
from kconsole_ops._shared.vector_map import VectorMap
from kconsole_ops.activation import common


@dataclass(frozen=True)
class NoAttrs:
    """The Gelus have no attributes."""


@dataclass(frozen=True)
class QuickAttrs:
    alpha: float = 1.702


@dataclass(frozen=True)
class SwishAttrs:
    alpha: float = 1.0


@dataclass(frozen=True)
class Activated:
    """A row of the table. `x`, `bias`, `factor` and `y` are the names of its ports."""

    name: str
    kind: str
    x: str = "X"
    y: str = "Y"
    bias: str = ""
    factor: str = ""
    optional_bias: bool = False
    split: bool = False
    """If so, the first half of each biased row is the factor, and the second is the argument."""
    staged: bool = False
    """If so, float16 is rounded at each step of ONNX's function body of Swish."""
    attrs: type = NoAttrs
    examples: Sequence[Mapping[str, Any]] = ({},)

    def rounds(self, call: kc.Call[Any]) -> bool:
        return self.staged and call[self.x].dtype == "float16"

    def activation(self, call: kc.Call[Any]) -> Activation:
        alpha = getattr(call.attrs, "alpha", 1.0)
        return Activation(self.kind, float(_half(alpha)) if self.rounds(call) else alpha)


TABLE = (
    Activated("com.microsoft.Gelu", "Gelu"),
    Activated("com.microsoft.FastGelu", "FastGelu", bias="bias", optional_bias=True),
    Activated("com.microsoft.BiasGelu", "Gelu", x="A", bias="B", y="C"),
    Activated("com.microsoft.QuickGelu", "Swish", attrs=QuickAttrs, examples=({}, {"alpha": -0.3})),
    Activated("com.microsoft.BiasSplitGelu", "Gelu", bias="bias", split=True),
    Activated(
        "ai.onnx.SwiGLU",
        "Swish",
        "a",
        "y",
        factor="b",
        staged=True,
        attrs=SwishAttrs,
        examples=({}, {"alpha": 0.7}),
    ),
)

_half: Callable[[Any], kc.Array] = partial(kc.round_to, dtype="float16")


def _shapes(op: Activated, inputs: Mapping[str, kc.Tensor]) -> dict[str, kc.Shape]:
    shape = (
        shape_of_rank(inputs, op.x, 3, 3) if op.split else shape_of_rank(inputs, op.x, int(op.bias in inputs))
    )
    require_shape(inputs, op.bias, shape[-1:])
    require_shape(inputs, op.factor, shape)
    if op.split and shape[-1] % 2:
        raise kc.Invalid(f"inputs.{op.x}.shape", f"the last extent must be even, not {shape[-1]}")
    return {op.y: (*shape[:-1], shape[-1] // 2) if op.split else shape}


def _argument_and_factor(op: Activated, inputs: kc.Arrays) -> tuple[kc.Array, kc.Array]:
    x = inputs[op.x] + inputs[op.bias] if op.bias in inputs else inputs[op.x]
    if op.split:
        factor, argument = np.split(x, 2, axis=-1)
        return argument, factor
    return x, inputs.get(op.factor, np.ones(()))


def _swish_in_steps(x: kc.Array, factor: kc.Array, alpha: float, errors: int = 0) -> kc.Array:
    """Round each step. The sigmoid is first moved by that many times its error."""
    sigmoid, z = Activation("Sigmoid"), _half(alpha * x)
    gate = sigmoid(z) + errors * sigmoid.error(z) if errors else sigmoid(z)
    return np.asarray(_half(x * _half(gate)) * factor)


def _reference(op: Activated, inputs: kc.Arrays, attrs: Any, call: kc.Call[Any]) -> kc.Arrays:
    with np.errstate(all="ignore"):
        x, factor = _argument_and_factor(op, inputs)
        function = op.activation(call)
        return {op.y: _swish_in_steps(x, factor, function.alpha) if op.rounds(call) else function(x) * factor}


def _tolerance(op: Activated, call: kc.Call[Any], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    x, factor = _argument_and_factor(op, inputs)
    function = op.activation(call)
    if op.rounds(call):
        want, *others = (_swish_in_steps(x, factor, function.alpha, errors) for errors in (0, -1, 1))
        return {op.y: kc.Tolerance(ulps=1, absolute=farthest(want, others))}
    error = function.error(x, MACHINE_EPSILON * np.abs(x), half=call[op.y].dtype == "float16")
    absolute = finite((error + SMALLEST_NORMAL) * np.abs(factor))
    return {op.y: kc.Tolerance(ulps=1, relative=2 * MACHINE_EPSILON, absolute=absolute)}


def _examples(op: Activated, size: int) -> Iterator[kc.Example]:
    if not op.bias or op.optional_bias:
        for attrs in op.examples:
            yield kc.Example({name: (size,) for name in (op.x, op.factor) if name}, attrs)
    for *rows, length in common.row_shapes(size) if op.bias else ():
        columns = 2 * length if op.split else length
        yield kc.Example({op.x: (*rows, columns), op.bias: (columns,)})


def _map(op: Activated, problem: kc.Problem[Any]) -> VectorMap:
    x, y, function = problem[op.x], problem[op.y], op.activation(problem)
    extents = _, length = common.rows_of(y)
    inputs = {name: problem[port] for name, port in (("x", op.x), ("factor", op.factor)) if port}
    views = {"bias": common.by_column(problem[op.bias])} if op.bias in problem.inputs else {}
    if op.split:
        inputs = {}
        views = {
            "x": View(x, (2 * length, 1), offset=length),
            "bias": common.by_column(problem[op.bias], length),
            "factor": View(x, (2 * length, 1)),
            "factor_bias": views["bias"],
        }
    return VectorMap(
        template=common.FOLDER / "activated.wgsl.jinja",
        inputs=inputs,
        outputs={"y": y},
        extents=extents,
        views=views,
        heavy=not (op.split or op.factor),
        uniforms=function.uniforms,
        constants={
            "kind": op.kind,
            "staged": op.rounds(problem),
            "unit_rate": op.rounds(problem) and function.alpha == 1,
        },
    )


def _declare(op: Activated) -> kc.Op:
    others = [kc.Port(name, like=op.x, optional=op.optional_bias) for name in (op.bias, op.factor) if name]
    return common.declare(
        partial(_map, op),
        name=op.name,
        inputs=[kc.Port(op.x, specials=common.SPECIALS), *others],
        outputs=[kc.Port(op.y, like=op.x)],
        attrs=op.attrs,
        shapes=lambda inputs, attrs: _shapes(op, inputs),
        reference=partial(_reference, op),
        tolerance=partial(_tolerance, op),
        examples=partial(_examples, op),
        **({} if op.bias else {"batch_axes": every_axis}),
    )


OPS = [_declare(op) for op in TABLE]
