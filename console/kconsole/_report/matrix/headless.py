"""Prints each failure as it comes, under a progress bar for each device, and at the end the matrix."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence

from rich.text import Text

from kconsole._base.errors import Notice
from kconsole._base.text import printable
from kconsole._model.case import Case
from kconsole._model.events import Event, Finished, Planned, RunStarted
from kconsole._report.failures import STYLES, failure_lines, failures_of
from kconsole._report.matrix.tables import devices_table, matrix_tables
from kconsole._report.printing import console, notice_console, notice_text, progress_bars, table_lines
from kconsole._run.outcome import Outcome, joined


class MatrixReport:
    """Shows the events of one run on several devices."""

    def __init__(self, cases: Sequence[Case], outcomes: Mapping[str, Outcome]) -> None:
        self._cases, self._outcomes = cases, outcomes
        self._out = console()
        self._err = notice_console(self._out)
        self._started = time.monotonic()
        self.progress = progress_bars(self._out)
        self._bars = {device: self.progress.add_task(device, total=len(cases)) for device in outcomes}
        self._said: set[Notice] = set()

    def show(self, device: str, event: Event) -> None:
        match event:
            case RunStarted(adapter, count):
                self._out.print(Text.assemble((f"{device}: ", "bold"), printable(adapter.title)))
                self.progress.update(self._bars[device], total=count)
            case Planned():
                self.progress.advance(self._bars[device])
            case Finished(result) if result.status in ("fail", "error"):
                self._out.print(next(failure_lines(result, device)))
            case Notice() if event not in self._said:
                self._said.add(event)
                self._err.print(notice_text(event))

    def _print(self, lines: Iterable[Text]) -> None:
        self._out.print(Text("\n").join((Text(), *lines)))

    def conclude(self) -> None:
        for table in matrix_tables(self._cases, self._outcomes):
            self._print(table_lines(table, STYLES))
        for device, outcome in self._outcomes.items():
            for result in failures_of(outcome.results):
                self._print(failure_lines(result, device))
        self._print(table_lines(devices_table(self._outcomes)))
        whole, seconds = joined(self._outcomes.values()), time.monotonic() - self._started
        summary = f"{whole.summary()} in {seconds:.1f} s on {len(self._outcomes)} devices"
        self._print([Text(summary, "bold red" if whole.status else "bold green")])
