"""Elements that come from a `.npy` file or from an array. No pickle is ever loaded."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy_format

from kconsole._api.tensor import FLOATS, Array
from kconsole._base.errors import Invalid
from kconsole._base.text import printable


def open_npy(path: Path, where: str) -> Array:
    """A read-only map of the file, of which only the header has been read. Raises `Invalid`."""
    name = printable(str(path))
    try:
        if path.exists() and not path.is_file():
            raise Invalid(where, f"{name} is not a plain file, and a .npy file is read more than once.")
        with np.errstate(over="raise"):
            array = npy_format.open_memmap(os.fspath(path), mode="r")  # type: ignore[no-untyped-call, unused-ignore]
    except Invalid:
        raise
    except OSError as error:
        raise Invalid(where, f"{name} cannot be read: {error.strerror}.") from None
    except (ValueError, ArithmeticError, SyntaxError, TypeError, RecursionError, TokenError) as error:
        raise Invalid(where, f"{name} {_fault(error)}") from None
    return real_numbers(array, where)


def _fault(error: Exception) -> str:
    if "Python objects" in str(error):
        return "holds pickled objects, which are never loaded. Save an array of numbers."
    if "mmap length" in str(error):
        return "is cut short: it holds fewer elements than its header says."
    return "is not a .npy file of one array, as numpy.save writes it."


def real_numbers(array: Array, where: str) -> Array:
    if array.dtype.kind not in "fiub":
        raise Invalid(where, f"holds {array.dtype.name}, and must hold real numbers or bools.")
    return np.asarray(array)


def nearest_dtype(array: Array, dtypes: Sequence[str]) -> str:
    """The array's own dtype if it is one of `dtypes`, else the first of the same kind, else the first.

    So NumPy's defaults, float64 and int64, become float32 and int32.
    """
    if array.dtype.name in dtypes:
        return array.dtype.name
    kin = (dtype for dtype in dtypes if (dtype in FLOATS) == (array.dtype.kind == "f"))
    return next(kin, dtypes[0])


def require_fit(array: Array, dtype: str, where: str) -> None:
    """Raise `Invalid` unless an integer dtype holds every element as it is. A float dtype rounds them."""
    if dtype in FLOATS or np.can_cast(array.dtype, dtype) or not array.size:
        return
    low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for extreme in (array.min().item(), array.max().item()):
        if not low <= extreme <= high:
            raise Invalid(where, f"holds {extreme}, but {dtype} takes whole numbers from {low} to {high}.")
    if array.dtype.kind == "f":
        for part in np.nditer(array, flags=["external_loop", "buffered"], buffersize=2**16):
            if (fractions := np.extract(part != np.rint(part), part)).size:
                raise Invalid(where, f"holds {fractions[0]}, but {dtype} takes whole numbers.")
