"""Host arrays as the device holds them, a piece at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from kconsole._api.tensor import Array, Tensor, ceil_div, itemsize
from kconsole._worker.device.interface import CHUNK_BYTES, Program


def stored_dtype(dtype: str) -> np.dtype[Any]:
    """The NumPy dtype of an element on the device."""
    if dtype.startswith("float"):
        return np.dtype(dtype)
    return np.dtype(np.int32 if dtype.startswith("int") else np.uint32)


def bits(array: Array) -> Array:
    """The same memory as unsigned integers."""
    return array.view(f"u{array.itemsize}")


def compact(array: Array) -> Array:
    """A view in which each broadcast axis has extent 1."""
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


def span(array: Array, start: int, stop: int) -> Array:
    """`array.flat[start:stop]`, quickly, and without expanding the rest of a broadcast view."""
    if array.ndim < 2 or array.flags.c_contiguous or not any(array.strides):
        return array.reshape(-1)[start:stop]
    inner = math.prod(array.shape[1:])
    first, last = start // inner, ceil_div(stop, inner)
    if inner <= stop - start:
        return array[first:last].reshape(-1)[start - first * inner : stop - first * inner]
    rows = [
        span(array[i], max(start - i * inner, 0), min(stop - i * inner, inner)) for i in range(first, last)
    ]
    return np.concatenate(rows)


def chunks(tensor: Tensor) -> Iterator[tuple[int, int]]:
    """The start and stop of each run of elements that one transfer moves."""
    step = CHUNK_BYTES // itemsize(tensor.dtype)
    for start in range(0, tensor.size, step):
        yield start, min(start + step, tensor.size)


def stored(array: Array, dtype: str, start: int, stop: int) -> Array:
    """Some elements of a host array in the device's dtype."""
    return span(array, start, stop).astype(stored_dtype(dtype), copy=False)


def write(program: Program, tensor: Tensor, start: int, elements: Array, spare: int) -> None:
    """Upload elements. The low half of the word `spare` completes an odd count of float16."""
    data = bits(np.ascontiguousarray(elements))
    if data.nbytes % 4:
        data = np.append(data, np.uint16(spare & 0xFFFF))
    program.write(tensor.name, start * elements.itemsize, data.view(np.uint8).data)


def read(program: Program, tensor: Tensor, start: int, stop: int, copy: int = 0) -> Array:
    """Read elements back, in the device's dtype."""
    size = itemsize(tensor.dtype)
    data = program.read(tensor.name, start * size, whole_words((stop - start) * size), copy)
    return np.frombuffer(data, stored_dtype(tensor.dtype))[: stop - start]


def whole_words(nbytes: int) -> int:
    return ceil_div(nbytes, 4) * 4
