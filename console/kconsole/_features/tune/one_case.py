"""Tunes one case on one engine: what is searched, and whether the winner counts."""

from __future__ import annotations

import dataclasses
from collections.abc import Generator, Iterator

from kconsole._base.errors import OutOfMemory, Stopped
from kconsole._base.text import duration
from kconsole._features.tune.budget import Budget
from kconsole._features.tune.case_search import Abandoned, CaseSearch, PairedTiming
from kconsole._features.tune.events import Tuned, TuneEvent
from kconsole._features.tune.space import Frontier, axes_of
from kconsole._load.tunables import values_of
from kconsole._load.tunings import Tuning, source_hash
from kconsole._model.case import Case
from kconsole._model.events import Planned
from kconsole._model.manifest import OpInfo
from kconsole._model.options import RunOptions
from kconsole._run.engine import Engine


@dataclasses.dataclass(frozen=True)
class TuneCase:
    """The work of a task. It reads and writes no file, as it may run on another machine."""

    case: Case
    options: RunOptions
    kernel: str | None
    """The kernel file's variant that is tuned by itself, if any."""
    old: Tuning | None
    seconds_left: float
    share: float

    def __call__(self, engine: Engine) -> Iterator[TuneEvent]:
        search = CaseSearch(engine, self.case, self.options, Budget.from_now(self.seconds_left, self.share))
        try:
            yield from _tune_case(search, self.kernel, self.old)
        except OutOfMemory as error:
            yield Tuned(self.case.id, "skipped", f"Timing two candidates in turns {error}.")
        except Abandoned:
            raise Stopped from None


def _share_of(op: OpInfo, kernel: str | None) -> OpInfo:
    """The op with only the tunables of a kernel file, or with only those of none."""
    owners = {tunable: name for name, each in op.kernels.items() for tunable in each.tunables}
    return dataclasses.replace(op, tunables=tuple(t for t in op.tunables if owners.get(t.name) == kernel))


def _tune_case(search: CaseSearch, kernel: str | None, old: Tuning | None) -> Iterator[TuneEvent]:
    engine, case, options = search.engine, search.case, search.options
    # The default is what a run gets without flags, so only the project's overrides count for it.
    lasting = tuple(layer for layer in options.overrides if layer.source == "kconsole.toml")
    asked = engine.plan(case, options)
    op = engine.op(case.op)
    default = engine.plan(case, RunOptions(variant=kernel, overrides=lasting, timeout=options.timeout))
    rivals = (c.variant for c in asked.choices if c.variant == kernel or c.variant not in op.kernels)
    variants = [name for name in rivals if options.variant in (None, "all", name)]
    if why := _why_not(case, default) or (None if variants else asked.skip):
        yield Tuned(case.id, "skipped", why)
        return

    op = _share_of(op, kernel)
    axes, notices = axes_of(op, dataclasses.replace(case, space={}) if kernel else case, asked.tunables)
    yield from notices
    first, _ = search.evaluate(default.chosen[0], values_of(default.tunables))
    if first and first.result and first.result.status == "skip":
        yield Tuned(case.id, "skipped", first.reason)
        return
    yield search.ranking()
    if old and (tuned := old.settings(op)) is not None:
        tunables = values_of(default.tunables) | tuned
        if old.holds_for(search.ask(old.variant, tunables)):
            search.evaluate(old.variant, tunables)
            yield search.ranking()
    frontier = Frontier(variants, axes, values_of(asked.tunables))
    yield from search.search_best_first(frontier)
    decided = yield from _decide(search, frontier.exhausted, op, kernel)
    yield dataclasses.replace(decided, candidates=search.ranking().candidates, complete=frontier.exhausted)


def _why_not(case: Case, default: Planned) -> str | None:
    if not default.chosen:
        return default.skip
    if case.is_probe:
        return "probe cases are not timed"
    plan = next(choice.plan for choice in default.choices if choice.variant == default.chosen[0])
    return "it runs no kernel" if plan and not plan.steps else None


def _decide(
    search: CaseSearch, complete: bool, op: OpInfo, kernel: str | None
) -> Generator[TuneEvent, None, Tuned]:
    id, default = search.case.id, search.candidates[search.default]
    if default.time_us is None:
        if default.result and default.result.cause == "timeout" and search.budget.left <= 0:
            return Tuned(id, "out of time", "The budget was spent before the default had run.")
        return Tuned(
            id, "failed", f"The default, {default.label}, does not pass, and a tuning would hide that."
        )
    if not complete and len(search.candidates) == 1 and search.budget.left < search.budget.share / 2:
        return Tuned(id, "out of time", "The budget was spent before any other candidate had run.")

    yield from search.halve()
    confirmed = yield from search.confirm()
    if confirmed is None or not confirmed[1].faster:
        message = f"The default, {default.label}, stays: "
        if confirmed is None:
            message += "nothing tried is faster."
        else:
            message += f"{_against(search.candidates[confirmed[0]].label, confirmed[1])}, is no clear win."
        return Tuned(id, "default", message)

    winner, pair = search.candidates[confirmed[0]], confirmed[1]
    tuning = Tuning(
        variant=winner.variant,
        tunables={tunable.name: winner.tunables[tunable.name] for tunable in op.tunables},
        source=source_hash(search.plans[confirmed[0]]),
        time_us=round(pair.candidate.median_us, 3),
        default_us=round(pair.default.median_us, 3),
        of_kernel=kernel is not None,
    )
    return Tuned(id, "faster", _against(winner.label, pair) + ".", speedup=pair.speedup, tuning=tuning)


def _against(label: str, pair: PairedTiming) -> str:
    times = f"{duration(pair.candidate.median_us)} against {duration(pair.default.median_us)}"
    return f"{label}, at {pair.speedup:.2f} times the default's speed ({times}, noise {pair.noise:.1%})"
