"""Model: where the summed time of a model's kernels goes. It grows as the results arrive."""

from __future__ import annotations

from collections.abc import Sequence

from rich.text import Text

from kconsole._app.paint.charts import bar
from kconsole._app.paint.text import Part, grid, heading, line, paragraph, shorten, titles
from kconsole._app.state.rows import Row
from kconsole._app.state.store import Store
from kconsole._features.model import profile
from kconsole._report import model as words

_MOST_CASES = 40
_FIGURES_WIDTH = 62


def model_lines(store: Store, row: Row, width: int, height: int) -> list[Text]:
    found = store.profile()
    if found is None:
        return paragraph("Open a model to see its profile, as in `kconsole model.onnx`.", width, "muted")
    lines = [text for sentence in words.summary(found) for text in paragraph(sentence, width)]
    if whole := found.whole.total_us:
        ops = [(part.name.rpartition(".")[2], part) for part in found.ops]
        cases = [(words.case_label(part), part) for part in found.cases[:_MOST_CASES]]
        lines += [heading("By op", width), *_ranking(ops, whole, row.case.op, width)]
        lines += [heading("By case", width), *_ranking(cases, whole, row.case.id, width, by_case=True)]
    for table in words.findings(found.models, most_nodes=1):
        align = "".join(">" if column.kind == "figure" else "<" for column in table.columns)
        rows: list[Sequence[Part]] = [titles(*(column.header for column in table.columns)), *table.rows]
        lines += [heading(table.title, width), *grid(rows, align)]
    return lines


def _ranking(
    parts: Sequence[tuple[str, profile.Part]],
    whole: float,
    selected: str,
    width: int,
    *,
    by_case: bool = False,
) -> list[Text]:
    """The nodes' names lie to the right, where a narrow pane scrolls to them."""
    room = min(max(len(label) for label, _ in parts), max(width - _FIGURES_WIDTH, 14))
    bar_width = 0 if by_case else min(max(width - _FIGURES_WIDTH - room - 2, 0), 30)
    rows = [titles("", *words.FIGURES, "", "nodes" * by_case)]
    for label, part in parts:
        share = bar(part.total_us / whole, bar_width, "key") if bar_width else line()
        nodes = words.names(part.results[0].nodes, 1) * by_case
        name = (shorten(label, room), "key.strong" if part.name == selected else "")
        rows.append([name, *words.figures(part, whole), share, (nodes, "muted")])
    return grid(rows, "<>>>>>><<")
