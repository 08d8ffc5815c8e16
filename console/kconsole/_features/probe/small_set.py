"""Picks the few cases of the probe that a sanitised run takes."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from kconsole._api.op import Op
from kconsole._load.kernels.variant import KernelVariant
from kconsole._model.case import Case
from kconsole._model.options import RunOptions
from kconsole._model.plan import EMPTY, Choice
from kconsole._plan.planning import plan_case
from kconsole._plan.selector import Selector

_CHEAP = 1 << 16
"""Up to so many elements a case takes the simulator little longer than the smallest does."""
_VECTOR = 4


def small_set(op: Op, selector: Selector, cases: Sequence[Case]) -> list[Case]:
    """A greedy cover of the traits that the cheap cases have, and of each variant that only others reach.

    Where the op has kernel files, the run is about those, and the set is picked for them alone.
    """
    op = replace(op, variants=[v for v in op.variants if isinstance(v, KernelVariant)] or op.variants)
    ordered = sorted(cases, key=_elements)
    traits = {
        case: {trait for choice in _choices(op, selector, case) for trait in _traits(case, choice)}
        for case in ordered
    }
    cheap = [case for case in ordered if _elements(case) <= _CHEAP]
    wanted = set[Hashable]().union(*(traits[case] for case in cheap))
    chosen = set()
    while wanted:
        best = max(reversed(cheap), key=lambda case: len(traits[case] & wanted))
        chosen.add(best)
        wanted -= traits[best]
    variants = {trait for case in ordered for trait in traits[case] if isinstance(trait, str)}
    variants = variants.difference(*(traits[case] for case in chosen))
    for case in ordered:
        if not variants.isdisjoint(traits[case]):
            chosen.add(case)
            variants = variants.difference(traits[case])
    return [case for case in cases if case in chosen] or ordered[:1]


def _elements(case: Case) -> int:
    return sum(tensor.size for tensor in case.tensors)


def _choices(op: Op, selector: Selector, case: Case) -> Iterator[Choice]:
    planned = plan_case(selector, op, case, RunOptions(variant="all"))
    return (choice for choice in planned.choices if choice.variant != EMPTY and choice.verdict != "wrong")


def _traits(case: Case, choice: Choice) -> Iterator[Hashable]:
    """The variant's name, each line of its templates, and each kind of run that tends to show faults."""
    variant = choice.variant
    yield variant
    if choice.plan is None:
        return
    half = any(tensor.dtype == "float16" for tensor in case.tensors)
    yield variant, "float16", half
    yield "special values", case.name.endswith("specials")
    for step in choice.plan.steps:
        yield from filter(None, step.origins)
        several = isinstance(step.grid, str) or math.prod(step.grid) > 1
        yield variant, step.label, "several workgroups", several
        for tensor in (tensor for tensor in case.tensors if tensor.shape and tensor.values is None):
            ragged = tensor.size % _VECTOR != 0 and tensor.shape[-1] > _VECTOR
            long = tensor.shape[-1] > math.prod(step.workgroup_size)
            yield from (
                (variant, tensor.name, name) for name, has in (("ragged", ragged), ("long", long)) if has
            )
