"""Asks each variant of an op about a problem. It needs no device, only the description of one."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from kconsole._api.op import Op
from kconsole._api.passes import Answer, Pass, Slow, Variant, Wrong
from kconsole._api.problem import Call, Problem
from kconsole._api.tensor import Tensor
from kconsole._base.errors import InputError, Invalid, PluginError
from kconsole._load.kernels.variant import KernelVariant
from kconsole._load.plugins.blame import blame, locate
from kconsole._load.plugins.guard import guarded
from kconsole._load.plugins.variants import variant_name, variant_summary
from kconsole._model.adapter import Adapter
from kconsole._model.plan import EMPTY, Choice
from kconsole._plan.composition import inner_call, inner_tunables, rebound
from kconsole._plan.limits import BadPass, PastLimit
from kconsole._plan.planner import build_plan
from kconsole._plan.shader.templates import TemplateError, note_template

_MAX_DEPTH = 8


@dataclass(frozen=True)
class Selector:
    adapter: Adapter
    find_op: Callable[[str], Op]
    """Gives the ops that variants name in `Problem.select`. Raises `InputError`."""
    depth: int = 0
    """How many variants are waiting in `Problem.select` for this one."""

    def choose(self, op: Op, call: Call[Any], tunables: Mapping[str, Any]) -> tuple[Choice, ...]:
        """What each variant says, in the selector's order."""
        if not any(tensor.size for tensor in call.outputs.values()):
            try:
                return (
                    Choice(EMPTY, "fits", "No output has an element.", build_plan((), call, self.adapter)),
                )
            except PastLimit as error:
                return (Choice(EMPTY, "wrong", str(error)),)
        return tuple(self._ask(op, variant, call, tunables)[0] for variant in op.variants)

    def answer(self, op: Op, variant: Variant, call: Call[Any], tunables: Mapping[str, Any]) -> Answer:
        """What one variant returns, with nothing of its own rendered. Raises whatever the variant raises."""
        scopes = itertools.count(1)
        inner = replace(self, depth=self.depth + 1)
        problem = Problem(
            call.inputs,
            call.outputs,
            call.attrs,
            self.adapter.device,
            tunables,
            _select=lambda *arguments: inner._select(next(scopes), *arguments),
        )
        try:
            with guarded(_subject(op, variant)):
                return variant(problem)
        except PastLimit as error:
            return Wrong(str(error))

    def _ask(
        self, op: Op, variant: Variant, call: Call[Any], tunables: Mapping[str, Any]
    ) -> tuple[Choice, Sequence[Pass]]:
        name, kernel = variant_name(variant), variant if isinstance(variant, KernelVariant) else None
        try:
            answer = self.answer(op, variant, call, tunables)
            if isinstance(answer, Wrong):
                return Choice(name, "wrong", str(answer.reason)), ()
            passes = answer.passes if isinstance(answer, Slow) else answer
            for step in (
                passes if isinstance(passes, Sequence) else ()
            ):  # Also one that cost a worker is watched.
                if isinstance(step, Pass) and isinstance(step.template, str | PathLike):
                    note_template(Path(step.template))
            with guarded(f"a template of {_subject(op, variant)}"):
                plan = build_plan(passes, call, self.adapter)
            if kernel:
                plan = replace(plan, warnings=(*plan.warnings, *kernel.warnings))
            if isinstance(answer, Slow):
                return Choice(name, "slow", str(answer.reason), plan), passes
            return Choice(name, "fits", variant_summary(variant), plan), passes
        except PastLimit as error:
            return Choice(name, "wrong", f"{kernel.path.name}: {error}" if kernel else str(error)), ()
        except TemplateError as error:
            return Choice(name, "error", str(error), cause="compile"), ()
        except BadPass as error:
            where = kernel.path if kernel else locate(variant)
            return Choice(name, "error", f"{where}: {error}", cause="input" if kernel else "plugin"), ()
        except PluginError as error:
            return Choice(name, "error", str(error), cause=error.cause), ()
        except BaseException as error:
            return Choice(name, "error", blame(error, variant), cause="plugin"), ()

    def _select(
        self,
        number: int,
        name: str,
        inputs: Mapping[str, Tensor],
        outputs: Mapping[str, Tensor],
        attrs: Mapping[str, Any],
        tunables: Mapping[str, Any],
    ) -> list[Pass]:
        if not isinstance(name, str):
            raise BadPass(f"`select` takes the name of an op, not a {type(name).__name__}")
        if self.depth > _MAX_DEPTH:
            raise BadPass(f"`select` of {name} is nested more than {_MAX_DEPTH} deep")
        try:
            op = self.find_op(name)
            call, values = inner_call(op, inputs, outputs, attrs), inner_tunables(op, tunables)
        except (InputError, Invalid) as error:
            raise BadPass(f"`select` of {name}: {error}") from None
        if not any(tensor.size for tensor in call.outputs.values()):
            return []
        asked: dict[str, tuple[Choice, Sequence[Pass]]] = {}
        for variant in op.variants:
            choice, _ = asked[variant_name(variant)] = self._ask(op, variant, call, values)
            if choice.verdict in ("fits", "error"):
                break
        choices = [choice for choice, _ in asked.values()]
        if (best := winner(choices)) is None:
            raise PastLimit(f"for {op.name}, {objections(choices)}")
        if best.verdict == "error":
            raise PluginError(best.reason)
        scope = f"{op.name.rpartition('.')[2]}{number}"
        return rebound(asked[best.variant][1], op, call, {**outputs, **inputs}, scope)


def _subject(op: Op, variant: Variant) -> str:
    return f"the variant {variant_name(variant)} of {op.name}"


def objections(choices: Iterable[Choice]) -> str:
    return "no variant is legal: " + "; ".join(f"{choice.variant}: {choice.reason}" for choice in choices)


def winner(choices: Iterable[Choice]) -> Choice | None:
    """The first that does not object, else the first that is only slow.

    A variant that raised does not object, so its error is shown rather than hidden behind a fallback.
    """
    possible = [choice for choice in choices if choice.verdict != "wrong"]
    return next((c for c in possible if c.verdict != "slow"), possible[0] if possible else None)
