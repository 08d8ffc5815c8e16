"""Prints a run as it goes: a table under a progress bar on a terminal, and plain lines in a pipe."""

from __future__ import annotations

import textwrap
import time
from collections.abc import Sequence

from rich.text import Text

from kconsole._base.errors import Notice
from kconsole._base.text import printable
from kconsole._features.model.profile import profile_of
from kconsole._features.sweep.charts import charts
from kconsole._model.case import Case
from kconsole._model.events import Event, Finished, Planned, RunStarted
from kconsole._model.results import Result
from kconsole._report import model
from kconsole._report.failures import INDENT, STYLES, failure_lines, failures_of
from kconsole._report.figures import ceiling_name, pass_times, rate, relative_speed, signature, timed
from kconsole._report.printing import console, notice_console, notice_text, progress_bars, table_lines
from kconsole._report.sweep import words
from kconsole._run.outcome import Outcome

_FIGURES = (("time", 15), ("rate", 14), ("of ceiling", 10))
_VARIANT_WIDTH = 17
_BAR_WIDTH = 10
_RANKED_CASES = 30


class Report:
    """Shows the events of one run on one device."""

    def __init__(self, cases: Sequence[Case], outcome: Outcome) -> None:
        self._outcome = outcome
        self._out = console()
        self._err = notice_console(self._out)
        self._started = time.monotonic()
        self._signatures = {case.id: signature(case) for case in cases}
        self._widths = self._fit(cases)
        self._cases = cases
        self.progress = progress_bars(self._out)
        self._task = self.progress.add_task("starting the device", total=len(cases))
        self._planned = 0

    def _fit(self, cases: Sequence[Case]) -> dict[str, int]:
        """The width of each text column. A narrow terminal loses the bar, then the shape and the variant."""
        widths = {
            "case": min(max((len(case.id) for case in cases), default=4), 80),
            "shape": max(map(len, ["shape", *self._signatures.values()])),
            "variant": _VARIANT_WIDTH,
            "bar": _BAR_WIDTH if self._out.is_terminal else 0,
        }
        if self._out.is_terminal:
            room = self._out.width - 6 - sum(width + 1 for _, width in _FIGURES)
            for spare in ("bar", "shape", "variant"):
                least = 16 if spare == "variant" else 44  # Of an id, to keep rather than this column.
                if sum(width + 1 for width in widths.values()) - max(widths["case"] - least, 0) > room:
                    widths[spare] = 0
            others = sum(width + 1 for name, width in widths.items() if width and name != "case")
            widths["case"] = max(min(widths["case"], room - others - 1), 12)
        return widths

    def show(self, device: str, event: Event) -> None:
        match event:
            case RunStarted(adapter):
                self._out.print(Text(printable(adapter.title), "bold"))
                figures = [name for name, _ in _FIGURES]
                self._out.print(self._row(Text(""), "case", "shape", "variant", figures), style="dim")
            case Planned():
                self.progress.update(self._task, completed=self._planned, description=printable(event.id))
                self._planned += 1
            case Finished(result):
                self._print_result(result)
            case Notice():
                self._err.print(notice_text(event))

    def _row(self, status: Text, case: str, shape: str, variant: str, figures: Sequence[str]) -> Text:
        cells = [status + " " * (5 - len(status))]
        for name, text in (("case", case), ("shape", shape), ("variant", variant)):
            if width := self._widths[name]:
                text = printable(text).replace("\n", " ")
                if self._out.is_terminal and name == "case" and len(text) > width:
                    text = "…" + text[1 - width :]
                cells.append(Text(text.ljust(width)))
        cells += (Text(text.rjust(width)) for text, (_, width) in zip(figures, _FIGURES, strict=True))
        return Text(" ").join(cells)

    def _print_result(self, result: Result) -> None:
        status = Text(result.status.upper(), STYLES[result.status])
        variant = (result.variant or "") + (" (tuned)" if result.tuned else "")
        share = result.of_ceiling
        figures = timed(result), rate(result), f"{share:.0%} {ceiling_name(result):4}" if share else ""
        row = self._row(status, result.id, self._signatures.get(result.id, ""), variant, figures)
        if share and self._widths["bar"]:
            row.append(" " + "█" * round(min(share, 1) * _BAR_WIDTH), "cyan")
        row.rstrip()
        self._out.print(row)
        if speed := relative_speed(result):
            self._detail(speed, "cyan")
        if times := pass_times(result):
            self._detail(f"passes: {times}", "dim")
        if result.reason:
            self._detail(result.reason.partition("\n")[0], "dim")
        if result.dump:
            self._detail(f"tensors: {result.dump}", "dim")
        for warning in result.warnings:
            self._detail(f"warning: {warning}", "yellow")

    def _detail(self, text: str, style: str = "") -> None:
        self._out.print(Text(textwrap.indent(printable(text), INDENT), style))

    def conclude(self) -> None:
        outcome = self._outcome
        for chart in charts(self._cases, outcome.results):
            if any(len(curve.points) > 1 for curve in chart.curves):
                self._out.print(Text.assemble("\n", ("SWEEP ", "cyan"), words.heading(chart)))
                self._detail("\n".join(words.summary(chart)))
        if profile := profile_of(self._cases, outcome.results):
            rankings = model.rankings(profile, most_nodes=1, most_cases=_RANKED_CASES)
            for table in (*reversed(rankings), *model.findings(profile.models, most_nodes=1)):
                self._out.print(Text("\n").join((Text(), *table_lines(table))))
            self._out.print("\n".join(("", *model.summary(profile))))
        for result in failures_of(outcome.results):
            self._out.print(Text("\n").join((Text(), *failure_lines(result))))
        where = f" on {outcome.adapter.label}" if outcome.adapter else ""
        summary = printable(f"\n{outcome.summary()} in {time.monotonic() - self._started:.1f} s{where}")
        self._out.print(Text(summary, "bold red" if outcome.status else "bold green"))
