"""Reads an input's `structure`, and gives its elements that shape: a ramp, an outlier or an offset."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from kconsole._api.tensor import Array, Tensor
from kconsole._base import fields
from kconsole._base.arrays import cast, widen
from kconsole._base.errors import Invalid
from kconsole._base.fields import Warn

PLACES = ("first", "middle", "last")
RAMPS = ("rising", "falling")


@dataclass(frozen=True)
class Structure:
    kind: str
    amount: float


def read_structure(raw: Any, tensor: Tensor, where: str, host: bool, warn: Warn) -> Structure | None:
    if raw is None:
        return None
    if host or tensor.dtype == "bool":
        raise Invalid(where, f"cannot be given to {'an input that plans the work' if host else 'a bool'}.")
    table = fields.table(raw, where)
    fields.warn_of_unknown(table, ("kind", "amount"), where, warn)
    kind = fields.choice(table.get("kind"), ("offset", *RAMPS, *PLACES), f"{where}.kind", "kinds")
    return Structure(kind, fields.finite(table.get("amount", 0), f"{where}.amount"))


def structured(array: Array, structure: Structure) -> Array:
    """Each line along the longest axis gets the structure. Of equally long axes, that is the last."""
    if not array.size:
        return array
    result = np.array(widen(array), ndmin=1, order="C")
    axis = max(reversed(range(result.ndim)), key=result.shape.__getitem__)
    lines, length, kind = np.moveaxis(result, axis, -1), result.shape[axis], structure.kind
    amount = cast(structure.amount, result.dtype.name)
    if kind == "offset":
        lines += amount
    elif kind in RAMPS:
        ramp = np.sort(lines) + cast(np.linspace(0, structure.amount, length), result.dtype.name)
        lines[...] = ramp if kind == "rising" else ramp[..., ::-1]
    else:
        outlier = (np.fmin if amount < 0 else np.fmax).reduce(result.ravel(), keepdims=True) + amount
        lines[..., _index(kind, length)] = outlier[0]
        # One line along each other axis gets it too, for the kernels that work along that one.
        for other, extent in enumerate(result.shape):
            if other != axis and extent > 1:
                at = [n // 3 for n in result.shape]
                at[other] = _index(kind, extent)
                result[tuple(at)] = outlier[0]
    return cast(result, array.dtype.name).reshape(array.shape)


def _index(place: str, extent: int) -> int:
    return (0, extent // 2, extent - 1)[PLACES.index(place)]
