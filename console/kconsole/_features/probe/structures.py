"""Inputs with structure: outliers, ramps, large offsets, and integers over their whole range.

Each is as strong as the op's domain allows. The reference decides that, where a port declares none.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from kconsole._api.op import Op, Port
from kconsole._api.tensor import FLOATS, Array
from kconsole._base.arrays import cast, widen
from kconsole._base.errors import KconsoleError
from kconsole._features.probe.drafts import Draft
from kconsole._load.cases.calls import run_reference
from kconsole._load.cases.data import make_inputs, ports_drawn_by
from kconsole._load.cases.ports import leader
from kconsole._load.cases.sources import whole_range
from kconsole._load.cases.structures import PLACES, RAMPS

Recipe: TypeAlias = Mapping[str, Any]
"""The keys of an input in a case file that say how its elements are made."""

AMOUNTS = (1e5, 2e4, 300.0, 10.0, 0.5)
"""The first is past every float16, and leaves a float32 a few digits for the drawn value."""
NEIGHBOURS = 64
"""At an end of their range, integers take this many values, which a float32 cannot tell apart."""
RANGE = "range"
OFFSETS = ("high", "low")


class Structures:
    """Of one draft. It has none where the op fails on its own inputs, which the other cases report."""

    def __init__(self, op: Op, draft: Draft) -> None:
        self._op, self._draft = op, draft
        self.ports: list[Port] = []
        """Those that can take a structure."""
        try:
            case = draft.case(op)
            self._drawn = make_inputs(case, op)
            self._undefined = self._count_undefined(draft, ())
            own = ports_drawn_by(op, case)
        except KconsoleError:
            return
        for port in (port for port in op.inputs if port.name in draft.call.inputs and not port.host):
            tensor = draft.call.inputs[port.name]
            # An op that draws a port of integers alone knows their range: they may be indices or counts.
            counts = port.name in own and not port.domain and not {*leader(op, port).dtypes} & {*FLOATS}
            if tensor.size and tensor.dtype != "bool" and not counts:
                self.ports.append(port)

    @property
    def integers(self) -> list[Port]:
        return [port for port in self.ports if self._draft.call[port.name].dtype not in FLOATS]

    def of(self, port: Port, labels: Sequence[str] | None = None) -> Iterator[tuple[str, Draft]]:
        """By name, each structure of one port, or those with the given labels."""
        dtype = self._draft.call.inputs[port.name].dtype
        ladders = _for_floats() if dtype in FLOATS else _for_integers(*whole_range(dtype, port.domain))
        for label, recipes in ladders.items():
            if labels is None or label in labels:
                drafts = (replace(self._draft, recipes={port.name: recipe}) for recipe in recipes)
                if draft := next((draft for draft in drafts if self._allows(draft, [port])), None):
                    yield f"{port.name}-{label}", draft

    def whole_ranges(self) -> Iterator[tuple[str, Draft]]:
        """All integer ports over their whole range together, or else each that can be, alone."""
        call, ports = self._draft.call, self.integers
        recipes = {p.name: _between(*whole_range(call[p.name].dtype, p.domain)) for p in ports}
        if ports and self._allows(together := replace(self._draft, recipes=recipes), ports):
            yield RANGE, together
            return
        for port in ports if len(ports) > 1 else ():
            if self._allows(alone := replace(self._draft, recipes={port.name: recipes[port.name]}), [port]):
                yield f"{port.name}-{RANGE}", alone

    def _allows(self, draft: Draft, ports: Sequence[Port]) -> bool:
        try:
            return self._count_undefined(draft, ports) <= self._undefined
        except KconsoleError:
            return False

    def _count_undefined(self, draft: Draft, ports: Sequence[Port]) -> float:
        """How many elements are infinite, NaN or past their dtype. Infinite where a port is to blame."""
        case = draft.case(self._op)
        inputs = make_inputs(case, self._op) if ports else self._drawn
        if any(_outside(inputs[p.name], p) > _outside(self._drawn[p.name], p) for p in ports):
            return np.inf
        tensors = [port.tensor for port in case.outputs.values() if port.tensor.size]
        wide = {name: widen(array) for name, array in inputs.items()}
        results = run_reference(self._op, case, wide, [tensor.name for tensor in tensors])
        return sum(_unrepresentable(results[tensor.name], tensor.dtype) for tensor in tensors)


def _outside(array: Array, port: Port) -> int:
    least, most = port.domain or (-np.inf, np.inf)
    wide = widen(array)
    return int(np.count_nonzero(~(np.isfinite(wide) & (least <= wide) & (wide <= most))))


def _unrepresentable(result: Array, dtype: str) -> int:
    """Integer arithmetic wraps, but a float past an integer's range has no defined conversion."""
    if dtype in FLOATS:
        return int(np.count_nonzero(~np.isfinite(cast(result, dtype))))
    if dtype == "bool" or result.dtype.kind != "f":
        return 0
    return int(np.count_nonzero(~((np.iinfo(dtype).min <= result) & (result <= np.iinfo(dtype).max))))


def _structure(kind: str, amount: float) -> dict[str, Any]:
    return {"structure": {"kind": kind, "amount": amount}}


def _between(least: int, most: int) -> dict[str, Any]:
    exact = int if max(-least, most) < 2**53 else str
    return {"dist": "randint", "min": exact(least), "max": exact(most + 1)}


def _for_floats() -> dict[str, list[Recipe]]:
    """By label, the recipes to try, strongest first."""
    ladders: dict[str, list[Recipe]] = {k: [_structure(k, amount) for amount in (*AMOUNTS, 0)] for k in RAMPS}
    for sign, offset, extreme in zip((1, -1), OFFSETS, ("max", "min"), strict=True):
        for label, kind in ((offset, "offset"), *((f"{extreme}-{place}", place) for place in PLACES)):
            ladders[label] = [_structure(kind, sign * amount) for amount in AMOUNTS]
    return ladders


def _for_integers(least: int, most: int) -> dict[str, list[Recipe]]:
    """The outliers lie beyond the middle half of the range, which the other elements take."""
    quarter = (most - least) // 4
    amount = 1 << quarter.bit_length() >> 1  # A power of two, which a float holds exactly.
    ladders: dict[str, list[Recipe]] = {k: [_between(least, most) | _structure(k, 0)] for k in RAMPS}
    ends = (_between(max(most + 1 - NEIGHBOURS, least), most), _between(least, min(least + NEIGHBOURS, most)))
    for sign, offset, extreme, end in zip((1, -1), OFFSETS, ("max", "min"), ends, strict=True):
        ladders[offset] = [end]
        for place in PLACES if amount else ():
            middle = _between(least + quarter, most - quarter)
            ladders[f"{extreme}-{place}"] = [middle | _structure(place, sign * amount)]
    return ladders
