"""Adds up the results of a model's cases: each one's time, for each node that it stands for."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kconsole._model.case import Case
from kconsole._model.onnx_model import ModelSummary
from kconsole._model.results import Result


@dataclass(frozen=True)
class Part:
    """A case, or all those of an op."""

    name: str
    results: tuple[Result, ...]

    @property
    def count(self) -> int:
        return sum(result.count for result in self.results)

    @property
    def total_us(self) -> float:
        return sum(map(total_us, self.results))

    @property
    def saving_us(self) -> float:
        """What it would save if each call reached its ceiling."""
        return sum(total_us(result) * max(1 - (result.of_ceiling or 1), 0) for result in self.results)

    @property
    def of_ceiling(self) -> float | None:
        """Weighted by time. A call that beats its ceiling counts as at it, and makes up for no other."""
        known = [(total_us(r), min(r.of_ceiling, 1)) for r in self.results if r.of_ceiling]
        return sum(time * share for time, share in known) / sum(time for time, _ in known) if known else None


@dataclass(frozen=True)
class Effect:
    """What a variant of the user's own does to the sum, in the place of the selector's choices."""

    variant: str
    nodes: int
    """Those on which it passed and was timed."""
    wrong: int
    """Those on which it failed."""
    total_us: float
    best_us: float
    """The sum where it is used only on the cases that it wins."""


@dataclass(frozen=True)
class Profile:
    models: tuple[ModelSummary, ...]
    cases: tuple[Part, ...]
    """Those that passed, by their time. So are `ops`."""
    ops: tuple[Part, ...]
    failed: int
    """The nodes whose cases failed or erred."""
    effects: tuple[Effect, ...]

    @property
    def whole(self) -> Part:
        return Part("", tuple(part.results[0] for part in self.cases))


def total_us(result: Result) -> float:
    return (result.time_us or 0) * result.count


def summed(results: Iterable[Result]) -> dict[str, Result]:
    """For each of a model's cases, the result that the sum counts.

    That is the selector's choice, or the fastest that passed where every variant ran.
    """
    counted = (result for result in results if result.nodes and result.against is None)
    best_last = sorted(counted, key=lambda result: (result.status == "pass", -(result.time_us or 0)))
    return {result.id: result for result in best_last}


def profile_of(cases: Iterable[Case], results: Sequence[Result]) -> Profile | None:
    """None where no case stands for a node."""
    cases = [case for case in cases if case.nodes]
    if not cases:
        return None
    chosen = summed(results)
    passed = {id: result for id, result in chosen.items() if result.status == "pass"}
    ops: dict[str, list[Result]] = {}
    for result in passed.values():
        ops.setdefault(result.op, []).append(result)
    rivals: dict[str, list[Result]] = {}
    for result in results:
        if result.against and result.variant and result.id in passed:
            rivals.setdefault(result.variant, []).append(result)
    return Profile(
        models=tuple(dict.fromkeys(case.model for case in cases if case.model)),
        cases=_ranked(Part(id, (result,)) for id, result in passed.items()),
        ops=_ranked(Part(op, tuple(members)) for op, members in ops.items()),
        failed=sum(result.count for result in chosen.values() if result.status in ("fail", "error")),
        effects=tuple(_effect(variant, members, passed) for variant, members in rivals.items()),
    )


def _ranked(parts: Iterable[Part]) -> tuple[Part, ...]:
    return tuple(sorted(parts, key=lambda part: (-part.total_us, -part.count)))


def _effect(variant: str, results: Sequence[Result], chosen: dict[str, Result]) -> Effect:
    timed = [result for result in results if result.status == "pass" and result.time_us]
    changes = [total_us(result) - total_us(chosen[result.id]) for result in timed]
    total = sum(map(total_us, chosen.values()))
    return Effect(
        variant,
        nodes=sum(result.count for result in timed),
        wrong=sum(result.count for result in results if result.status in ("fail", "error")),
        total_us=total + sum(changes),
        best_us=total + sum(min(change, 0) for change in changes),
    )
