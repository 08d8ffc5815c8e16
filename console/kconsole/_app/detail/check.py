"""Check: how far each output is from what it should hold, and where."""

from __future__ import annotations

import math
from pathlib import PurePath

from rich.text import Text

from kconsole._api.tensor import FLOATS
from kconsole._app.paint.charts import bar, heat_map
from kconsole._app.paint.text import (
    Part,
    facts,
    fit,
    from_here,
    grid,
    heading,
    hint,
    line,
    link,
    paragraph,
    titles,
)
from kconsole._app.paint.verdicts import badge
from kconsole._app.paint.wgsl import highlighted
from kconsole._app.state.rows import Row
from kconsole._app.state.simulations import checks_in_order
from kconsole._app.state.store import Store
from kconsole._model.plan import Origin, Plan
from kconsole._model.results import Check, Miss, Result


def check_lines(store: Store, row: Row, width: int, height: int) -> list[Text]:
    shown = store.shown(row)
    result = row.results.get(shown)
    if result is None:
        return [hint("enter", f"check {shown} on this case" if shown else "check this case")]
    first, _, rest = from_here(result.reason or "Every element is within its tolerance.").partition("\n")
    lines = paragraph(first, width, lead=line(badge(result.status), " "))
    if result.patterns:
        lines += paragraph("; ".join(result.patterns), width, "bad.strong", lead=("Pattern  ", "muted"))
    lines += _sanitised(result, row.compiled.get(shown), width)
    listed = 0
    for check in checks_in_order(result):
        lines += _check(check, listed, width, height - 4)
        listed += len(check.worst)
    if rest:
        lines += [heading("Details", width), *paragraph(rest, width)]
    for warning in result.warnings:
        lines += paragraph(from_here(warning), width, "warn", lead=("⚠ ", "warn"))
    if result.reproduce:
        lines += [heading("Reproduce", width), *paragraph(result.reproduce, width)]
    return lines


def _sanitised(result: Result, plan: Plan | None, width: int) -> list[Text]:
    """Each finding, with its line of the source."""
    if result.lanes and not result.findings:
        sizes = ", ".join(map(str, result.lanes))
        return paragraph(f"The sanitizer finds nothing, in subgroups of {sizes}.", width, "good")
    source = {
        origin: text.strip()
        for step in (plan.steps if plan and result.findings else ())
        for origin, text in zip(step.origins, step.wgsl.split("\n"), strict=False)
        if origin
    }
    lines = []
    for finding in result.findings:
        origin = Origin(finding.file, finding.line or 0)
        where = PurePath(finding.file).name + f":{finding.line}" * bool(finding.line)
        title = line(
            (f"✗ {finding.kind} ", "bad.strong"), (where, "info"), "  ", *highlighted(source.get(origin, ""))
        )
        lines += [
            link("screen.detail('Shader')", fit(title, width)),
            *paragraph(from_here(finding.message), width, lead="  "),
        ]
    return lines


def _check(check: Check, listed: int, width: int, height: int) -> list[Text]:
    """`listed` is how many elements the checks above it list."""
    drawn = ", on the op's own inputs" if check.inputs == "drawn" else ""
    style = "bad" if check.wrong else "good"
    share = f"{check.max_share:.0%} of" if check.max_share < 10 else f"{check.max_share:.3g} times"
    worst = line(
        ("Worst error  ", "muted"),
        (f"{check.max_error:.3g}", "strong"),
        f" ({_ulps(check.max_ulps)} ULP)" if check.dtype in FLOATS else "",
        "  ",
        bar(check.max_share, 10, style),
        (f" {share} the tolerance" if math.isfinite(check.max_share) else " past the tolerance", style),
    )
    title = f"{check.port} {check.dtype}{list(check.shape)}{drawn}"
    key = (
        link("app.trace", (" T", "key.strong"), (" trace", "muted")) if check.worst and not listed else line()
    )
    lines = [line(heading(title, width - key.cell_len), key), fit(worst, width)]
    lines += facts([("Tolerance  ", check.tolerance)], width)
    table = grid(
        [titles("at", "got", "wanted", "ULP"), *(_miss(miss, check) for miss in check.worst)], "<>>>"
    )
    table[1:] = [link(f"app.trace({listed + n})", text) for n, text in enumerate(table[1:])]
    table = table if check.worst else []
    if not check.error_map:
        return lines + table
    left = max((text.cell_len for text in table), default=0) + 2
    beside = width - left >= 22
    picture = heat_map(check.error_map, width - left if beside else width, max(min(height, 18), 6) - 1)
    vector = sum(extent > 1 for extent in check.shape) < 2
    picture.insert(0, line(("errors, in reading order" if vector else "errors, by row and column", "muted")))
    if not beside:
        return lines + table + picture
    table += [line()] * (len(picture) - len(table))
    picture += [line()] * (len(table) - len(picture))
    return lines + [fit(line(fit(a, left), b), width) for a, b in zip(table, picture, strict=True)]


def _miss(miss: Miss, check: Check) -> list[Part]:
    digits = {"float32": ".9g", "float16": ".5g"}.get(check.dtype, "")
    got = (f"{miss.got:{digits}}", "bad" if check.wrong and not miss.right else "")
    return [str(list(miss.index)), got, f"{miss.want:{digits}}", (_ulps(miss.ulps), "muted")]


def _ulps(ulps: float) -> str:
    return f"{ulps:,.0f}" if 100 <= ulps < 1e6 else f"{ulps:.3g}"
