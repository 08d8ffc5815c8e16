"""Inputs with the special values of an op's domain in them."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kconsole._api.op import Op, Port
from kconsole._api.tensor import FLOATS, Array
from kconsole._features.probe.drafts import Draft
from kconsole._load.cases.data import make_inputs


def held(port: Port, dtype: str) -> Array:
    """Those of a port's specials that the dtype holds: none that it would wrap, overflow or round to 0."""
    specials = [v for v in port.specials if not port.domain or port.domain[0] <= v <= port.domain[1]]
    if dtype not in FLOATS:
        low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return np.unique(np.array([v for v in specials if low <= v <= high and v == int(v)], dtype))
    values = np.array(specials, np.float64)
    with np.errstate(over="ignore"):
        rounded = values.astype(dtype)
    kept: Array = rounded[(np.isfinite(rounded) == np.isfinite(values)) & ((rounded == 0) == (values == 0))]
    return kept


def with_specials(op: Op, draft: Draft, singly: bool) -> Iterator[tuple[str, Draft]]:
    """By label: all specials together; and, if `singly`, alone each that would swamp the rest."""
    inputs = draft.call.inputs
    ports = [port for port in op.inputs if port.name in inputs and not port.host and inputs[port.name].size]
    specials = {p.name: values for p in ports if (values := held(p, inputs[p.name].dtype)).size}
    if not specials:
        return
    drawn = make_inputs(draft.case(op), op)
    drawn = {port.name: drawn[port.name] for port in ports}
    yield "specials", replace(draft, values=drawn | _crossed(drawn, specials))
    random = np.random.Generator(np.random.PCG64(0))
    for name, values in specials.items() if singly else ():
        for value in values[~np.isfinite(values) | (values == 0)]:
            array = drawn[name].copy()
            array.put([int(random.integers(array.size)), -1] if array.size > 8 else [-1], value)
            yield f"{name}={value.item()}", replace(draft, values=drawn | {name: array})


def _crossed(drawn: dict[str, Array], specials: dict[str, Array]) -> dict[str, Array]:
    """Element by element, each special meets each special and an ordinary value of the other inputs."""
    crossed, stride = {}, 1
    for name, values in specials.items():
        array = drawn[name].copy()
        if stride * values.size > array.size:
            stride = 1
        picks = np.arange(array.size) // stride % (values.size + 1)
        special = (picks < values.size) & (
            np.arange(array.size) < max(array.size // 2, combinations(specials))
        )
        array.reshape(-1)[special] = values[picks[special]]
        crossed[name] = array
        stride *= values.size + 1
    return crossed


def combinations(specials: dict[str, Array]) -> int:
    return math.prod(values.size + 1 for values in specials.values())
