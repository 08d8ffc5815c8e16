"""Lists the broadcasting ops, one row each."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial, reduce
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import kconsole as kc
from kconsole_ops.broadcast import references, samples

if TYPE_CHECKING:
    from numpy.random import Generator

NUMBERS = (*kc.FLOATS, *kc.INTEGERS)
SPECIALS = (0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 3e38, 1e-40, 65504.0, -(2.0**31))

EXACT = kc.Tolerance(exact=True)
EQUAL = kc.Tolerance()
ROUNDED = kc.Tolerance(ulps=1)
SUMMED = kc.Tolerance(ulps=1, absolute=2.0**-125)
"""WGSL may flush each of two subnormal terms."""
TIED = partial(samples.among, range(-8, 8))


@dataclass(frozen=True)
class BroadcastOp:
    name: str
    ports: tuple[kc.Port, ...]
    """The inputs come first, and the output last."""
    function: Callable[..., kc.Array]
    """It takes inputs and attributes by their names; a NumPy ufunc takes the inputs in order."""
    template: str
    operator: str = ""
    _: KW_ONLY
    tolerance: kc.Tolerance = EQUAL
    """This holds for float32. float16 is allowed 1 ULP at the most."""
    error: Callable[[kc.Arrays], kc.Array] | None = None
    """It gives a further absolute tolerance, where that follows the inputs."""
    draw: Callable[[kc.Call[Any], Generator], kc.Arrays] = samples.wide
    rule: Literal["mutual", "to_first", "scalars"] = "mutual"
    """All inputs broadcast, or the others broadcast to the first, or the others are single elements."""
    attrs: type | None = None
    probed: Sequence[Mapping[str, Any]] = ({},)
    """The probe takes these attributes in turn."""
    iterations: int = 0
    """One element takes at most this many loop iterations."""
    heavy: bool = False
    """If so, its arithmetic in float32 takes about as long as its loads."""


def _ports(
    inputs: str, output: str, dtypes: Sequence[str] = NUMBERS, *, optional: bool = False, test: bool = False
) -> tuple[kc.Port, ...]:
    first, *others = inputs.split()
    return (
        kc.Port(first, dtypes, specials=SPECIALS),
        *(kc.Port(name, like=first, optional=optional, specials=SPECIALS) for name in others),
        kc.Port(output, ("bool",)) if test else kc.Port(output, like=first),
    )


BINARY = _ports("a b", "c")
ORDERING = _ports("a b", "c", test=True)
LOGICAL = _ports("a b", "c", ("bool",))
BITWISE = _ports("a b", "c", kc.INTEGERS)
VARIADIC = _ports("a b c d e", "y", optional=True)
POWER = (
    kc.Port("x", (*kc.FLOATS, "int32"), specials=SPECIALS),
    kc.Port("y", NUMBERS, specials=(*SPECIALS, 2.0, 3.0)),
    kc.Port("z", like="x"),
)
CHOICE = (kc.Port("condition", ("bool",)), *_ports("x y", "output", (*kc.DTYPES, "int64")))

# fmt: off
OPS = (
    BroadcastOp("Add", BINARY, np.add, "operator", "+", tolerance=SUMMED),
    BroadcastOp("Sub", BINARY, np.subtract, "operator", "-", tolerance=SUMMED),
    BroadcastOp("Mul", BINARY, np.multiply, "multiply", tolerance=ROUNDED),
    BroadcastOp("Div", BINARY, references.divide, "divide", tolerance=kc.Tolerance(ulps=3),
        draw=samples.divisors),
    BroadcastOp("Pow", POWER, references.power, "power", tolerance=kc.Tolerance(ulps=4), draw=samples.powers,
        iterations=33, heavy=True),
    BroadcastOp("Mod", BINARY, references.modulo, "remainder", tolerance=SUMMED, draw=samples.divisors,
        iterations=36, attrs=references.ModAttrs, probed=({"fmod": 0}, {"fmod": 1})),
    BroadcastOp("PRelu", _ports("x slope", "y", (*kc.FLOATS, "int32", "uint32")), references.prelu,
        "multiply", "leaky", tolerance=ROUNDED, rule="to_first"),
    BroadcastOp("Max", VARIADIC, lambda **inputs: reduce(np.maximum, inputs.values()), "extreme", "larger"),
    BroadcastOp("Min", VARIADIC, lambda **inputs: reduce(np.minimum, inputs.values()), "extreme", "smaller"),
    BroadcastOp("Equal", _ports("a b", "c", kc.DTYPES, test=True), np.equal, "compare", "==",
        draw=partial(samples.among, (-1, 1))),
    BroadcastOp("Greater", ORDERING, np.greater, "compare", ">", draw=TIED),
    BroadcastOp("GreaterOrEqual", ORDERING, np.greater_equal, "compare", ">=", draw=TIED),
    BroadcastOp("Less", ORDERING, np.less, "compare", "<", draw=TIED),
    BroadcastOp("LessOrEqual", ORDERING, np.less_equal, "compare", "<=", draw=TIED),
    BroadcastOp("And", LOGICAL, np.logical_and, "operator", "&"),
    BroadcastOp("Or", LOGICAL, np.logical_or, "operator", "|"),
    BroadcastOp("Xor", LOGICAL, np.logical_xor, "operator", "^"),
    BroadcastOp("BitwiseAnd", BITWISE, np.bitwise_and, "operator", "&"),
    BroadcastOp("BitwiseOr", BITWISE, np.bitwise_or, "operator", "|"),
    BroadcastOp("BitwiseXor", BITWISE, np.bitwise_xor, "operator", "^"),
    BroadcastOp("BitShift", _ports("x y", "z", kc.INTEGERS), references.shift, "shift", draw=samples.shifts,
        attrs=references.ShiftAttrs, probed=({"direction": "LEFT"}, {"direction": "RIGHT"})),
    BroadcastOp("Sum", _ports("a b c d", "y", kc.FLOATS, optional=True), references.total, "total",
        tolerance=ROUNDED, error=references.total_error),
    BroadcastOp("Mean", _ports("a b c d e", "y", kc.FLOATS, optional=True), references.mean, "total", "mean",
        tolerance=kc.Tolerance(ulps=4), error=references.mean_error),
    BroadcastOp("Where", CHOICE, references.where, "where", tolerance=EXACT),
    BroadcastOp("Clip", _ports("input min max", "output", optional=True), references.clip, "extreme",
        draw=samples.bounds, rule="scalars"),
)
# fmt: on
