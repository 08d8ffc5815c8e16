"""Making a tensor's elements from its source, and rounding to a dtype."""

from __future__ import annotations

from typing import Any

import numpy as np

from kconsole._api.tensor import FLOATS, Array, Tensor, ceil_div
from kconsole._load.cases.sources import Source

CHUNK = 2**16
"""Elements computed in float64 at a time. It has no effect on their values."""


def round_to(array: Any, dtype: str) -> Array:
    """Round once to a float dtype, or to the nearest integer and then wrap. A broadcast view stays one.

    An array that already has the dtype is not copied. In an integer dtype, NaN and infinity become 0.
    """
    values = np.asarray(array)
    if values.dtype == dtype:
        return values
    if values.size > 1 and any(s == 0 and n > 1 for s, n in zip(values.strides, values.shape, strict=True)):
        distinct = values[tuple(slice(None if stride else 1) for stride in values.strides)]
        return np.broadcast_to(round_to(distinct, dtype), values.shape)
    with np.errstate(all="ignore"):
        if values.dtype.kind == "f" and dtype not in (*FLOATS, "bool"):
            wrapped = np.fmod(np.rint(values, dtype=np.float64), 2.0**32)
            values = np.asarray(np.nan_to_num(wrapped)).astype(np.int64)
        return values.astype(dtype)


def generate(source: Source, tensor: Tensor) -> Array:
    """The elements, in the tensor's dtype and shape. A constant is a read-only view of one element."""
    size = tensor.size
    if size == 0:
        return np.empty(tensor.shape, tensor.dtype)
    if source.kind == "cycle":
        values = round_to(source.parameters["values"], tensor.dtype)
        if values.size == 1:
            return np.broadcast_to(values.reshape(()), tensor.shape)
        return np.tile(values, ceil_div(size, values.size))[:size].reshape(tensor.shape)
    rng = np.random.Generator(np.random.PCG64(source.seed))
    flat = np.empty(size, tensor.dtype)
    with np.errstate(all="ignore"):
        for start in range(0, size, CHUNK):
            stop = min(start + CHUNK, size)
            flat[start:stop] = round_to(_chunk(source, tensor, start, stop, rng), tensor.dtype)
    return flat.reshape(tensor.shape)


def _chunk(source: Source, tensor: Tensor, start: int, stop: int, rng: np.random.Generator) -> Any:
    p, count = source.parameters, stop - start
    match source.kind:
        case "normal":
            return p["offset"] + p["scale"] * rng.standard_normal(count)
        case "uniform":
            return p["offset"] + p["scale"] * rng.random(count)
        case "randint":
            return rng.integers(p["min"], p["max"], count)
        case "uniformBits" if tensor.dtype == "bool":
            return rng.integers(0, 2, count)
        case "uniformBits":
            width = np.dtype(tensor.dtype).itemsize
            return rng.integers(0, 256**width, count).astype(f"u{width}").view(tensor.dtype)
        case "linearMod":
            return np.arange(start, stop, dtype=np.int64) * p["step"] % p["mod"]
        case "fillFloat32":
            i = np.arange(start, stop, dtype=np.float64)
            return p["offset"] + p["scale"] * (np.sin(i * p["sinStep"]) + 0.5 * np.cos(i * p["cosStep"]))
        case "linspace":
            step = (p["end"] - p["start"]) / max(tensor.size - 1, 1)
            line = np.arange(start, stop, dtype=np.float64) * step + p["start"]
            if stop == tensor.size > 1:
                line[-1] = p["end"]
            return line
    raise ValueError(f"no generator for {source.kind!r}")
