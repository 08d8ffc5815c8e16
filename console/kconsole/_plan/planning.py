"""Decides what will run for a case: its tunables, and which of its variants."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kconsole._api.op import Op
from kconsole._api.problem import Device
from kconsole._load.cases.calls import call_of
from kconsole._load.kernels.variant import KernelVariant
from kconsole._load.plugins.variants import variant_name
from kconsole._load.tunables import resolve, values_of
from kconsole._load.tunings import Tuning
from kconsole._model.case import Case
from kconsole._model.events import Planned
from kconsole._model.options import RunOptions
from kconsole._model.plan import EMPTY, Choice
from kconsole._plan.selector import Selector, objections, winner


def _unmet(case: Case, device: Device) -> str | None:
    if missing := [name for name in case.features if name not in device.features]:
        return f"requires {' and '.join(missing)}, which the device lacks"
    for name, minimum in case.limits.items():
        if device.limits.get(name, 0) < minimum:
            return f"requires {name} of {minimum:,}; the device has {device.limits.get(name, 0):,}"
    return None


def choose_one(
    selector: Selector, op: Op, case: Case, variant: str, tunables: Mapping[str, Any]
) -> Choice | None:
    """What one variant says of a case. None where the op has no such variant."""
    alone = replace(op, variants=[v for v in op.variants if variant_name(v) == variant])
    return next(iter(selector.choose(alone, call_of(case, op), tunables)), None)


def _is_current(tuning: Tuning, selector: Selector, op: Op, case: Case) -> bool:
    if (tuned := tuning.settings(op)) is None:
        return False
    tunables = values_of(resolve(op, case, ())) | tuned
    return tuning.holds_for(choose_one(selector, op, case, tuning.variant, tunables))


def _pick(
    choices: tuple[Choice, ...], forced: str | None, tuned: str | None, beside: Collection[str]
) -> tuple[list[Choice], str]:
    """What runs, and why nothing does if that is so. The selector's choice leads those `beside` it."""
    possible = [choice for choice in choices if choice.verdict != "wrong"]
    empty = any(choice.variant == EMPTY for choice in choices)
    if empty and forced not in (None, "all", EMPTY):
        return [], f"its outputs have no elements, so {forced} has nothing to run"
    if forced == "all" or empty:
        return possible, objections(choices)
    if forced:
        why = next(
            (f"{forced} would be wrong here: {c.reason}" for c in choices if c.variant == forced), None
        )
        return [c for c in possible if c.variant == forced], why or f"the op has no variant {forced}"
    best = (
        next((c for c in possible if c.variant == tuned), None)
        or winner(c for c in choices if c.variant not in beside)
        or winner(choices)
    )
    others = [c for c in possible if c.variant in beside and c is not best]
    return [best, *others] if best else [], objections(choices)


def plan_case(
    selector: Selector,
    op: Op,
    case: Case,
    options: RunOptions,
    tunings: Sequence[Tuning] = (),
    *,
    every: bool = True,
    own: Collection[str] = (),
) -> Planned:
    """Without `every`, a variant that the options force is the only one that is asked.

    `tunings` are the op's and those of kernel files. `own` names the variants of plugins given by path.
    """
    kernels = [variant.name for variant in op.variants if isinstance(variant, KernelVariant)]
    forced = options.variant or ("all" if case.is_probe and not kernels else None)
    tunings = [tuning for tuning in tunings if not tuning.of_kernel or tuning.variant in kernels]
    current = [tuning for tuning in tunings if _is_current(tuning, selector, op, case)]
    # A tuning's tunables were measured for its own kernel alone.
    used = [tuning for tuning in current if forced in (None, tuning.variant)]
    settings = resolve(op, case, options.overrides, {k: v for t in used for k, v in t.tunables.items()})
    if skip := case.skip or _unmet(case, selector.adapter.device):
        return Planned(case.id, settings, (), (), skip)
    if every or forced in (None, "all"):
        choices = selector.choose(op, call_of(case, op), values_of(settings))
    else:
        choices = tuple(filter(None, [choose_one(selector, op, case, str(forced), values_of(settings))]))
    beside = (*kernels, *(own if options.own_variants else ()))
    chosen, why = _pick(choices, forced, next((t.variant for t in used if not t.of_kernel), None), beside)
    if kernels and not (forced or case.nodes) and not any(choice.variant in beside for choice in chosen):
        # The selector's choice would have nothing to be set against, and is no part of a model's sum.
        chosen, why = [], "; ".join(c.reason for c in choices if c.variant in (*kernels, EMPTY))
    if chosen and forced in (None, "all") and not case.is_probe:
        chosen += [choice for choice in choices if choice.variant in kernels and choice.verdict == "wrong"]
    names = tuple(choice.variant for choice in chosen)
    return Planned(
        case.id,
        settings,
        choices,
        names,
        skip=None if chosen else why,
        tuned=tuple(tuning.variant for tuning in used),
        stale=len(current) < len(tunings),
        beside=() if forced else names[1:],
    )
