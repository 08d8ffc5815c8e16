"""Lays out Python and NumPy values as the bytes of a WGSL type."""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kconsole._base.text import hint, show
from kconsole._wgsl.types import (
    FLOATS,
    Array,
    Atomic,
    Matrix,
    Scalar,
    Struct,
    Type,
    Vector,
    stride,
)
from kconsole._wgsl.values import FORMATS, RANGES

_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def _described(value: Any) -> str:
    return show(value.tolist() if isinstance(value, np.generic) else value)


def _named(type_: Type) -> str:
    return f"{'an' if str(type_).startswith(('a', 'i', 'f16', 'f32')) else 'a'} {type_}"


def _is_sequence(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _scalar(scalar: Scalar, value: Any, where: str) -> bytes:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if not isinstance(value, _NUMBERS):
        raise ValueError(f"{where} is {_described(value)}, but {_named(scalar)} needs a number")
    if scalar in FLOATS:
        try:
            return struct.pack(FORMATS[scalar], float(value))
        except OverflowError:
            return struct.pack(FORMATS[scalar], math.inf if value > 0 else -math.inf)
    whole = not isinstance(value, float | np.floating) or float(value).is_integer()
    if not whole or int(value) not in RANGES.get(scalar, range(2)):
        raise ValueError(f"{where} is {_described(value)}, which {_named(scalar)} cannot hold")
    return struct.pack(FORMATS[scalar], int(value))


def _scalars(scalar: Scalar, values: Any, where: str) -> bytes:
    """A NumPy array is converted at once, unless an element is at fault and has to be named."""
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            stored = values.astype(FORMATS[scalar])
        if scalar in FLOATS or (scalar in RANGES and np.array_equal(stored, values)):
            return stored.tobytes()
    return b"".join(_scalar(scalar, value, f"{where}[{n}]") for n, value in enumerate(values))


def _check_length(type_: Vector | Matrix | Array, length: int, count: int | None, where: str) -> None:
    if count is not None and (length > count if isinstance(type_, Array) else length != count):
        raise ValueError(f"{where} has {length} element{'s' * (length != 1)}, but {type_} holds {count}")


def _elements(type_: Vector | Matrix | Array, values: Any, where: str) -> bytes:
    if not _is_sequence(values):
        raise ValueError(f"{where} is {_described(values)}, but {_named(type_)} needs a sequence")
    element = type_.element.element if isinstance(type_.element, Atomic) else type_.element
    step = stride(element)
    if isinstance(element, Vector) and len(values) and not _is_sequence(values[0]):
        _check_length(type_, len(values), type_.count and type_.count * element.count, where)
        flat = _scalars(element.element, values, where)
        chunks = [flat[start : start + element.size] for start in range(0, len(flat), element.size)]
    else:
        _check_length(type_, len(values), type_.count, where)
        if isinstance(element, Scalar):
            return _scalars(element, values, where)
        chunks = [pack(element, value, f"{where}[{n}]") for n, value in enumerate(values)]
    return b"".join(chunk.ljust(step, b"\0") for chunk in chunks)


def _members(type_: Struct, values: Any, where: str) -> bytes:
    if not isinstance(values, Mapping):
        raise ValueError(f"{where} is {_described(values)}, but the struct {type_} needs a mapping")
    names = dict.fromkeys(member.name for member in type_.members)
    for name in values:
        if name not in names:
            raise ValueError(f"{where}.{name} is not a member of {type_}.{hint(str(name), names, 'members')}")
    data = bytearray()
    for name, member, offset in type_.members:
        if name in values:
            data += bytes(offset - len(data)) + pack(member, values[name], f"{where}.{name}")
        elif not name.startswith(("_", "pad")):
            raise ValueError(f"{where}.{name} is missing; {type_} declares it as {_named(member)}")
    return bytes(data)


def pack(type: Type, value: Any, where: str) -> bytes:
    """The bytes of a value: `type.size` of them, or more where it fills a runtime-sized array.

    A struct takes a mapping, in which members named `_...` or `pad...` may be missing. A vector, matrix or
    array takes a sequence, which is of columns for a matrix, and may be flat where the elements are vectors.
    An array is filled up with zeros. A float that is too large becomes infinite.

    Raises `ValueError` with a message that starts with the path of the field at fault, from `where`.
    """
    match type:
        case Scalar():
            return _scalar(type, value, where)
        case Atomic():
            return _scalar(type.element, value, where)
        case Struct():
            return _members(type, value, where).ljust(type.size, b"\0")
        case Vector() | Matrix() | Array():
            return _elements(type, value, where).ljust(type.size, b"\0")
    raise ValueError(f"{where} is {_named(type)}, which has no layout in memory")
