"""Declares Constant, Shape and Size. The host knows their results, so the kernel copies a table."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import kconsole as kc
from kconsole_ops._shared.copy.ops import copying_op, payload
from kconsole_ops._shared.copy.strided import flat_copy

DTYPES = (*kc.DTYPES, "int64")
NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


def _element(value: Any, dtype: str, field: str) -> int | float:
    if dtype in kc.FLOATS:
        if isinstance(value, str) and value in NOT_FINITE:
            return NOT_FINITE[value]
        if isinstance(value, float) or (isinstance(value, int) and value.bit_length() < 1024):
            return float(value)
        raise kc.Invalid(field, 'must be a number, "NaN", "Infinity" or "-Infinity"')
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    decimal = isinstance(value, str) and len(value) <= 20 and value.removeprefix("-").isdecimal()
    whole = decimal or isinstance(value, int) or (isinstance(value, float) and value.is_integer())
    if not whole or not least <= int(value) <= most:
        raise kc.Invalid(field, f"must be a whole number from {least} to {most}")
    return int(value)


def _tensor(table: Mapping[str, Any], field: str) -> kc.Array:
    if table.keys() != {"dtype", "shape", "values"}:
        raise kc.Invalid(field, "must have the keys dtype, shape and values, and no other")
    dtype, shape, values = table["dtype"], table["shape"], table["values"]
    if dtype not in DTYPES:
        raise kc.Invalid(f"{field}.dtype", f"must be one of {', '.join(DTYPES)}")
    if not isinstance(shape, list) or len(shape) > 32:
        raise kc.Invalid(f"{field}.shape", "must be a list of at most 32 extents")
    extents = [int(_element(n, "uint32", f"{field}.shape[{i}]")) for i, n in enumerate(shape)]
    if math.prod(filter(None, extents)) >= 2**32:
        raise kc.Invalid(f"{field}.shape", f"the extents multiply past {2**32 - 1}")
    if not isinstance(values, list) or len(values) != math.prod(extents):
        raise kc.Invalid(f"{field}.values", f"must be a flat list of {math.prod(extents)}, to fill {extents}")
    elements = [_element(value, dtype, f"{field}.values[{i}]") for i, value in enumerate(values)]
    return np.array(elements, dtype).reshape(extents)


@dataclass(frozen=True)
class Constant:
    value: Mapping[str, Any] | None = None
    value_float: float | None = None
    value_floats: tuple[float, ...] | None = None
    value_int: int | str | None = None
    value_ints: tuple[int | str, ...] | None = None

    @cached_property
    def array(self) -> kc.Array:
        """This is the one value that is given. Reading it raises `Invalid` where that is no tensor."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        if len(given) != 1:
            raise kc.Invalid(
                "attrs", "must give one of value, value_float, value_floats, value_int, value_ints"
            )
        ((name, value),) = given.items()
        if name != "value":
            shape, values = ([len(value)], list(value)) if isinstance(value, tuple) else ([], [value])
            value = {"dtype": "float32" if "float" in name else "int64", "shape": shape, "values": values}
        with np.errstate(over="ignore"):
            return _tensor(value, f"attrs.{name}")


@dataclass(frozen=True)
class Shape:
    start: int = 0
    end: int | None = None


def _constant_examples(size: int) -> Iterator[kc.Example]:
    count = min(size, 4099)  # A case spells each element out.
    yield kc.Example({}, {"value_floats": [0.1 * i - 3 for i in range(count)]})
    for dtype in DTYPES[1:]:
        values = [(i * 37 + 1) % (2 if dtype == "bool" else 127) for i in range(count)]
        yield kc.Example({}, {"value": {"dtype": dtype, "shape": [1, count], "values": values}})


def _op(
    name: str, output: kc.Port, result: Callable[[Mapping[str, Any], Any], kc.Array], **keys: Any
) -> kc.Op:
    """`result` reads only shapes, so its inputs can be tensors or arrays."""
    port = output.name
    return copying_op(
        name,
        lambda problem: [flat_copy(problem[port], kc.table(result(problem.inputs, problem.attrs)))],
        ("vectors",),
        outputs=[output],
        shapes=lambda inputs, attrs: {port: result(inputs, attrs).shape},
        reference=lambda inputs, attrs: {port: result(inputs, attrs)},
        bytes=lambda call: 2 * call[port].nbytes,
        **keys,
    )


OPS = (
    _op(
        "Constant",
        kc.Port("output", DTYPES),
        lambda inputs, attrs: attrs.array,
        inputs=[],
        attrs=Constant,
        dtypes=lambda inputs, attrs: {"output": attrs.array.dtype.name},
        examples=_constant_examples,
    ),
    _op(
        "Shape",
        kc.Port("shape", ("uint32",)),
        lambda inputs, attrs: np.array(inputs["data"].shape[attrs.start : attrs.end], np.uint32),
        inputs=[payload("data")],
        attrs=Shape,
        examples=lambda size: [
            kc.Example({"data": (2, size, 1, 3, 1)}, {"start": start}) for start in (0, -4)
        ],
    ),
    _op(
        "Size",
        kc.Port("size", ("uint32",)),
        lambda inputs, attrs: np.array(inputs["data"].size, np.uint32),
        inputs=[payload("data")],
        examples=lambda size: [kc.Example({"data": (3, size)})],
    ),
)
