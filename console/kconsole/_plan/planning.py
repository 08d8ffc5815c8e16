"""Decides what will run for a case: its tunables, and which of its variants."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kconsole._api.op import Op
from kconsole._api.problem import Device
from kconsole._base.errors import InputError
from kconsole._load.cases.calls import call_of
from kconsole._load.tunables import parse_value, resolve
from kconsole._load.tunings import Tuning, source_hash
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._model.events import Planned, Setting
from kconsole._model.options import RunOptions
from kconsole._model.plan import Choice
from kconsole._plan.selector import EMPTY, choose, winner


def values(settings: Mapping[str, Setting]) -> dict[str, Any]:
    return {name: setting.value for name, setting in settings.items()}


def _unmet(case: Case, device: Device) -> str | None:
    if missing := [name for name in case.features if name not in device.features]:
        return f"requires {' and '.join(missing)}, which the device lacks"
    for name, minimum in case.limits.items():
        if device.limits.get(name, 0) < minimum:
            return f"requires {name} of {minimum:,}; the device has {device.limits.get(name, 0):,}"
    return None


def is_current(tuning: Tuning, op: Op, case: Case, adapter: Adapter) -> bool:
    """Whether the tuning's variant and tunables still give the kernel that was measured."""
    known = {tunable.name: tunable for tunable in op.tunables}
    try:
        tuned = {name: parse_value(known[name], value) for name, value in tuning.tunables.items()}
    except (KeyError, InputError):
        return False
    choices = choose(op, call_of(case, op), adapter, {**values(resolve(op, case, ())), **tuned})
    return any(
        c.variant == tuning.variant and c.plan and source_hash(c.plan) == tuning.source for c in choices
    )


def _pick(choices: tuple[Choice, ...], forced: str | None, tuned: str | None) -> tuple[list[Choice], str]:
    """What runs, and why nothing does if that is so."""
    possible = [choice for choice in choices if choice.verdict != "wrong"]
    objections = "no variant is legal: " + "; ".join(f"{c.variant}: {c.reason}" for c in choices)
    if forced == "all" or choices[0].variant == EMPTY:
        return possible, objections
    if forced:
        why = next(
            (f"{forced} would be wrong here: {c.reason}" for c in choices if c.variant == forced), None
        )
        return [c for c in possible if c.variant == forced], why or f"the op has no variant {forced}"
    best = next((c for c in possible if c.variant == tuned), None) or winner(choices)
    return [best] if best else [], objections


def plan_case(op: Op, case: Case, adapter: Adapter, options: RunOptions, tuning: Tuning | None) -> Planned:
    forced = options.variant or ("all" if case.is_probe else None)
    if tuning and forced not in (None, tuning.variant):
        tuning = None  # Its tunables were measured for its own variant alone.
    settings = resolve(op, case, options.overrides, tuning.tunables if tuning else {})
    if skip := case.skip or _unmet(case, adapter.device):
        return Planned(case.id, settings, (), (), skip)
    choices = choose(op, call_of(case, op), adapter, values(settings))
    chosen, why = _pick(choices, forced, tuning.variant if tuning else None)
    names = tuple(choice.variant for choice in chosen)
    return Planned(case.id, settings, choices, names, None if chosen else why, tuned=tuning is not None)
