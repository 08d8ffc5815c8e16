"""Shader: the passes of a plan, and their WGSL."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePath

from rich.text import Text

from kconsole._app.detail.variants import unplanned
from kconsole._app.paint.text import Part, grid, line, paragraph, printable, titles
from kconsole._app.state.rows import Attempt, Row
from kconsole._app.state.store import Store
from kconsole._model.events import Planned
from kconsole._model.plan import Choice, Diagnostic, Plan, Step
from kconsole._report.figures import extents, launch_details, pass_name

MARKED = "marked"
"""The style of a line with a compile error."""
_TOKENS = {
    "Comment": "muted",
    "Keyword": "accent",
    "Name.Builtin": "key",
    "Name.Decorator": "warn",
    "Literal": "good",
    "Operator": "info",
}
_PROSE_WIDTH = 68


def shader_view(store: Store, row: Row, width: int, height: int) -> Sequence[Text]:
    return store.preview.shader if store.preview and store.planned(row) else unplanned(store)


def shader_lines(planned: Planned, choice: Choice | None, attempt: Attempt | None) -> list[Text]:
    """Too slow for the UI thread. A plan that drew diagnostics is shown as it was compiled."""
    result = attempt.result if attempt else None
    if choice is None or choice.plan is None:
        why = choice.reason if choice else planned.skip or ""
        return paragraph(why, _PROSE_WIDTH, "bad" if choice else "warn")
    compiled = attempt.compiled.get(choice.variant) if attempt else None
    if result and compiled and compiled.digest() == choice.plan.digest():
        return _listing(choice.variant, compiled, result.diagnostics)
    return _listing(choice.variant, choice.plan, ())


def _listing(variant: str, plan: Plan, diagnostics: Sequence[Diagnostic]) -> list[Text]:
    if not plan.steps:
        return [line(("There is nothing to compute, so no pass runs.", "muted"))]
    table: list[list[Part]] = [titles("pass", "label", "template", "grid", "workgroup", "buffers")]
    for number, step in enumerate(plan.steps, 1):
        reads, writes = (
            " ".join(dict.fromkeys(slot.buffer for slot in step.slots if slot.writable == side))
            for side in (0, 1)
        )
        template = (" ".join([PurePath(step.template).name, *launch_details(step)]), "info")
        launch = extents(step.grid), extents(step.workgroup_size)
        table.append([str(number), pass_name(step), template, *launch, f"{reads} → {writes}".strip()])
    lines = grid(table, "><<>><")
    passes: dict[str, list[int]] = {}
    for index, step in enumerate(plan.steps):
        passes.setdefault(step.wgsl, []).append(index)
    for indices in passes.values():
        numbers = ", ".join(str(index + 1) for index in indices)
        lines += [line(), line((f"{variant}, pass {numbers}", "key.strong"))]
        lines += _code(plan.steps[indices[0]], [d for d in diagnostics if d.step in indices])
    return lines


def _code(step: Step, diagnostics: Sequence[Diagnostic]) -> list[Text]:
    code = _highlighted(step.wgsl)
    digits = len(str(len(code)))
    said: dict[int, list[Diagnostic]] = {}
    for diagnostic in diagnostics:
        said.setdefault(min(max(diagnostic.line or 1, 1), len(code)), []).append(diagnostic)
    lines = []
    for number, text in enumerate(code, 1):
        here = said.get(number, [])
        wrong = any(diagnostic.severity == "error" for diagnostic in here)
        lines.append(
            line((f"{number:{digits}} ", "muted"), ("✗ ", "bad.strong") if wrong else ("│ ", "faint"), text)
        )
        if wrong:
            lines[-1].stylize_before(MARKED)
        origin = step.origins[number - 1] if number <= len(step.origins) else None
        where = f"{PurePath(origin.file).name}:{origin.line}: " if origin else ""
        for diagnostic in here:
            style = "bad" if diagnostic.severity == "error" else "warn"
            lead = (" " * digits + " ╰ ", style)
            lines += paragraph(where + diagnostic.message, _PROSE_WIDTH, f"{style}.strong", lead=lead)
    return lines


@lru_cache(maxsize=32)
def _highlighted(wgsl: str) -> list[Text]:
    """The lines, with spans named after the theme's styles, so that they follow a change of theme."""
    from pygments.lexers.wgsl import WgslLexer

    lines = [Text()]
    for kind, token in WgslLexer(stripnl=False).get_tokens(printable(wgsl.removesuffix("\n"))):
        style = next(
            (style for name, style in _TOKENS.items() if str(kind).startswith(f"Token.{name}")), None
        )
        first, *others = token.split("\n")
        lines[-1].append(first, style)
        lines += [Text.assemble((piece, style or "")) for piece in others]
    return lines[:-1]
