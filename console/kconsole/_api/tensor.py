"""Dtypes, and tensors as a variant sees them: a name, a dtype and a shape."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Shape: TypeAlias = tuple[int, ...]
Array: TypeAlias = "NDArray[Any]"
Arrays: TypeAlias = Mapping[str, Array]

FLOATS = ("float32", "float16")
INTEGERS = ("int32", "uint32", "int16", "int8", "uint8")
DTYPES = (*FLOATS, *INTEGERS, "bool")
"""These are the dtypes that a shader can compute in. A port that also carries `int64` names it."""
STORED_DTYPES = (*DTYPES, "int64")
BYTE_DTYPES = ("int8", "uint8", "bool")
SCALAR_DTYPES = {"f32": "float32", "f16": "float16", "i32": "int32", "u32": "uint32"}
"""This has the dtype of each of WGSL's numeric types."""


def itemsize(dtype: str) -> int:
    """Return the bytes that an element takes on the device, unless it is packed."""
    return {"float16": 2, "int64": 8}.get(dtype, 4)


def ceil_div(a: int, b: int) -> int:
    """Return `a / b`, rounded up."""
    return -(-a // b)


@dataclass(frozen=True)
class Tensor:
    """A tensor is a port of a call, a table, or scratch memory, which has a name that no port has."""

    name: str
    dtype: str
    shape: Shape
    values: tuple[Any, ...] | None = None
    """For a port declared with `host=True`, these are the elements, flat."""
    _: KW_ONLY
    packed: bool = False
    """If true, int8, uint8 and bool elements lie four to a word, the first in the lowest byte."""
    shares: str | None = None
    """For a view, or an output that is written in place, this names the tensor whose buffer it lies in."""
    data: bytes | None = field(default=None, repr=False)
    """For a table, these are its elements as the device holds them."""

    @property
    def size(self) -> int:
        """This is the number of elements."""
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        """This is the number of bytes that one element takes on the device."""
        return 1 if self.packed and self.dtype in BYTE_DTYPES else itemsize(self.dtype)

    @property
    def nbytes(self) -> int:
        """This is the number of bytes that the elements take on the device."""
        return self.size * self.itemsize

    def view(self, dtype: str | None = None, shape: Shape | None = None, *, packed: bool = False) -> Tensor:
        """Return the same memory in another dtype or shape, such as packed weights as uint32 words.

        Without `shape`, a view in another dtype is flat and covers all the bytes. It has a byte in each word,
        unless it is `packed`.
        """
        view = replace(self, shares=buffer_of(self))
        if dtype not in (None, self.dtype) or packed:
            view = replace(view, dtype=dtype or self.dtype, values=None, packed=packed)
            view = replace(view, shape=(ceil_div(self.nbytes, view.itemsize),))
        return view if shape is None else replace(view, shape=shape)


def buffer_of(tensor: Tensor) -> str:
    """Return the name of the buffer that holds the tensor."""
    return tensor.shares or tensor.name


def stored_dtype(tensor: Tensor) -> str:
    """Return the NumPy dtype of an element as the device holds it."""
    kind = "float" if tensor.dtype in FLOATS else "int" if tensor.dtype.startswith("int") else "uint"
    return f"{kind}{8 * tensor.itemsize}"


def table(array: ArrayLike, dtype: str | None = None, *, packed: bool = False) -> Tensor:
    """Return a constant tensor that passes can read. It is uploaded once, outside the timing.

    The elements are rounded to `dtype`, which is by default the array's own.
    Raises `ValueError` where the device has no such dtype.
    """
    import hashlib

    import numpy as np

    from kconsole._base.arrays import cast

    values = np.asarray(array)
    dtype = dtype or values.dtype.name
    if dtype not in STORED_DTYPES or values.dtype.kind not in "fiub":
        raise ValueError(f"table: `dtype` is {dtype}, and must be one of {', '.join(STORED_DTYPES)}")
    tensor = Tensor("", dtype, values.shape, packed=packed)
    data = cast(values, dtype).astype(stored_dtype(tensor)).tobytes()
    digest = hashlib.sha256(repr(tensor).encode() + data).hexdigest()[:12]
    return replace(tensor, name=f"table-{digest}", data=data)


def round_to(array: ArrayLike, dtype: str) -> Array:
    """Return the array rounded or wrapped to `dtype`, and widened again to float64 or int64.

    A reference calls this wherever the op's definition rounds an intermediate value.
    """
    from kconsole._base.arrays import cast, widen

    return widen(cast(array, dtype))
