"""Conversions of NumPy arrays. A broadcast view stays as small as it is."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def compact(array: NDArray[Any]) -> NDArray[Any]:
    """A view in which each broadcast axis has extent 1."""
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


def cast(array: Any, dtype: str) -> NDArray[Any]:
    """Round once to a float dtype, or to the nearest integer and then wrap. A broadcast view stays one.

    An array that already has the dtype is not copied. In an integer dtype, NaN and infinity become 0.
    """
    values = np.asarray(array)
    if values.dtype == dtype:
        return values
    if values.size > 1 and (distinct := compact(values)).size < values.size:
        return np.broadcast_to(cast(distinct, dtype), values.shape)
    with np.errstate(all="ignore"):
        if values.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
            wrapped = np.nan_to_num(np.fmod(np.rint(values, dtype=np.float64), 2.0**64))
            magnitude = np.asarray(np.abs(wrapped)).astype(np.uint64)
            values = np.where(wrapped < 0, -magnitude, magnitude)
        return values.astype(dtype)


def as_json(value: Any) -> Any:
    """A value as strict JSON holds it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def widen(array: NDArray[Any]) -> NDArray[Any]:
    """The array as an op's functions get it: float64, int64 or bool, and read-only."""
    dtype = {"f": np.float64, "b": np.bool_}.get(array.dtype.kind, np.int64)
    with np.errstate(invalid="ignore"):
        return np.broadcast_to(compact(array).astype(dtype), array.shape)
