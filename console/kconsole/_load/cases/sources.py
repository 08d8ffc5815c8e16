"""Reading how a tensor's elements are made: its `data`, or its `dist` and that one's keys."""

from __future__ import annotations

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kconsole._api.tensor import FLOATS, Array, Tensor
from kconsole._base import fields
from kconsole._base.errors import Invalid
from kconsole._base.fields import Warn
from kconsole._load.cases.fixtures import Fixtures, Values, values_as
from kconsole._load.cases.npy import open_npy, require_fit

DATA_KEYS = {
    "values": ("values",),
    "constant": ("value",),
    "cycle": ("values", "nanStart", "nanCount"),
    "linspace": ("start", "end"),
    "fillFloat32": ("sinStep", "cosStep", "scale", "offset"),
    "rotaryCos": ("thetaStart", "thetaStep"),
    "rotarySin": ("thetaStart", "thetaStep"),
    "nan": (),
    "positiveInfinity": (),
    "negativeInfinity": (),
    "npy": ("file",),
}
DIST_KEYS = {
    "normal": ("scale", "offset"),
    "uniform": ("scale", "offset", "min", "max", "signed"),
    "randint": ("min", "max"),
    "linearMod": ("step", "mod", "offset"),
    "uniformBits": (),
    "q4pair": (),
    "constant": ("value",),
    "empty": (),
}
DEFAULT_INTEGER_BOUND = 100
_DEFAULTS = {"scale": 1, "offset": 0, "sinStep": 0.17, "cosStep": 0.31, "thetaStart": 0, "thetaStep": 0.1}
_NOT_FINITE = {"nan": math.nan, "positiveInfinity": math.inf, "negativeInfinity": -math.inf}


@dataclass(frozen=True, eq=False)
class DataSource:
    """A recipe for elements."""

    kind: str
    """`cycle` (which also serves values and constants), `array`, or another kind or `dist` of the format."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    seed: int = 0


def read_data(
    raw: Any, tensor: Tensor, where: str, fixtures: Fixtures, warn: Warn
) -> tuple[DataSource, Mapping[str, Any]]:
    """The source that a `data` table gives, and the table with its `$ref` or its file resolved."""
    data = fields.table(raw, where)
    kind = fields.choice(data.get("kind"), DATA_KEYS, f"{where}.kind", "kinds")
    fields.warn_of_unknown(data, ("kind", *DATA_KEYS[kind]), where, warn)
    match kind:
        case "constant":
            return _constant(data, tensor, where, warn), data
        case "nan" | "positiveInfinity" | "negativeInfinity":
            if tensor.dtype not in FLOATS:
                raise Invalid(f"{where}.kind", f"is {kind!r}, but {tensor.dtype} takes whole numbers.")
            return DataSource("cycle", {"values": np.array([_NOT_FINITE[kind]])}), data
        case "linspace" if tensor.dtype == "int64":
            ends = {key: fields.int64(data.get(key), f"{where}.{key}") for key in DATA_KEYS[kind]}
            return DataSource(kind, ends), data
        case "npy":
            path = npy_path(data, where, fixtures)
            _require_array(open_npy(path, f"{where}.file"), tensor, f"{where}.file")
            return DataSource(kind, {"file": path}), {**data, "file": str(path)}
        case "values" if isinstance(array := data.get("values"), np.ndarray):  # Only a given case has one.
            _require_array(array, tensor, where)
            return DataSource("array", {"values": array}), data
        case "values" | "cycle":
            return _listed(data, tensor, where, fixtures, warn)
    return DataSource(kind, _finite(data, DATA_KEYS[kind], where)), data


def npy_path(data: Mapping[str, Any], where: str, fixtures: Fixtures) -> Path:
    """It is absolute, as the worker that reads it may be in another folder by then."""
    return (fixtures.folder / fields.label(data.get("file"), f"{where}.file", 4096)).absolute()


def _require_array(array: Array, tensor: Tensor, where: str) -> None:
    if array.shape != tensor.shape:
        raise Invalid(where, f"has the shape {list(array.shape)}, not {list(tensor.shape)}.")
    require_fit(array, tensor.dtype, where)


def _listed(
    data: Mapping[str, Any], tensor: Tensor, table: str, fixtures: Fixtures, warn: Warn
) -> tuple[DataSource, Mapping[str, Any]]:
    where = f"{table}.values"
    values = fixtures.resolve(data.get("values"), where, tensor.dtype)
    count = values.array.size
    if data["kind"] == "values" and count != tensor.size:
        raise Invalid(where, f"has {count} values, but shape {list(tensor.shape)} holds {tensor.size}.")
    if tensor.size and not count:
        raise Invalid(where, "is empty, so there is nothing to cycle through.")
    source = _cycle(values, tensor, where, warn)
    if data["kind"] == "cycle" and (nans := _nan_run(data, tensor, table)):
        source = DataSource("cycle", {**source.parameters, "nans": nans})
    return source, {**data, "values": values.written}


def _nan_run(data: Mapping[str, Any], tensor: Tensor, where: str) -> range:
    if data.get("nanStart") is None and data.get("nanCount") is None:
        return range(0)
    start = fields.whole(data.get("nanStart", 0), f"{where}.nanStart", 0)
    count = fields.whole(data.get("nanCount", 1), f"{where}.nanCount", 0)
    if count and tensor.dtype not in FLOATS:
        raise Invalid(f"{where}.nanCount", f"asks for NaN, but {tensor.dtype} takes whole numbers.")
    return range(start, min(start + count, tensor.size))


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
        case "uniform" if raw.get("min") is not None or raw.get("max") is not None:
            return DataSource(dist, _interval(raw, where), seed)
        case "normal" | "uniform":
            return DataSource(dist, _finite(raw, ("scale", "offset"), where), seed)
        case "linearMod":
            mod = fields.whole(raw.get("mod"), f"{where}.mod", 1, 2**32)
            step = fields.whole(raw.get("step", 1), f"{where}.step") % mod
            offset = fields.whole(raw.get("offset", 0), f"{where}.offset") % mod
            return DataSource(dist, {"mod": mod, "step": step, "offset": offset})
        case "q4pair":
            return DataSource("randint", {"min": 0, "max": 256}, seed)
    return DataSource(dist, {}, seed)


def read_seed(raw: Mapping[str, Any], port: str, where: str) -> int:
    """Without a `seed`, the port's name gives one, so that two inputs differ."""
    seed = raw.get("seed")
    return zlib.crc32(port.encode()) if seed is None else fields.whole(seed, f"{where}.seed", 0)


def whole_range(dtype: str, domain: tuple[float, float] | None) -> tuple[int, int]:
    """The least and the most integer of a dtype, within a port's domain."""
    limits = np.iinfo(dtype)
    least, most = (min(max(end, limits.min), limits.max) for end in domain or (limits.min, limits.max))
    return math.ceil(least), math.floor(most)


def default_source(tensor: Tensor, seed: int, domain: tuple[float, float] | None = None) -> DataSource:
    """For an input that neither the case nor the op's `draw` describes."""
    if domain and tensor.dtype in FLOATS:
        least = max(domain[0], min(-1, domain[1] - 2))
        return DataSource("uniform", {"scale": min(domain[1] - least, 2.0), "offset": least}, seed)
    if domain and tensor.dtype != "bool":
        least, most = whole_range(tensor.dtype, domain)
        return DataSource("randint", {"min": least, "max": most + 1}, seed)
    if tensor.dtype in FLOATS:
        return DataSource("uniform", {"scale": 2.0, "offset": -1.0}, seed)
    if tensor.dtype == "int64" or tensor.packed:  # Every bit of a payload counts.
        return DataSource("uniformBits", {}, seed)
    high = 2 if tensor.dtype == "bool" else DEFAULT_INTEGER_BOUND
    return DataSource("randint", {"min": -high if tensor.dtype.startswith("int") else 0, "max": high}, seed)


def _finite(raw: Mapping[str, Any], keys: tuple[str, ...], where: str) -> dict[str, float]:
    return {key: fields.finite(raw.get(key, _DEFAULTS.get(key)), f"{where}.{key}") for key in keys}


def _interval(raw: Mapping[str, Any], where: str) -> dict[str, float]:
    """A float `uniform`'s `min` and `max`, as its scale and offset."""
    for key in ("scale", "offset"):
        if key in raw:
            raise Invalid(f"{where}.{key}", "cannot stand beside min or max. Keep one pair.")
    low = fields.finite(raw.get("min", 0), f"{where}.min")
    high = fields.finite(raw.get("max", 1), f"{where}.max")
    if not 0 <= high - low < math.inf:
        raise fields.unexpected(f"{where}.max", f"at least min, {low:g}, and a finite way from it", high)
    return {"scale": high - low, "offset": low}


def _bounds(raw: Mapping[str, Any], tensor: Tensor, where: str) -> dict[str, int]:
    if tensor.dtype == "int64":
        low = fields.int64(raw.get("min", 0), f"{where}.min")
        return {"min": low, "max": fields.int64(raw.get("max"), f"{where}.max", low + 1, 2**63)}
    low = fields.whole(raw.get("min", 0), f"{where}.min", -(2**53), 2**53)
    return {"min": low, "max": fields.whole(raw.get("max"), f"{where}.max", low + 1, 2**53)}


def _constant(raw: Mapping[str, Any], tensor: Tensor, where: str, warn: Warn) -> DataSource:
    where = f"{where}.value"
    read = fields.int64 if tensor.dtype == "int64" else fields.number
    values = values_as(None, np.array([read(raw.get("value"), where)]), tensor.dtype)
    return _cycle(values, tensor, where, warn)


def _cycle(values: Values, tensor: Tensor, where: str, warn: Warn) -> DataSource:
    """Only the values that the tensor has room for count."""
    if values.first_fraction is not None and values.first_fraction < tensor.size:
        fraction = values.array[values.first_fraction]
        raise Invalid(where, f"holds {fraction}, but {tensor.dtype} takes whole numbers.")
    if values.first_wrapped is not None and values.first_wrapped < tensor.size:
        warn(where, f"leaves the range of {tensor.dtype}, and wraps around.")
    return DataSource("cycle", {"values": values.array})
