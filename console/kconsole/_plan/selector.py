"""Asks each variant of an op about a problem. It needs no device, only the description of one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from kconsole._api.op import Op
from kconsole._api.passes import Slow, Variant, Wrong
from kconsole._api.problem import Call, Problem
from kconsole._load.plugins.blame import blame, locate
from kconsole._load.plugins.variants import variant_name, variant_summary
from kconsole._model.adapter import Adapter
from kconsole._model.plan import Choice
from kconsole._plan.planner import BadPass, PastLimit, build_plan
from kconsole._plan.shader.templates import TemplateError

EMPTY = "empty"
"""The variant of a call whose outputs have no elements."""


def _ask(variant: Variant, problem: Problem[Any], adapter: Adapter) -> Choice:
    name = variant_name(variant)
    try:
        answer = variant(problem)
        if isinstance(answer, Wrong):
            return Choice(name, "wrong", answer.reason)
        if isinstance(answer, Slow):
            return Choice(name, "slow", answer.reason, build_plan(answer.passes, problem, adapter))
        return Choice(name, "fits", variant_summary(variant), build_plan(answer, problem, adapter))
    except PastLimit as error:
        return Choice(name, "wrong", str(error))
    except TemplateError as error:
        return Choice(name, "error", str(error))
    except BadPass as error:
        return Choice(name, "error", f"{locate(variant)}: {error}")
    except (Exception, SystemExit) as error:
        return Choice(name, "error", blame(error, variant))


def choose(op: Op, call: Call[Any], adapter: Adapter, tunables: Mapping[str, Any]) -> tuple[Choice, ...]:
    """What each variant says, in the selector's order."""
    if not any(tensor.size for tensor in call.outputs.values()):
        try:
            return (Choice(EMPTY, "fits", "No output has an element.", build_plan((), call, adapter)),)
        except PastLimit as error:
            return (Choice(EMPTY, "wrong", str(error)),)
    problem = Problem(call.inputs, call.outputs, call.attrs, adapter.device, tunables)
    return tuple(_ask(variant, problem, adapter) for variant in op.variants)


def winner(choices: Iterable[Choice]) -> Choice | None:
    """The first that does not object, else the first that is only slow.

    A variant that raised does not object, so its error is shown rather than hidden behind a fallback.
    """
    possible = [choice for choice in choices if choice.verdict != "wrong"]
    return next((c for c in possible if c.verdict != "slow"), possible[0] if possible else None)
