"""Dtypes, and tensors as a planner sees them: a name, a dtype and a shape."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

Shape: TypeAlias = tuple[int, ...]
Array: TypeAlias = "NDArray[Any]"
Arrays: TypeAlias = Mapping[str, Array]

FLOATS = ("float32", "float16")
INTEGERS = ("int32", "uint32", "int16", "int8", "uint8")
DTYPES = (*FLOATS, *INTEGERS, "bool")


def itemsize(dtype: str) -> int:
    """Bytes an element takes on the device: all but float16 take a word."""
    return 2 if dtype == "float16" else 4


def ceil_div(a: int, b: int) -> int:
    """`a / b`, rounded up."""
    return -(-a // b)


@dataclass(frozen=True)
class Tensor:
    """A port of a call, or scratch memory: any tensor that a pass binds under a name that no port has."""

    name: str
    dtype: str
    shape: Shape
    values: tuple[Any, ...] | None = None
    """The elements, flat, for a port declared with `host=True`."""

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that the elements take on the device."""
        return self.size * itemsize(self.dtype)
