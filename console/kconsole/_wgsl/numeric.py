"""WGSL's numeric, logical, bit and packing built-in functions, on `Data`.

The arguments have the types that `signatures` gives. Call them with NumPy's floating-point warnings off.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from kconsole._wgsl.arrays import Data, stack


def total(parts: Data) -> Data:
    """The sum along the first axis, from the left, with each step rounded."""
    return functools.reduce(np.add, parts)


def _clamp(x: Data, low: Any, high: Any) -> Data:
    return np.fmin(np.fmax(x, low), high)


def _smoothstep(low: Data, high: Data, x: Data) -> Data:
    t = _clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def _dot(a: Data, b: Data) -> Data:
    return total(a * b)


def _length(x: Data) -> Data:
    return np.sqrt(_dot(x, x)) if x.ndim > 1 else np.abs(x)


def _refract(incident: Data, normal: Data, eta: Data) -> Data:
    cosine = _dot(normal, incident)
    k = 1 - eta * eta * (1 - cosine * cosine)
    return np.where(k < 0, 0, eta * incident - (eta * cosine + np.sqrt(k)) * normal)


def _determinant(matrix: Data) -> Data:
    if len(matrix) == 1:
        return matrix[0, 0]
    minors = (_determinant(np.delete(matrix[1:], row, axis=1)) for row in range(len(matrix)))
    return total([(-1) ** row * matrix[0, row] * minor for row, minor in enumerate(minors)])


def _on_words(function: Callable[[Data], Data]) -> Callable[[Data], Data]:
    return lambda x: function(x.view(np.uint32)).astype(x.dtype)


def _bit_length(words: Data) -> Data:
    return np.frexp(words.astype(np.float64))[1]


def _reverse_bits(words: Data) -> Data:
    for shift, mask in ((1, 0x55555555), (2, 0x33333333), (4, 0x0F0F0F0F)):
        words = words >> shift & mask | (words & mask) << shift
    return words.byteswap()


def _bit_field(offset: Data, count: Data) -> tuple[Data, Data]:
    start = np.minimum(offset, 32).astype(np.int64)
    return start, np.minimum(count, 32 - start)


def _extract_bits(x: Data, offset: Data, count: Data) -> Data:
    start, bits = _bit_field(offset, count)
    field = x.astype(np.int64) >> start & (1 << bits) - 1
    sign = 1 << bits >> 1 if x.dtype == np.int32 else 0
    return ((field ^ sign) - sign).astype(x.dtype)


def _insert_bits(x: Data, field: Data, offset: Data, count: Data) -> Data:
    start, bits = _bit_field(offset, count)
    mask = (1 << bits) - 1 << start
    return (x & ~mask | field.astype(np.int64) << start & mask).astype(x.dtype)


def reinterpret(x: Data, dtype: Any) -> Data:
    """The same bytes as components of another size, the lowest first. A lone component is a scalar."""
    if np.dtype(dtype).itemsize == x.itemsize:
        return x.view(dtype)
    components = np.ascontiguousarray(np.atleast_2d(x).T).view(dtype).T
    return components[0] if len(components) == 1 else np.ascontiguousarray(components)


def _pack(dtype: Any) -> Callable[[Data], Data]:
    return lambda x: reinterpret(x.astype(dtype), np.uint32)


def _unpack(packed: Any, unpacked: Any) -> Callable[[Data], Data]:
    return lambda word: reinterpret(word, packed).astype(unpacked)


def _pack_normalized(dtype: Any) -> Callable[[Data], Data]:
    limits = np.iinfo(dtype)
    return lambda x: _pack(dtype)(np.floor(0.5 + limits.max * _clamp(x, -1 if limits.min else 0, 1)))


def _unpack_normalized(dtype: Any) -> Callable[[Data], Data]:
    return lambda word: np.maximum(_unpack(dtype, np.float32)(word) / np.iinfo(dtype).max, -1)


def _dot_packed(packed: Any, unpacked: Any) -> Callable[[Data, Data], Data]:
    return lambda *words: _dot(*map(_unpack(packed, unpacked), words))


_AS_IN_NUMPY = (
    "abs ceil cos cosh degrees exp exp2 floor frexp ldexp log log2 radians sign sin sinh sqrt tan tanh"
)
_NORMALIZED = {"4x8snorm": np.int8, "4x8unorm": np.uint8, "2x16snorm": np.int16, "2x16unorm": np.uint16}

FUNCTIONS: dict[str, Callable[..., Data]] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("cos", "cosh", "sin", "sinh", "tan", "tan2", "tanh")
    },
    "trunc": np.trunc,
    "round": np.rint,
    "pow": np.power,
    "min": np.fmin,
    "max": np.fmax,
    "clamp": _clamp,
    "saturate": lambda x: _clamp(x, 0, 1),
    "fract": lambda x: x - np.floor(x),
    "modf": lambda x: (x - np.trunc(x), np.trunc(x)),
    "inverseSqrt": lambda x: 1 / np.sqrt(x),
    "quantizeToF16": lambda x: x.astype(np.float16).astype(np.float32),
    "step": lambda edge, x: (edge <= x).astype(x.dtype),
    "smoothstep": _smoothstep,
    "fma": lambda a, b, c: a * b + c,
    "mix": lambda a, b, t: a * (1 - t) + b * t,
    "dot": _dot,
    "length": _length,
    "distance": lambda a, b: _length(a - b),
    "normalize": lambda x: x / _length(x),
    "cross": lambda a, b: stack(*(a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1)))),
    "faceForward": lambda normal, a, b: np.where(_dot(a, b) < 0, normal, -normal),
    "reflect": lambda incident, normal: incident - 2 * _dot(normal, incident) * normal,
    "refract": _refract,
    "determinant": _determinant,
    "transpose": lambda matrix: matrix.swapaxes(0, 1),
    "all": lambda x: x.all(axis=0) if x.ndim > 1 else x,
    "any": lambda x: x.any(axis=0) if x.ndim > 1 else x,
    "select": lambda no, yes, condition: np.where(condition, yes, no),
    "countLeadingZeros": _on_words(lambda words: 32 - _bit_length(words)),
    "countTrailingZeros": _on_words(lambda words: np.bitwise_count(~words & words - 1)),
    "countOneBits": _on_words(np.bitwise_count),
    "firstLeadingBit": lambda x: (_bit_length(np.where(x < 0, ~x, x)) - 1).astype(x.dtype),
    "firstTrailingBit": _on_words(lambda words: _bit_length(words & -words) - 1),
    "reverseBits": _on_words(_reverse_bits),
    "extractBits": _extract_bits,
    "insertBits": _insert_bits,
    "dot4I8Packed": _dot_packed(np.int8, np.int32),
    "dot4U8Packed": _dot_packed(np.uint8, np.uint32),
    **{f"pack{name}": _pack_normalized(dtype) for name, dtype in _NORMALIZED.items()},
    **{f"unpack{name}": _unpack_normalized(dtype) for name, dtype in _NORMALIZED.items()},
    "pack2x16float": _pack(np.float16),
    "pack4xI8": _pack(np.int8),
    "pack4xU8": _pack(np.uint8),
    "pack4xI8Clamp": lambda x: _pack(np.int8)(_clamp(x, -128, 127)),
    "pack4xU8Clamp": lambda x: _pack(np.uint8)(np.minimum(x, 255)),
    "unpack2x16float": _unpack(np.float16, np.float32),
    "unpack4xI8": _unpack(np.int8, np.int32),
    "unpack4xU8": _unpack(np.uint8, np.uint32),
}
