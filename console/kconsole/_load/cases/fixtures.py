"""Lists of values, and what else the cases of one file share: its `fixtureArrays` and its folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kconsole._api.tensor import FLOATS, INTEGERS, Array
from kconsole._base import fields
from kconsole._base.errors import Invalid
from kconsole._base.text import show

REF_PREFIX = "#/fixtureArrays/"
MAX_SEARCHED = 5000
"""A search for the nearest name reads them all, so a file gets hints only until so many have been read."""


@dataclass(frozen=True, eq=False)
class Values:
    """A list as one dtype sees it."""

    written: Any
    array: Array
    """In float64, or in int64 for that dtype."""
    first_fraction: int | None = None
    """The index of the first value that an integer dtype cannot take."""
    first_wrapped: int | None = None
    """The index of the first value outside an integer dtype's range."""


def values_as(written: Any, array: Array, dtype: str) -> Values:
    if dtype in (*FLOATS, "int64"):
        return Values(written, array)
    fraction = _first(~np.isfinite(array) | (array != np.rint(array)))
    if dtype not in INTEGERS:
        return Values(written, array, fraction)
    limits = np.iinfo(dtype)
    return Values(written, array, fraction, _first((array < limits.min) | (array > limits.max)))


class Fixtures:
    """Each array is converted and checked once for a dtype, however many cases use it."""

    def __init__(self, raw: Mapping[str, Any], folder: Path = Path()) -> None:
        self.folder = folder
        """The paths of `.npy` files start here."""
        self._raw = raw
        self._values: dict[tuple[str, str], Values | Invalid] = {}
        self._searched = 0

    def resolve(self, values: Any, where: str, dtype: str) -> Values:
        """What stands under `values`, after following any `$ref`."""
        if not isinstance(values, Mapping):
            return _read(values, where, dtype)
        pointer = values.get("$ref")
        if not isinstance(pointer, str) or not pointer.startswith(REF_PREFIX):
            raise fields.unexpected(where, f'a list, or {{"$ref": "{REF_PREFIX}NAME"}}', values)
        name = pointer.removeprefix(REF_PREFIX).replace("~1", "/").replace("~0", "~")
        if name not in self._raw:
            if self._searched >= MAX_SEARCHED:
                raise Invalid(f"{where}.$ref", f"{show(name)} is unknown.")
            self._searched += len(self._raw)
            fields.choice(name, self._raw, f"{where}.$ref", "fixtureArrays")
        if (name, dtype) not in self._values:
            try:
                self._values[name, dtype] = _read(self._raw[name], fields.child("fixtureArrays", name), dtype)
            except Invalid as fault:
                self._values[name, dtype] = fault
        if isinstance(found := self._values[name, dtype], Invalid):
            raise Invalid(found.field, found.message)
        return found


def _first(marks: Array) -> int | None:
    return int(marks.argmax()) if marks.any() else None


def _read(raw: Any, where: str, dtype: str) -> Values:
    return values_as(raw, (_int64s if dtype == "int64" else _numbers)(raw, where), dtype)


def _int64s(raw: Any, where: str) -> Array:
    values = fields.items(raw, where)
    return np.array([fields.int64(value, f"{where}[{i}]") for i, value in enumerate(values)], np.int64)


def _numbers(raw: Any, where: str) -> Array:
    values = fields.items(raw, where)
    if set(map(type, values)) <= {float, bool}:
        return np.array(values, np.float64)
    try:
        return np.array([fields.number(value, where) for value in values], np.float64)
    except Invalid:
        for index, value in enumerate(values):
            if isinstance(value, list):
                raise Invalid(where, "must be one flat list, in row-major order.") from None
            fields.number(value, f"{where}[{index}]")
        raise
