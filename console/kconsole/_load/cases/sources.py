"""Reading how a tensor's elements are made: its `data`, or its `dist` and that one's keys."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kconsole._api.tensor import FLOATS, INTEGERS, Array, Tensor
from kconsole._base import fields
from kconsole._base.errors import Invalid
from kconsole._base.fields import Warn

DATA_KEYS = {
    "values": ("values",),
    "constant": ("value",),
    "cycle": ("values",),
    "linspace": ("start", "end"),
    "fillFloat32": ("sinStep", "cosStep", "scale", "offset"),
}
DIST_KEYS = {
    "normal": ("scale", "offset"),
    "uniform": ("scale", "offset", "signed"),
    "randint": ("min", "max"),
    "linearMod": ("step", "mod"),
    "uniformBits": (),
    "q4pair": (),
    "constant": ("value",),
    "empty": (),
}
REF_PREFIX = "#/fixtureArrays/"
DEFAULT_INTEGER_BOUND = 100
_DEFAULTS = {"scale": 1.0, "offset": 0.0}


@dataclass(frozen=True, eq=False)
class DataSource:
    """A recipe for elements."""

    kind: str
    """`cycle` (which also serves values and constants), or a formula or distribution of the format."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0


class Fixtures:
    """A file's `fixtureArrays`. Each is converted once, however many cases use it."""

    def __init__(self, raw: Mapping[str, Any]) -> None:
        self._raw = raw
        self._arrays: dict[tuple[str, bool], Array] = {}

    def resolve(self, values: Any, where: str, int64: bool) -> tuple[Any, Array]:
        """What stands under `values`, as written and as float64 or int64, after following any `$ref`."""
        convert = _int64s if int64 else _numbers
        if not isinstance(values, Mapping):
            return values, convert(values, where)
        pointer = values.get("$ref")
        if not isinstance(pointer, str) or not pointer.startswith(REF_PREFIX):
            raise fields.unexpected(where, f'a list, or {{"$ref": "{REF_PREFIX}NAME"}}', values)
        name = pointer.removeprefix(REF_PREFIX).replace("~1", "/").replace("~0", "~")
        fields.choice(name, self._raw, f"{where}.$ref", "fixtureArrays")
        if (name, int64) not in self._arrays:
            self._arrays[name, int64] = convert(self._raw[name], fields.child("fixtureArrays", name))
        return self._raw[name], self._arrays[name, int64]


def read_data(
    raw: Any, tensor: Tensor, where: str, fixtures: Fixtures, warn: Warn
) -> tuple[DataSource, Mapping[str, Any]]:
    """The source that a `data` table gives, and the table with its `$ref` resolved."""
    data = fields.table(raw, where)
    kind = fields.choice(data.get("kind"), DATA_KEYS, f"{where}.kind", "kinds")
    fields.warn_of_unknown(data, ("kind", *DATA_KEYS[kind]), where, warn)
    if kind == "constant":
        return _constant(data, tensor, where, warn), data
    if kind == "linspace" and tensor.dtype == "int64":
        return DataSource(
            kind, {key: fields.int64(data.get(key), f"{where}.{key}") for key in DATA_KEYS[kind]}
        ), data
    if kind in ("linspace", "fillFloat32"):
        return DataSource(kind, _finite(data, DATA_KEYS[kind], where)), data
    where = f"{where}.values"
    written, values = fixtures.resolve(data.get("values"), where, tensor.dtype == "int64")
    if kind == "values" and values.size != tensor.size:
        raise Invalid(where, f"has {values.size} values, but shape {list(tensor.shape)} holds {tensor.size}.")
    if tensor.size and not values.size:
        raise Invalid(where, "is empty, so there is nothing to cycle through.")
    return _cycle(values[: tensor.size], tensor, where, warn), {**data, "values": written}


def dist_keys(dist: str, dtype: str) -> tuple[str, ...]:
    """The keys of a tensor that a distribution reads."""
    return ("min", "max", "signed") if dist == "uniform" and dtype not in FLOATS else DIST_KEYS[dist]


def read_dist(dist: str, raw: Mapping[str, Any], tensor: Tensor, where: str, warn: Warn) -> DataSource:
    seed = read_seed(raw, tensor.name, where)
    match dist:
        case "constant":
            return _constant(raw, tensor, where, warn)
        case "empty" if tensor.size:
            raise Invalid(f"{where}.dist", f"is 'empty', but this input holds {tensor.size} elements.")
        case "empty":
            return DataSource("cycle", {"values": np.empty(0)})
        case "uniform" if tensor.dtype == "bool":
            return DataSource("randint", {"min": 0, "max": 2}, seed)
        case "uniform" if tensor.dtype not in FLOATS:
            return DataSource("randint", _bounds({"max": DEFAULT_INTEGER_BOUND, **raw}, tensor, where), seed)
        case "randint":
            return DataSource(dist, _bounds(raw, tensor, where), seed)
        case "normal" | "uniform":
            return DataSource(dist, _finite(raw, ("scale", "offset"), where), seed)
        case "linearMod":
            mod = fields.whole(raw.get("mod"), f"{where}.mod", 1, 2**32)
            return DataSource(
                dist, {"mod": mod, "step": fields.whole(raw.get("step", 1), f"{where}.step") % mod}
            )
        case "q4pair":
            return DataSource("randint", {"min": 0, "max": 256}, seed)
    return DataSource(dist, {}, seed)


def read_seed(raw: Mapping[str, Any], port: str, where: str) -> int:
    """Without a `seed`, the port's name gives one, so that two inputs differ."""
    seed = raw.get("seed")
    return zlib.crc32(port.encode()) if seed is None else fields.whole(seed, f"{where}.seed", 0)


def default_source(tensor: Tensor, seed: int) -> DataSource:
    """For an input that neither the case nor the op describes."""
    if tensor.dtype in FLOATS:
        return DataSource("uniform", {"scale": 2.0, "offset": -1.0}, seed)
    if tensor.dtype == "int64" or tensor.packed:  # Every bit of a payload counts.
        return DataSource("uniformBits", {}, seed)
    high = 2 if tensor.dtype == "bool" else DEFAULT_INTEGER_BOUND
    return DataSource("randint", {"min": -high if tensor.dtype.startswith("int") else 0, "max": high}, seed)


def _finite(raw: Mapping[str, Any], keys: tuple[str, ...], where: str) -> dict[str, float]:
    return {key: fields.finite(raw.get(key, _DEFAULTS.get(key)), f"{where}.{key}") for key in keys}


def _bounds(raw: Mapping[str, Any], tensor: Tensor, where: str) -> dict[str, int]:
    if tensor.dtype == "int64":
        low = fields.int64(raw.get("min", 0), f"{where}.min")
        return {"min": low, "max": fields.int64(raw.get("max"), f"{where}.max", low + 1, 2**63)}
    low = fields.whole(raw.get("min", 0), f"{where}.min", -(2**53), 2**53)
    return {"min": low, "max": fields.whole(raw.get("max"), f"{where}.max", low + 1, 2**53)}


def _constant(raw: Mapping[str, Any], tensor: Tensor, where: str, warn: Warn) -> DataSource:
    where = f"{where}.value"
    read = fields.int64 if tensor.dtype == "int64" else fields.number
    return _cycle(np.array([read(raw.get("value"), where)]), tensor, where, warn)


def _cycle(values: Array, tensor: Tensor, where: str, warn: Warn) -> DataSource:
    if tensor.dtype not in (*FLOATS, "int64") and values.size:
        broken = ~np.isfinite(values) | (values != np.rint(values))
        if broken.any():
            raise Invalid(where, f"holds {values[broken][0]}, but {tensor.dtype} takes whole numbers.")
        if tensor.dtype in INTEGERS:
            limits = np.iinfo(tensor.dtype)
            if values.min() < limits.min or values.max() > limits.max:
                warn(where, f"leaves the range of {tensor.dtype}, and wraps around.")
    return DataSource("cycle", {"values": values})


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
