"""Expanding a case that has a `sweep` into one ordinary case for each of its points.

A point gives a value to each variable. An axis lists the values of one variable, and the points of several
axes are their product.
"""

from __future__ import annotations

import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from kconsole._base import fields
from kconsole._base.errors import Invalid
from kconsole._base.text import hint, show
from kconsole._load.cases.slots import Slots, each_slot, fill, find_slots

MAX_CASES = 10_000
MAX_BYTES = 16 * 2**20
MAX_VARIABLES = 64
MAX_DOLLARS = 1000
MAX_EXPONENT = 63

Combination: TypeAlias = Mapping[str, Any]


@dataclass
class SweepQuota:
    """What the sweeps of one file may still expand to."""

    cases: int = MAX_CASES
    bytes: int = MAX_BYTES


@dataclass(frozen=True)
class _Sweep:
    count: int
    points: Iterable[Combination]
    """An iterator for axes, so that no point is made before the limits are checked."""
    bytes: Mapping[str, int]
    """For each variable, the size of its values in all the points together."""


def expand(raw: Mapping[str, Any], budget: SweepQuota) -> list[tuple[Combination, dict[str, Any]]]:
    """Each point of the case's sweep with its case, whose `vars` hold the point. Raises `Invalid`."""
    if "name" not in fields.table(raw, ""):
        raise fields.missing(raw, "name", "")
    fields.text(raw["name"], "name")
    sweep, defaults = _read_sweep(raw["sweep"], budget), _variables(raw.get("vars"), "vars")
    body = {key: value for key, value in raw.items() if key not in ("sweep", "vars")}
    text = _json({**body, "vars": {}})
    if text.count("$") > MAX_DOLLARS:
        raise Invalid("sweep", f"its case has more $ signs than the limit of {MAX_DOLLARS:,}.")
    size = sweep.count * len(text)
    _check_bytes(size, budget)
    slots = find_slots(body, "")
    uses = _count_uses(slots, body, sweep, defaults)
    size += sum(total * (1 + uses[name]) for name, total in sweep.bytes.items())
    size += sum(sweep.count * _size(name, [value]) * (1 + uses[name]) for name, value in defaults.items())
    _check_bytes(size, budget)
    budget.cases -= sweep.count
    budget.bytes -= size

    cases: dict[str, tuple[Combination, dict[str, Any]]] = {}
    for index, point in enumerate(sweep.points):
        values = {**defaults, **point}
        if absent := [name for name in uses if name not in values]:
            raise Invalid(f"sweep[{index}].{absent[0]}", "is missing. Give it here, or a default in vars.")
        case = {**fill(body, slots, values), "vars": values}
        if (name := case["name"]) in cases:
            remedy = _naming_remedy(cases[name][0], point)
            raise Invalid("name", f"two points of the sweep are both named {show(name)}. {remedy}")
        cases[name] = point, case
    return list(cases.values())


def _read_sweep(raw: Any, budget: SweepQuota) -> _Sweep:
    if not isinstance(raw, Mapping | list):
        raise fields.unexpected("sweep", "a table of axes or a list of points", raw)
    sizes = Counter[str]()
    points: Iterable[Combination]
    if isinstance(raw, list):
        count = len(raw)
        _check_cases(count, budget)
        points = [_variables(point, f"sweep[{index}]") for index, point in enumerate(raw)]
        for point in points:
            sizes.update({name: _size(name, [value]) for name, value in point.items()})
    else:
        axes = {name: read_axis(axis, f"sweep.{name}") for name, axis in _variables(raw, "sweep").items()}
        count = math.prod(map(len, axes.values()))
        _check_cases(count, budget)
        points = (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))
        for name, axis in axes.items():
            sizes[name] = _size(name, axis) * count // len(axis)
    if not sizes:
        raise Invalid("sweep", "is empty. Give it an axis or a point, or leave it out.")
    if len(sizes) > MAX_VARIABLES:
        raise Invalid("sweep", f"has {len(sizes)} variables, past the limit of {MAX_VARIABLES}.")
    return _Sweep(count, points, sizes)


def _check_cases(count: int, budget: SweepQuota) -> None:
    if count > budget.cases:
        limit = f"the limit of {MAX_CASES:,} cases for the sweeps of a file"
        earlier = f" Earlier sweeps have {MAX_CASES - budget.cases:,}." * (budget.cases < MAX_CASES)
        raise Invalid("sweep", f"has {count:,} points, which passes {limit}.{earlier}")


def _check_bytes(size: int, budget: SweepQuota) -> None:
    if size > budget.bytes:
        limit = f"the limit of {MAX_BYTES >> 20} MiB for the sweeps of a file"
        earlier = f" Earlier sweeps take {MAX_BYTES - budget.bytes:,} bytes." * (budget.bytes < MAX_BYTES)
        raise Invalid("sweep", f"expands past {limit}.{earlier}")


def _variables(raw: Any, field: str) -> dict[str, Any]:
    table = {name: value for name, value in fields.table(raw, field).items() if name != "$comment"}
    if len(table) > MAX_VARIABLES:
        raise Invalid(field, f"has {len(table)} variables, past the limit of {MAX_VARIABLES}.")
    for name in table:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name):
            rule = "up to 64 letters, digits and underscores, with no digit first"
            raise Invalid(fields.child(field, name), f"cannot name a variable, which takes {rule}.")
    return table


def read_axis(raw: Any, field: str) -> Sequence[Any]:
    """The values of a list, or of a range of powers of two. Raises `Invalid`."""
    if isinstance(raw, str) and (ends := re.fullmatch(r"2\^([0-9]{1,9}) *\.\. *2\^([0-9]{1,9})", raw)):
        first, last = map(int, ends.groups())
        if not first <= last <= MAX_EXPONENT:
            raise fields.unexpected(field, f"a range that rises, to at most 2^{MAX_EXPONENT}", raw)
        return [2**exponent for exponent in range(first, last + 1)]
    if not isinstance(raw, list):
        raise fields.unexpected(field, 'a list of values, or powers of two as in "2^10..2^24"', raw)
    if not raw:
        raise Invalid(field, "is empty, so the sweep has no points.")
    return raw


def _size(variable: str, values: Sequence[Any]) -> int:
    """The length of the values as JSON, each with the variable as its key."""
    return len(_json(values)) + len(values) * len(f'"{variable}": ')


def _json(value: Any) -> str:
    try:
        return json.dumps(value, default=str)
    except ValueError:
        raise Invalid("sweep", "cannot be expanded, as the case holds a huge number.") from None


def _count_uses(slots: Slots, body: Mapping[str, Any], sweep: _Sweep, defaults: Combination) -> Counter[str]:
    """How often the case substitutes each variable. Raises `Invalid` at an unknown or an unused one."""
    known, uses = {**sweep.bytes, **defaults}, Counter[str]()
    for slot in each_slot(slots):
        for name in slot.variables:
            if name not in known:
                start = max((other for other in known if name.startswith(other)), key=len, default="")
                remedy = f" Write ${{{start}}} where text follows." if start else ""
                remedy = remedy or hint(name, known, "variables")
                raise Invalid(slot.field, f"the variable {show(name)} is unknown.{remedy}")
        uses.update(slot.variables)
    in_metrics = re.findall(r"args(?:\.|\[\W+)(\w+)", _json(body.get("bench")))
    for name in sweep.bytes:
        if name not in uses and name not in in_metrics:
            raise Invalid("sweep", f"the variable {show(name)} is not used. Write ${name} where it belongs.")
    return uses


def _naming_remedy(first: Combination, second: Combination) -> str:
    differing = [name for name in {**first, **second} if first.get(name) != second.get(name)]
    return f"They differ in {', '.join(differing)}." if differing else "They are the same point."
