"""Finds the variants that use subgroup matrices, and holds an op that uses each of their built-ins."""

from dataclasses import replace
from pathlib import Path

import kconsole as kc
from kconsole._api.problem import SUBGROUP_MATRIX
from kconsole._load.cases.calls import call_of
from kconsole._load.plugins.variants import variant_name
from kconsole._plan.planning import choose_one

PLUGIN = Path(__file__).with_name("plugin.py")


def _shaders(selector, op, variant, case, tunables):
    """What tells a variant's shaders apart, without rendering them."""
    answer = selector.answer(op, variant, call_of(case, op), tunables)
    if isinstance(answer, kc.Wrong):
        return []
    return [
        (p.template, repr(p.constants)) for p in (answer.passes if isinstance(answer, kc.Slow) else answer)
    ]


def matrix_uses(selector, op, cases):
    """Each case and variant that is legal and has subgroup matrices, with the lines of its templates."""
    device = selector.adapter.device
    lesser = replace(device, features=device.features - {SUBGROUP_MATRIX}, subgroup_matrices=())
    without = replace(selector, adapter=replace(selector.adapter, device=lesser))
    uses = []
    for case in (
        case for case in cases if not case.skip and any(p.tensor.size for p in case.outputs.values())
    ):
        tunables = {tunable.name: tunable.default for tunable in op.tunables} | dict(case.tunables)
        for variant in op.variants:
            if _shaders(selector, op, variant, case, tunables) != _shaders(
                without, op, variant, case, tunables
            ):
                choice = choose_one(selector, op, case, variant_name(variant), tunables)
                assert choice.verdict != "error", (case.id, choice.reason)
                if choice.plan and choice.variant == variant_name(variant):
                    lines = {
                        line for step in choice.plan.steps if step.subgroup_matrices for line in step.origins
                    }
                    uses += [(case, choice.variant, lines)] * bool(lines)
    return uses


def smallest_of_each(uses):
    """The smallest cases that reach each line of each variant."""
    seen = set()
    for case, variant, lines in sorted(uses, key=lambda use: sum(tensor.size for tensor in use[0].tensors)):
        if new := {(variant, line) for line in lines} - seen:
            seen |= new
            yield case, variant
