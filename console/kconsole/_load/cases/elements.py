"""Making a tensor's elements from its source."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from kconsole._api.tensor import Array, Tensor, ceil_div
from kconsole._base.arrays import cast
from kconsole._base.errors import InputError, Invalid
from kconsole._load.cases.npy import open_npy, require_fit
from kconsole._load.cases.sources import DataSource

CHUNK = 2**16
"""Elements computed in float64 at a time. It has no effect on their values."""


def generate(source: DataSource, tensor: Tensor) -> Array:
    """The elements, in the tensor's dtype and shape. A constant is a read-only view of one element."""
    size = tensor.size
    if size == 0:
        return np.empty(tensor.shape, tensor.dtype)
    if source.kind == "cycle":
        return _cycle(source, tensor)
    if source.kind in ("npy", "array"):
        p = source.parameters
        array = p["values"] if source.kind == "array" else _reopened(p["file"], tensor)
        with np.errstate(all="ignore"):
            return np.array(array, tensor.dtype, order="C")
    rng = np.random.Generator(np.random.PCG64(source.seed))
    flat = np.empty(size, tensor.dtype)
    with np.errstate(all="ignore"):
        for start in range(0, size, CHUNK):
            stop = min(start + CHUNK, size)
            flat[start:stop] = cast(_chunk(source, tensor, start, stop, rng), tensor.dtype)
    return flat.reshape(tensor.shape)


def _cycle(source: DataSource, tensor: Tensor) -> Array:
    values, nans = (
        cast(source.parameters["values"][: tensor.size], tensor.dtype),
        source.parameters.get("nans"),
    )
    if values.size == 1 and not nans:
        return np.broadcast_to(values.reshape(()), tensor.shape)
    flat = np.tile(values, ceil_div(tensor.size, values.size))[: tensor.size]
    if nans:
        flat[nans.start : nans.stop] = np.nan
    return flat.reshape(tensor.shape)


def _reopened(path: Path, tensor: Tensor) -> Array:
    """Raises `InputError` where the file no longer fits the case."""
    try:
        array = open_npy(path, tensor.name)
        if array.shape != tensor.shape:
            raise Invalid(tensor.name, f"{path} now has the shape {list(array.shape)}. Load the case again.")
        require_fit(array, tensor.dtype, f"{tensor.name}: {path}")
    except Invalid as fault:
        raise InputError(str(fault)) from None
    return array


def _chunk(source: DataSource, tensor: Tensor, start: int, stop: int, rng: np.random.Generator) -> Any:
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
        case "uniformBits" if tensor.dtype == "int64":
            return rng.integers(-(2**63), 2**63, count)
        case "uniformBits":
            width = np.dtype(tensor.dtype).itemsize
            return rng.integers(0, 256**width, count).astype(f"u{width}").view(tensor.dtype)
        case "linearMod":
            return (np.arange(start, stop, dtype=np.int64) * p["step"] + p["offset"]) % p["mod"]
        case "rotaryCos" | "rotarySin":
            angles = p["thetaStart"] + p["thetaStep"] * np.arange(start, stop, dtype=np.float64)
            return np.cos(angles) if source.kind == "rotaryCos" else np.sin(angles)
        case "fillFloat32":
            i = np.arange(start, stop, dtype=np.float64)
            return p["offset"] + p["scale"] * (np.sin(i * p["sinStep"]) + 0.5 * np.cos(i * p["cosStep"]))
        case "linspace" if tensor.dtype == "int64":
            steps = max(tensor.size - 1, 1)
            whole, rest = divmod(p["end"] - p["start"], steps)
            at = np.arange(start, stop, dtype=np.uint64)
            return p["start"] % 2**64 + at * (whole % 2**64) + (at * rest + steps // 2) // steps
        case "linspace":
            step = (p["end"] - p["start"]) / max(tensor.size - 1, 1)
            line = np.arange(start, stop, dtype=np.float64) * step + p["start"]
            if stop == tensor.size > 1:
                line[-1] = p["end"]
            return line
    raise ValueError(f"no generator for {source.kind!r}")
