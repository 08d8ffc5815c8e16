"""Shader: the passes of a plan, and their WGSL with the author's line numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from rich.text import Text

from kconsole._app.detail.variants import unplanned
from kconsole._app.paint.text import Part, from_here, grid, line, paragraph, titles
from kconsole._app.paint.wgsl import highlighted
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._model.events import Planned
from kconsole._model.plan import Choice, Plan, Step
from kconsole._model.results import Result
from kconsole._report.figures import extents, launch_details, pass_name

_PROSE_WIDTH = 68
_LINES_ABOVE = 2
"""Of the first fault, when the tab opens."""


class _Remark(NamedTuple):
    """What a compiler or the sanitizer said of a line of a step's WGSL."""

    line: int
    message: str
    fault: bool


def shader_view(store: Store, row: Row, width: int, height: int) -> Sequence[Text]:
    return store.preview.shader if store.preview and store.planned(row) else unplanned(store)


def shader_lines(
    planned: Planned, choice: Choice | None, result: Result | None, compiled: Plan | None
) -> tuple[list[Text], int]:
    """The lines, and the one to open at. Too slow for the UI thread.

    What the result says of lines is shown only while the plan is still the one that was `compiled`.
    """
    if choice is None or choice.plan is None:
        why = choice.reason if choice else planned.skip or ""
        return paragraph(
            from_here(why), _PROSE_WIDTH, "bad" if choice and choice.verdict == "error" else "warn"
        ), 0
    plan = choice.plan
    if not plan.steps:
        return [line(("There is nothing to compute, so no pass runs.", "muted"))], 0
    result = result if compiled and compiled.digest() == plan.digest() else None
    passes: dict[str, list[int]] = {}
    for index, step in enumerate(plan.steps):
        passes.setdefault(step.wgsl, []).append(index)
    lines, starts, faults = _passes(plan), [], []
    for indices in passes.values():
        step, numbers = plan.steps[indices[0]], ", ".join(str(index + 1) for index in indices)
        lines += [line(), line((f"{choice.variant}, pass {numbers}", "key.strong"))]
        remarks = list(_remarks(step, indices, result)) if result else []
        code, places = _code(step, remarks)
        starts.append(len(lines) + places[_authors_start(step)])
        faults += [len(lines) + places[remark.line - 1] for remark in remarks if remark.fault]
        lines += code
    at_once = not _authors_start(plan.steps[0])  # As in a plain shader. The passes then stay in view.
    return lines, max(min(faults) - _LINES_ABOVE, 0) if faults else 0 if at_once else starts[0]


def _passes(plan: Plan) -> list[Text]:
    table: list[list[Part]] = [titles("pass", "label", "template", "grid", "workgroup", "buffers")]
    for number, step in enumerate(plan.steps, 1):
        reads, writes = (
            " ".join(dict.fromkeys(slot.buffer for slot in step.slots if slot.writable == side))
            for side in (0, 1)
        )
        template = (" ".join([PurePath(step.template).name, *launch_details(step)]), "info")
        launch = extents(step.grid), extents(step.workgroup_size)
        table.append([str(number), pass_name(step), template, *launch, f"{reads} → {writes}".strip()])
    return grid(table, "><<>><")


def _authors_start(step: Step) -> int:
    """Where the engine's declarations end."""
    written = zip(step.origins, step.wgsl.split("\n"), strict=False)
    own = (
        n for n, (origin, text) in enumerate(written) if origin and text.strip()[:7] not in ("", "enable ")
    )
    return next(own, 0) if None in step.origins else 0


def _remarks(step: Step, indices: Sequence[int], result: Result) -> Iterator[_Remark]:
    last = len(highlighted(step.wgsl))
    for said in result.diagnostics:
        if said.step in indices:
            yield _Remark(min(max(said.line or 1, 1), last), said.message, said.severity == "error")
    for finding in result.findings:
        if (finding.file, finding.line) in step.origins:
            number = step.origins.index((finding.file, finding.line)) + 1
            yield _Remark(number, f"{finding.kind}: {finding.message}", True)


def _code(step: Step, remarks: Sequence[_Remark]) -> tuple[list[Text], list[int]]:
    """The listing, and the place in it of each line of the WGSL. A file is named where its lines begin."""
    digits = len(str(max((origin.line for origin in step.origins if origin), default=0)))
    lines: list[Text] = []
    places, file = [], None
    for number, text in enumerate(highlighted(step.wgsl), 1):
        origin = step.origins[number - 1] if number <= len(step.origins) else None
        name = PurePath(origin.file).name if origin else ""
        here = [remark for remark in remarks if remark.line == number]
        wrong = any(remark.fault for remark in here)
        gutter = (str(origin.line if origin else "").rjust(digits) + " ", "muted")
        places.append(len(lines))
        lines.append(line(gutter, ("✗ ", "bad.strong") if wrong else ("│ ", "faint"), text))
        if origin and origin.file != file and text.plain.strip():
            lines[-1], file = line(lines[-1], (f"   ← {name}", "muted")), origin.file
        if wrong:
            lines[-1].stylize_before("marked")
        where = f"{name}:{origin.line}: " if origin else ""
        for remark in here:
            style = "bad" if remark.fault else "warn"
            lead = (" " * digits + " ╰ ", style)
            lines += paragraph(where + remark.message, _PROSE_WIDTH, f"{style}.strong", lead=lead)
    return lines, places
