"""Tunes cases within one budget, and saves the winners."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Generator, Iterator, Sequence

from kconsole._base.errors import InputError, KconsoleError, Notice, OutOfMemory, PluginError, WorkerLost
from kconsole._base.text import duration
from kconsole._features.model.profile import summed, total_us
from kconsole._features.tune.budget import SECONDS_A_CASE, Budget
from kconsole._features.tune.case_search import CaseSearch, PairedTiming, Stopped
from kconsole._features.tune.events import Tuned, TuneEvent, TuneOutcome
from kconsole._features.tune.space import Frontier, axes_of
from kconsole._load.tunables import values_of
from kconsole._load.tunings import Tuning, Tunings, key_of, record, source_hash
from kconsole._model.case import Case
from kconsole._model.events import Planned, RunEnded, RunStarted
from kconsole._model.manifest import OpInfo
from kconsole._model.options import RunOptions, Sampling
from kconsole._run.engine import Engine

_GLANCE = Sampling(seconds=0.05, min_samples=3, in_detail=False)
"""Enough to rank the cases of a model."""


def tune(
    engine: Engine, cases: Sequence[Case], options: RunOptions, budget_s: float | None = None
) -> Iterator[TuneEvent]:
    """One `Tuned` for each case, then `RunEnded`. Each winner goes to `options.tuning` at once.

    `options.variant` and the overrides narrow the search. `engine.stop()` ends it. Where an op has kernel
    files, each is tuned by itself in its place, with a `Tuned` of its own. The cases of a model are timed
    first, and take their turns and their budgets by their shares of the sum.
    """
    stops = engine.stops
    said: set[Notice] = set()
    try:
        _saved(options)  # A file that cannot take the winners is refused before any time is spent.
        if engine.adapter().simulated:
            raise InputError("the simulator times nothing, so it cannot tune.", "Choose another --adapter.")
        yield RunStarted(engine.adapter(), len(cases))
        subjects = {op: _subjects(engine, op, options) for op in {case.op for case in cases}}
        totals: dict[str, float] = {}
        if len(cases) > 1 and all(case.nodes for case in cases):
            yield Notice("info", f"timing the model's {len(cases):,} cases, to share the budget among them.")
            totals = _totals(engine, cases, options)
            cases = sorted(cases, key=lambda case: -totals[case.id])
        searches = [(case, each) for case in cases for each in subjects[case.op]]
        weights = [totals.get(case.id, 1.0) for case, _ in searches]
        tuned = dict(totals)
        run_ends = time.monotonic() + (SECONDS_A_CASE * len(searches) if budget_s is None else budget_s)
        for index, (case, each) in enumerate(searches):
            if engine.stops != stops:
                break
            search = CaseSearch(engine, case, each, Budget.for_next(run_ends, weights[index:]), stops)
            for event in _tune_or_report(search):
                if isinstance(event, Tuned) and event.speedup and totals and each.variant == options.variant:
                    tuned[case.id] = totals[case.id] / event.speedup
                if not isinstance(event, Notice):
                    yield event
                elif event not in said:
                    said.add(event)
                    yield event
        if before := sum(totals.values()):
            after = sum(tuned.values())
            change = f"{duration(before)} to {duration(after)} ({after / before - 1:+z.1%})"
            yield Notice("info", f"the winners take the sum of the model's kernels from {change}.")
    except Stopped:
        pass
    except KconsoleError as error:
        if engine.stops == stops:
            yield error.notice
    yield RunEnded(stopped=engine.stops != stops)


def _totals(engine: Engine, cases: Sequence[Case], options: RunOptions) -> dict[str, float]:
    """The microseconds of all the nodes of each case, as it runs untuned."""
    plain = RunOptions(sampling=_GLANCE, cache=options.cache, timeout=options.timeout)
    chosen = summed(engine.results(cases, plain))
    return {case.id: total_us(chosen[case.id]) if case.id in chosen else 0.0 for case in cases}


def _subjects(engine: Engine, op: str, options: RunOptions) -> list[RunOptions]:
    """The options of each search of a case. `all` asks for the op's own variants as well as its kernels."""
    if options.variant not in (None, "all") or not engine.has_kernels:
        return [options]
    kernels = [dataclasses.replace(options, variant=name) for name in engine.op(op).kernels]
    return kernels if kernels and not options.variant else [options, *kernels]


def _share_of(op: OpInfo, kernel: str | None) -> OpInfo:
    """The op with only the tunables of a kernel file, or with only those of none."""
    owners = {tunable: name for name, each in op.kernels.items() for tunable in each.tunables}
    return dataclasses.replace(op, tunables=tuple(t for t in op.tunables if owners.get(t.name) == kernel))


def _saved(options: RunOptions) -> Tunings:
    return Tunings.load(options.tuning) if options.tuning else Tunings({})


def _tune_or_report(search: CaseSearch) -> Iterator[TuneEvent]:
    """A fault of the case's plugin costs that case alone."""
    try:
        yield from _tune_case(search)
    except OutOfMemory as error:
        yield Tuned(search.case.id, "skipped", f"Timing two candidates in turns {error}.")
    except (PluginError, WorkerLost) as error:
        yield Notice("plugin", f"{search.case.id} cannot be tuned. {error}")


def _tune_case(search: CaseSearch) -> Iterator[TuneEvent]:
    engine, case, options = search.engine, search.case, search.options
    if search.budget.left <= 0:
        yield Tuned(case.id, "out of time", "The budget was spent before its turn.")
        return
    # The default is what a run gets without flags, so only the project's overrides count for it.
    lasting = tuple(layer for layer in options.overrides if layer.source == "kconsole.toml")
    asked = engine.plan(case, dataclasses.replace(options, tuning=None))
    op, adapter = engine.op(case.op), engine.adapter()
    kernel = options.variant if options.variant in op.kernels else None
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
    if (old := _saved(options).lookup(adapter, case, kernel)) and (tuned := old.settings(op)) is not None:
        tunables = values_of(default.tunables) | tuned
        if old.holds_for(search.ask(old.variant, tunables)):
            search.evaluate(old.variant, tunables)
            yield search.ranking()
    frontier = Frontier(variants, axes, values_of(asked.tunables))
    yield from search.search_best_first(frontier)
    outcome, message, speedup = yield from _decide(search, frontier.exhausted, op, kernel)
    yield Tuned(case.id, outcome, message, search.ranking().candidates, frontier.exhausted, speedup)


def _why_not(case: Case, default: Planned) -> str | None:
    if not default.chosen:
        return default.skip
    if case.is_probe:
        return "probe cases are not timed"
    plan = next(choice.plan for choice in default.choices if choice.variant == default.chosen[0])
    return "it runs no kernel" if plan and not plan.steps else None


def _decide(
    search: CaseSearch, complete: bool, op: OpInfo, kernel: str | None
) -> Generator[TuneEvent, None, tuple[TuneOutcome, str, float | None]]:
    default = search.candidates[search.default]
    if default.time_us is None:
        if default.result and default.result.cause == "timeout" and search.budget.left <= 0:
            return "out of time", "The budget was spent before the default had run.", None
        return "failed", f"The default, {default.label}, does not pass, and a tuning would hide that.", None
    if not complete and len(search.candidates) == 1 and search.budget.left < search.budget.share / 2:
        return "out of time", "The budget was spent before any other candidate had run.", None

    yield from search.halve()
    confirmed = yield from search.confirm()
    path = search.options.tuning
    key = key_of(search.engine.adapter(), search.case, kernel)
    if confirmed is None or not confirmed[1].faster:
        message = f"The default, {default.label}, stays: "
        if confirmed is None:
            message += "nothing tried is faster."
        else:
            message += f"{_against(search.candidates[confirmed[0]].label, confirmed[1])}, is no clear win."
        if path and record(path, key, None):
            message += " Its earlier tuning was removed."
        return "default", message, None

    winner, pair = search.candidates[confirmed[0]], confirmed[1]
    message = _against(winner.label, pair) + "."
    if path is None:
        return "faster", f"{message} Not saved, as there is no tuning file.", pair.speedup
    tuning = Tuning(
        variant=winner.variant,
        tunables={tunable.name: winner.tunables[tunable.name] for tunable in op.tunables},
        source=source_hash(search.plans[confirmed[0]]),
        time_us=round(pair.candidate.median_us, 3),
        default_us=round(pair.default.median_us, 3),
        of_kernel=kernel is not None,
    )
    record(path, key, tuning)
    return "saved", message, pair.speedup


def _against(label: str, pair: PairedTiming) -> str:
    times = f"{duration(pair.candidate.median_us)} against {duration(pair.default.median_us)}"
    return f"{label}, at {pair.speedup:.2f} times the default's speed ({times}, noise {pair.noise:.1%})"
