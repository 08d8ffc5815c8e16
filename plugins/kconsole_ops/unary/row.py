"""A row of the table, and the op that it stands for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole_ops.unary import kernels
from kconsole_wgsl import SHADERS

LEAST_NORMAL = 2.0**-126
BLOCK = 1 << 15
"""The elements that a reference takes at once, so that its temporaries stay in the cache."""
SPECIALS = (0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 1e-30, -1e-6, 60000.0, -60000.0, 3e38, -3e38)


@dataclass(frozen=True)
class Plain:
    """No attributes."""


@dataclass(frozen=True)
class Row:
    name: str
    """ONNX's. In lower case it names the shader."""
    function: Callable[..., kc.Array]
    """The definition, given the input and each attribute by name."""
    _: KW_ONLY
    ulps: float = 4
    """The bound in float32. That in float16 is 1, or 0 where this is."""
    domain: tuple[float, float] = (-4.0, 4.0)
    """Where floats are drawn from."""
    specials: Sequence[float] = ()
    """Arguments at which the function or its kernel changes course."""
    dtypes: Sequence[str] = kc.FLOATS
    result: str | None = None
    """The output's dtype, where it is not the input's."""
    ports: tuple[str, str] = ("x", "y")
    heavy: bool = False
    """Whether float32 takes so much arithmetic that one vector an invocation leaves the memory idle."""
    attrs: type = Plain
    examples: Sequence[Mapping[str, Any]] = ()
    """Attributes to probe, beside the defaults."""
    settings: kernels.Settings = asdict
    slope: Callable[[Any], float] | None = None
    """The slope beside 0. Above 1, a subnormal input, which a device may flush, has a normal result."""


def _reference(row: Row, inputs: kc.Arrays, attrs: Any) -> kc.Arrays:
    x = inputs[row.ports[0]]
    flat, named = x.reshape(-1), asdict(attrs)
    y = np.empty(x.size, row.result or x.dtype)
    with np.errstate(all="ignore"):
        for start in range(0, x.size, BLOCK):
            y[start : start + BLOCK] = row.function(flat[start : start + BLOCK], **named)
    return {row.ports[1]: y.reshape(x.shape)}


def _tolerance(row: Row, call: kc.Call[Any]) -> dict[str, kc.Tolerance]:
    y = call[row.ports[1]]
    if y.dtype == "float16":
        return {y.name: kc.Tolerance(ulps=min(row.ulps, 1))}
    slope = abs(row.slope(call.attrs)) if row.slope else 0
    flushed = slope * LEAST_NORMAL if 1 < slope < math.inf else 0.0
    return {y.name: kc.Tolerance(ulps=row.ulps, absolute=flushed)} if y.dtype == "float32" else {}


def _draw(row: Row, call: kc.Call[Any], rng: np.random.Generator) -> kc.Arrays:
    x = call[row.ports[0]]
    if x.dtype == "bool":
        return {x.name: rng.integers(0, 2, x.shape)}
    if x.dtype in kc.INTEGERS:
        limits = np.iinfo(x.dtype)
        return {x.name: rng.integers(limits.min, limits.max, x.shape, endpoint=True)}
    values = rng.uniform(*row.domain, x.size)
    if row.result:
        # A test of finite numbers alone would pass a kernel that always says no.
        planted = rng.random(x.size) < 0.7
        values[planted] = rng.choice(
            [*list(row.specials) * 3, math.inf, -math.inf, math.nan], np.count_nonzero(planted)
        )
    return {x.name: values.reshape(x.shape)}


def _examples(row: Row, size: int) -> Iterator[kc.Example]:
    for attrs in ({}, *row.examples):
        yield kc.Example({row.ports[0]: (size,)}, attrs)


def declare(row: Row) -> kc.Op:
    x, y = row.ports
    template = SHADERS / "unary" / "ops" / f"{row.name.lower()}.wgsl.jinja"
    return kc.Op(
        name=f"ai.onnx.{row.name}",
        inputs=[kc.Port(x, row.dtypes, specials=(*SPECIALS, *row.specials))],
        outputs=[kc.Port(y, (row.result,)) if row.result else kc.Port(y, like=x)],
        attrs=row.attrs,
        reference=lambda inputs, attrs: _reference(row, inputs, attrs),
        variants=kernels.variants(template, row.settings, row.heavy),
        tunables=kernels.tunables(row.heavy),
        tolerance=lambda call, inputs: _tolerance(row, call),
        draw=lambda call, rng: _draw(row, call, rng),
        examples=lambda size: _examples(row, size),
    )
