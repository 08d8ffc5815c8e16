"""Turns a row of the table into the op that it stands for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import SMALLEST_NORMAL, every_axis
from kconsole_ops._shared.draws import any_integers
from kconsole_ops.unary import kernels
from kconsole_wgsl import SHADERS

BLOCK = 1 << 15
"""A reference takes this many elements at once, so that its temporaries stay in the cache."""
SPECIALS = (0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 1e-30, -1e-6, 60000.0, -60000.0, 3e38, -3e38)


@dataclass(frozen=True)
class NoAttrs:
    """Most unary ops have no attributes."""


@dataclass(frozen=True)
class UnaryOp:
    name: str
    """This is ONNX's name. In lower case it names the shader."""
    function: Callable[..., kc.Array]
    """It defines the op, and takes the input and each attribute by name."""
    _: KW_ONLY
    ulps: float = 4
    """This is the bound in float32. That in float16 is 1, or 0 where this is."""
    domain: tuple[float, float] = (-4.0, 4.0)
    """Floats are drawn from this interval."""
    specials: Sequence[float] = ()
    """The function or its kernel changes course at these arguments."""
    dtypes: Sequence[str] = kc.FLOATS
    result: str | None = None
    """This is the output's dtype, where it is not the input's."""
    ports: tuple[str, str] = ("x", "y")
    heavy: bool = False
    """If so, float32 takes so much arithmetic that one vector an invocation leaves the memory idle."""
    periodic: bool = False
    """If so, float32 reduces large arguments by the table of `angles`."""
    attrs: type = NoAttrs
    examples: Sequence[Mapping[str, Any]] = ()
    """The probe tries these attributes, beside the defaults."""
    settings: kernels.Settings = asdict
    slope: Callable[[Any], float] | None = None
    """It gives the slope beside 0. Above 1, a subnormal input, which may be flushed, has a normal result."""


def _reference(op: UnaryOp, inputs: kc.Arrays, attrs: Any) -> kc.Arrays:
    x = inputs[op.ports[0]]
    flat, named = x.reshape(-1), asdict(attrs)
    y = np.empty(x.size, op.result or x.dtype)
    with np.errstate(all="ignore"):
        for start in range(0, x.size, BLOCK):
            y[start : start + BLOCK] = op.function(flat[start : start + BLOCK], **named)
    return {op.ports[1]: y.reshape(x.shape)}


def _tolerance(op: UnaryOp, call: kc.Call[Any]) -> dict[str, kc.Tolerance]:
    y = call[op.ports[1]]
    if y.dtype == "float16":
        return {y.name: kc.Tolerance(ulps=min(op.ulps, 1))}
    slope = abs(op.slope(call.attrs)) if op.slope else 0
    flushed = slope * SMALLEST_NORMAL if 1 < slope < math.inf else 0.0
    return {y.name: kc.Tolerance(ulps=op.ulps, absolute=flushed)} if y.dtype == "float32" else {}


def _draw(op: UnaryOp, call: kc.Call[Any], rng: np.random.Generator) -> kc.Arrays:
    x = call[op.ports[0]]
    if x.dtype == "bool":
        return {x.name: rng.integers(0, 2, x.shape)}
    if x.dtype in kc.INTEGERS:
        return {x.name: any_integers(x.dtype, x.shape, rng)}
    values = rng.uniform(*op.domain, x.size)
    if op.result:
        # A test of finite numbers alone would pass a kernel that always says no.
        planted = rng.random(x.size) < 0.7
        values[planted] = rng.choice(
            [*list(op.specials) * 3, math.inf, -math.inf, math.nan], np.count_nonzero(planted)
        )
    return {x.name: values.reshape(x.shape)}


def _examples(op: UnaryOp, size: int) -> Iterator[kc.Example]:
    for attrs in ({}, *op.examples):
        yield kc.Example({op.ports[0]: (size,)}, attrs)


def declare(op: UnaryOp) -> kc.Op:
    x, y = op.ports
    template = SHADERS / "unary" / "ops" / f"{op.name.lower()}.wgsl.jinja"
    return kc.Op(
        name=f"ai.onnx.{op.name}",
        inputs=[kc.Port(x, op.dtypes, specials=(*SPECIALS, *op.specials))],
        outputs=[kc.Port(y, (op.result,)) if op.result else kc.Port(y, like=x)],
        attrs=op.attrs,
        reference=lambda inputs, attrs: _reference(op, inputs, attrs),
        variants=kernels.variants(template, op.settings, op.heavy, op.periodic),
        tunables=kernels.tunables(op.heavy),
        tolerance=lambda call, inputs: _tolerance(op, call),
        draw=lambda call, rng: _draw(op, call, rng),
        examples=lambda size: _examples(op, size),
        batch_axes=every_axis,
    )
