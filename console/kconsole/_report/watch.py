"""The headless `--watch`."""

from __future__ import annotations

import contextlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from rich.text import Text

from kconsole._base.errors import KconsoleError, Notice
from kconsole._base.files import from_folder
from kconsole._base.text import duration, printable
from kconsole._features.compare.comparison import compare
from kconsole._features.compare.runs import run_of
from kconsole._features.session import Session
from kconsole._features.watch.watcher import Watcher
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._model.options import RunOptions
from kconsole._model.results import Result
from kconsole._report.compare.tables import STYLES, percent
from kconsole._report.following import follow_run
from kconsole._report.printing import console, print_notice
from kconsole._run.outcome import INTERRUPTED, Outcome, joined


def run_watching(
    session: Session,
    options: Callable[[], RunOptions],
    report: Callable[[Mapping[str, Outcome], RunOptions], None],
    stop: threading.Event | None = None,
) -> int:
    """Run all cases, then those that each save affects, until Ctrl-C. Returns the exit status.

    `options` is asked before each run, as a save can change an op's tunables and variants. `report` gets
    the latest result of every case on each device after each run.
    """
    watcher, out = Watcher(session), console()
    latest: dict[str, dict[str, list[Result]]] = defaultdict(dict)

    def run(cases: Sequence[Case], notices: Sequence[Notice]) -> Outcome:
        now = options()
        watcher.overrides = now.overrides
        outcomes = follow_run(session, cases, notices, session.run_on_each(cases, now))
        report({device: renewed(device, outcome, len(outcomes)) for device, outcome in outcomes.items()}, now)
        return joined(outcomes.values())

    def renewed(device: str, outcome: Outcome, devices: int) -> Outcome:
        """Prints what has changed. Returns the outcome with the latest results of the other cases too."""
        known = latest[device]
        before = [r for id in dict.fromkeys(r.id for r in outcome.results) for r in known.pop(id, ())]
        if before and outcome.adapter:
            for line in describe_changes(outcome.adapter, before, outcome.results):
                out.print(line + f"  on {device}" * (devices > 1))
        for result in outcome.results:
            known.setdefault(result.id, []).append(result)
        results = [result for case in session.cases() for result in known.get(case.id, ())]
        return Outcome(outcome.adapter, results, outcome.notices, outcome.interrupted)

    first = run(session.cases(), session.notices)
    if first.interrupted or any(notice.kind == "adapter" for notice in first.notices):
        return first.status
    with contextlib.suppress(KeyboardInterrupt):
        out.print("\nWatching shaders, plugins, case files and kconsole.toml. Ctrl-C ends it.", style="dim")
        for cases in watcher.changes(stop or threading.Event()):
            names = ", ".join(printable(str(from_folder(file, Path.cwd()))) for file in watcher.saved[:3])
            more = f" and {len(watcher.saved) - 3} more" if len(watcher.saved) > 3 else ""
            out.print(
                f"\nSaved {names}{more}: {len(cases)} {'case' if len(cases) == 1 else 'cases'} to rerun",
                style="bold",
            )
            try:
                if not cases:
                    for notice in watcher.notices:
                        print_notice(notice)
                elif run(cases, watcher.notices).interrupted:
                    break
            except KconsoleError as error:
                print_notice(error.notice)
    return INTERRUPTED


def describe_changes(adapter: Adapter, before: Sequence[Result], after: Sequence[Result]) -> Iterator[Text]:
    """A line for each result that had an earlier one: its verdict then and now, or else its time."""
    for row in compare(run_of(adapter, before), run_of(adapter, after)).rows:
        old, new = row.old, row.new
        if not (old and new):
            continue
        if row.change and old.time_us and new.time_us:
            change = (
                f"{duration(old.time_us)} -> {duration(new.time_us)} ({percent(new.time_us / old.time_us)})"
            )
        elif old.status != new.status or new.failed:
            change = f"{old.status} -> {new.status}"
        else:
            continue
        variant = new.variant if old.variant == new.variant else f"{old.variant} -> {new.variant}"
        title = printable(row.id + (f" [{variant}]" if variant else ""))
        yield Text.assemble((f"{row.verdict:14}", STYLES[row.verdict]), f"{title}  {change}")
