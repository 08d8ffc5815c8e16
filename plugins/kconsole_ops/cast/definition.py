"""Defines what the casts compute."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import kconsole as kc
from kconsole_ops._shared.draws import any_integers
from kconsole_ops._shared.dtype_numbers import DTYPE_NUMBERS, numbered_dtype

if TYPE_CHECKING:
    from numpy.random import Generator

DTYPES = (*kc.DTYPES, "int64")
SPECIALS = (
    *(0.0, -0.0, -1.0, -0.75, math.inf, -math.inf, math.nan, 1e-40, 2.0**-25, 3 * 2.0**-25, 2049.0, 2051.0),
    *(-129.0, 256.0, 65519.0, 65520.0, 2.0**24 + 1, 2.0**31, -(2.0**31), 2.0**32, 2.0**63, -(2.0**63)),
)


@dataclass(frozen=True, kw_only=True)
class CastLike:
    """Both attributes concern only 8-bit floats, and have no effect."""

    saturate: bool = True
    round_mode: Literal["up", "down", "nearest"] = "up"


@dataclass(frozen=True)
class BitCast:
    to: int

    @property
    def dtype(self) -> str:
        return numbered_dtype(self.to, "attrs.to")


@dataclass(frozen=True)
class Cast(BitCast, CastLike):
    pass


def bounds(dtype: str) -> tuple[int, int]:
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


def reference(inputs: kc.Arrays, attrs: Any, call: kc.Call[Any]) -> kc.Arrays:
    """ONNX leaves a float outside an integer's range undefined. Here it saturates, and NaN becomes 0."""
    x, dtype = inputs["x"], call["y"].dtype
    if x.dtype.kind != "f" or np.dtype(dtype).kind not in "iu":
        return {"y": x.astype(dtype)}
    least, most = bounds(dtype)
    above, below = x >= float(most), x <= float(least)
    inside = np.where(above | below | np.isnan(x), 0, x).astype(np.int64)
    return {"y": np.where(above, most, np.where(below, least, inside))}


def draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Spread the magnitudes over what both dtypes hold, and a little further."""
    source, target = (next(iter(side.values())) for side in (call.inputs, call.outputs))
    if source.dtype == "bool":
        return {source.name: rng.random(source.shape) < 0.6}
    if source.dtype in kc.FLOATS:
        most = min(
            16 if "float16" in (source.dtype, target.dtype) else 64, 8 * np.dtype(target.dtype).itemsize
        )
        exponents = rng.integers(-26 if target.dtype in kc.FLOATS else 0, most + 1, source.shape)
        values = np.ldexp(rng.uniform(-1, 1, source.shape), exponents)
        if target.dtype.startswith("uint"):
            values = np.where(rng.random(source.shape) < 0.9, np.abs(values), values)
    else:
        shifts = rng.integers(0, 8 * np.dtype(source.dtype).itemsize - 2, source.shape)
        values = any_integers(source.dtype, source.shape, rng) >> shifts * (rng.random(source.shape) < 0.7)
    if target.dtype == "bool":
        values = values * (rng.random(source.shape) < 0.6)
    return {source.name: values}


def cast_examples(size: int) -> Iterator[kc.Example]:
    return (kc.Example({"x": (size,)}, {"to": DTYPE_NUMBERS[dtype]}) for dtype in DTYPES)


def bit_cast_dtypes(inputs: Mapping[str, kc.Tensor], attrs: BitCast) -> dict[str, str]:
    source, target = inputs["input"].dtype, attrs.dtype
    if target in DTYPES and np.dtype(source).itemsize != np.dtype(target).itemsize:
        raise kc.Invalid("attrs.to", f"{target} must have as many bits as the input's {source}")
    return {"output": target}


def bit_cast_reference(inputs: kc.Arrays, attrs: BitCast, call: kc.Call[BitCast]) -> kc.Arrays:
    source = inputs["input"].astype(call["input"].dtype)
    return {"output": source != 0 if attrs.dtype == "bool" else source.view(attrs.dtype)}


def bit_cast_examples(size: int) -> Iterator[kc.Example]:
    """The probe pairs each dtype with itself and with float32."""
    return (kc.Example({"input": (size,)}, {"to": DTYPE_NUMBERS[dtype]}) for dtype in DTYPES)
