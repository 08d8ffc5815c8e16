"""What a comparison says, as plain text in tables. The terminal, Markdown and HTML all show this."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from kconsole._base.text import duration
from kconsole._features.compare.comparison import ChangeVerdict, ComparedCase, Comparison
from kconsole._features.compare.runs import RecordedResult, RecordedRun
from kconsole._report.model import CAVEAT, counted
from kconsole._report.tables import ReportColumn, ReportTable, plain

STYLES: Mapping[str, str] = dict.fromkeys(get_args(ChangeVerdict), "dim") | {
    "newly failing": "bold red",
    "slower": "bold red",
    "still failing": "red",
    "faster": "green",
    "fixed": "green",
    "too noisy": "yellow",
    "missing": "yellow",
    "skipped": "yellow",
}
"""The Rich style of each verdict."""
ORDER = {verdict: rank for rank, verdict in enumerate(get_args(ChangeVerdict))}
REASON_CHARACTERS = 200


@dataclass(frozen=True)
class ComparisonReport:
    runs: tuple[str, ...]
    tables: tuple[ReportTable, ...]
    warnings: tuple[str, ...]
    summary: tuple[str, ...]


def percent(ratio: float) -> str:
    return f"{ratio - 1:+z.1%}"


def runs_of(comparisons: Sequence[Comparison]) -> dict[str, RecordedRun]:
    """Every run, by the short name that columns and plots give it."""
    names = ["new"] if len(comparisons) == 1 else [f"new {i + 1}" for i in range(len(comparisons))]
    return {"old": comparisons[0].old} | {name: c.new for name, c in zip(names, comparisons, strict=True)}


def describe(comparisons: Sequence[Comparison]) -> ComparisonReport:
    """The report on one old run against each new one."""
    runs = runs_of(comparisons)
    several = len(comparisons) > 1
    tables, summary = [], []
    if several or comparisons[0].old.machine.label != comparisons[0].new.machine.label:
        tables.append(_side_by_side(runs))
    for name, comparison in zip(list(runs)[1:], comparisons, strict=True):
        prefix = f"{name}: " if several else ""
        tables += _tables(comparison, prefix)
        summary += [prefix + line for line in _summary(comparison)]
    return ComparisonReport(
        runs=tuple(plain(f"{name}: {run.label}, {_conditions(run)}") for name, run in runs.items()),
        tables=tuple(table for table in tables if table.rows),
        warnings=tuple(plain(warning) for comparison in comparisons for warning in comparison.warnings),
        summary=tuple(summary),
    )


def _conditions(run: RecordedRun) -> str:
    parts = [
        run.machine.label,
        run.machine.driver and f"driver {run.machine.driver}",
        run.cache and f"{run.cache} cache",
        run.profile and f"{run.profile} profile",
    ]
    return ", ".join(filter(None, parts))


def _tables(comparison: Comparison, prefix: str) -> list[ReportTable]:
    rows = sorted(comparison.rows, key=lambda r: (ORDER[r.verdict], -r.change.ratio if r.change else 0))
    in_copies = ("old/copy", "new/copy") if comparison.machine is not None else ()
    timed = (
        ReportColumn("case", "name"),
        *(ReportColumn(header, "figure") for header in ("old", "new", *in_copies, "change", "interval")),
        ReportColumn("verdict", "verdict"),
        ReportColumn("note", "text"),
    )
    untimed = (timed[0], timed[1], timed[2], timed[-2], timed[-1])

    def speeds(title: str, *verdicts: ChangeVerdict, routine: bool = False) -> ReportTable:
        cells = tuple(_cells(row, comparison.machine) for row in rows if row.verdict in verdicts)
        return ReportTable(prefix + title, timed, cells, routine)

    def statuses(title: str, *verdicts: ChangeVerdict, routine: bool = False) -> ReportTable:
        cells = tuple(_cells(row, comparison.machine) for row in rows if row.verdict in verdicts)
        return ReportTable(prefix + title, untimed, cells, routine)

    return [
        statuses("Failures", "newly failing", "still failing"),
        speeds("Changes", "slower", "faster"),
        statuses("Cases that came or went", "fixed", "missing", "added", "skipped"),
        speeds("No change shown", "too noisy", "same", routine=True),
        statuses("Cases without two times", "not timed", routine=True),
    ]


def _cells(row: ComparedCase, machine: float | None) -> tuple[str, ...]:
    """The change follows from the two figures before it, or else from the times and the note."""
    figures, notes = [], [plain(_note(row))]
    if change := row.change:
        if change.in_copies:
            figures += [f"{multiple:#.4g}".removesuffix(".") + "x" for multiple in change.in_copies]
        elif machine is not None:
            figures += ["-", "-"]
            notes.append(f"over the typical copy's {percent(machine)}")
        figures += [percent(change.ratio), f"{percent(change.low)} to {percent(change.high)}"]
    note = "; ".join(filter(None, notes))
    return plain(row.title), _time(row.old), _time(row.new), *figures, row.verdict, note


def _time(entry: RecordedResult | None) -> str:
    if entry is None:
        return "-"
    return duration(entry.time) if entry.time else entry.status


def _note(row: ComparedCase) -> str:
    old, new = row.old, row.new
    if new and new.status != "pass":
        reason = new.reason or ""
        return reason if len(reason) <= REASON_CHARACTERS else reason[:REASON_CHARACTERS] + "..."
    if old and new and old.variant and new.variant and old.variant != new.variant:
        return f"variant {new.variant}, was {old.variant}"
    return ""


def _side_by_side(runs: Mapping[str, RecordedRun]) -> ReportTable:
    columns = [ReportColumn("case", "name")]
    for name, run in runs.items():
        columns += [
            ReportColumn(plain(f"{name}: {run.machine.label}"), "figure"),
            ReportColumn("of ceiling", "figure"),
        ]
    rows = []
    for title, entries in by_case(list(runs.values())).items():
        cells = [title]
        for entry in entries:
            cells += [_time(entry), f"{entry.of_ceiling:.2f}" if entry and entry.of_ceiling else "-"]
        rows.append(tuple(cells))
    return ReportTable("Side by side", tuple(columns), tuple(rows), routine=True)


def by_case(runs: Sequence[RecordedRun]) -> dict[str, list[RecordedResult | None]]:
    """Each case's title, with its result in each run."""
    repeated = {id for run in runs for id, count in Counter(e.id for e in run.results).items() if count > 1}
    found: dict[str, list[RecordedResult | None]] = {}
    for index, run in enumerate(runs):
        for entry in run.results:
            title = f"{entry.id} [{entry.variant}]" if entry.id in repeated else entry.id
            found.setdefault(plain(title), [None] * len(runs))[index] = entry
    return found


def _summary(comparison: Comparison) -> Iterator[str]:
    counts = Counter(row.verdict for row in comparison.rows)
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in sorted(counts, key=ORDER.__getitem__))
    yield f"{tally}, at a threshold of {comparison.threshold * 100:g}%."
    if comparison.mean is not None:
        line = f"Geometric mean of the change in time: {percent(comparison.mean)}."
        if comparison.machine is not None:
            line += (
                f" The copy's time changed by {percent(comparison.machine)}, which is cancelled:"
                " a change is from old/copy to new/copy."
            )
        yield line
    yield from _sums(comparison.old.summed, comparison.new.summed)
    if counts["too noisy"]:
        yield (
            "Too noisy: the interval reaches across the threshold."
            f" Drift between these runs is put at {comparison.drift:.1%}."
        )


def _sums(old: Mapping[str, RecordedResult], new: Mapping[str, RecordedResult]) -> Iterator[str]:
    """A model's sum as it was timed. Where the runs have other nodes, also that of the cases in both."""

    def change(before: Collection[RecordedResult], after: Collection[RecordedResult]) -> str:
        a, b = (sum((entry.time or 0) * entry.count for entry in side) for side in (before, after))
        return f"{duration(a)} to {duration(b)} ({percent(b / a)})"

    if not (old and new):
        return
    yield f"The model's sum: {change(old.values(), new.values())}. {CAVEAT}"
    counts = [{id: entry.count for id, entry in side.items()} for side in (old, new)]
    if counts[0] != counts[1]:
        both = [id for id, count in counts[0].items() if counts[1].get(id) == count]
        nodes = f"{sum(counts[0].values()):,} and {counted(sum(counts[1].values()), 'node')}"
        common = change([old[id] for id in both], [new[id] for id in both]) if both else ""
        yield f"The two sums are of other calls, in {nodes}." + f" For those in both: {common}." * bool(both)
