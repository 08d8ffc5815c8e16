"""Host arrays as the device holds them, a piece at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from kconsole._api.tensor import Array, Tensor, buffer_of, ceil_div, stored_dtype
from kconsole._worker.device.interface import CHUNK_BYTES, Program


def bits(array: Array) -> Array:
    """The same memory as unsigned integers."""
    return array.view(f"u{array.itemsize}")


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
    step = CHUNK_BYTES // tensor.itemsize
    for start in range(0, tensor.size, step):
        yield start, min(start + step, tensor.size)


def stored(array: Array, tensor: Tensor, start: int, stop: int) -> Array:
    """Some elements of a host array, as the device holds them in that tensor."""
    return span(array, start, stop).astype(stored_dtype(tensor), copy=False)


def write(program: Program, tensor: Tensor, start: int, elements: Array, spare: int) -> None:
    """Upload elements. The low bytes of the word `spare` complete their last word."""
    data = np.ascontiguousarray(elements).view(np.uint8)
    if data.size % 4:
        data = np.append(data, np.array([spare], "<u4").view(np.uint8)[: -data.size % 4])
    program.write(buffer_of(tensor), start * elements.itemsize, data.data)


def read(program: Program, tensor: Tensor, start: int, stop: int, copy: int = 0) -> Array:
    """Read elements back, in the device's dtype."""
    size = tensor.itemsize
    data = program.read(buffer_of(tensor), start * size, whole_words((stop - start) * size), copy)
    return np.frombuffer(data, stored_dtype(tensor))[: stop - start]


def whole_words(nbytes: int) -> int:
    return ceil_div(nbytes, 4) * 4
