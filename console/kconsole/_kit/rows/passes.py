"""Plans the passes of the row kernels."""

from __future__ import annotations

from typing import Any, Literal

from kconsole._api.passes import Binding, Pass, read, write
from kconsole._api.problem import Problem
from kconsole._api.tensor import Tensor, ceil_div
from kconsole._kit.rows.layout import RowLayout
from kconsole._kit.rows.problem import RowProblem
from kconsole._kit.rows.teams import RowTeams
from kconsole._kit.windows import boxes

Stage = Literal["held", "streamed", "sequential", "measure", "finish"]
"""A split row takes two stages, the last two."""


def passes(
    problem: Problem[Any], work: RowProblem, layout: RowLayout, teams: RowTeams, stage: Stage, subgroups: bool
) -> list[Pass]:
    """Return one pass for each window."""
    finishes = stage != "measure"
    bindings = _chunk_results(work, layout, teams, stage)
    others = list(zip(work.addends, layout.addends, strict=True))
    if finishes:
        others += zip(work.operands, layout.operands, strict=True)
    bindings |= {t.name: read(t, o.width) for t, o in others if not o.alongside}
    if finishes:
        bindings |= {t.name: write(t) for t in work.statistics}
    constants = {
        **work.constants,
        "kernel": stage if stage in ("held", "sequential") else "streamed",
        "measures": stage not in ("sequential", "finish"),
        "finishes": finishes,
        "pivoted": work.pivoted,
        "subgroups": subgroups,
        "strided": layout.strided,
        "width": layout.width,
        "operands": layout.operands,
        "addends": layout.addends,
        "team": teams.team,
        "tile": teams.tile,
        "slots": teams.slots,
        "early": teams.slots * layout.width * (1 + len(work.operands)) <= 24,
    }
    steps = ceil_div(teams.chunk_values, teams.team * teams.slots)
    iterations = 2 * steps + ceil_div(teams.chunks, teams.team) + teams.team // 8
    chunk_steps = teams.chunk_values * (1 if layout.strided else layout.width)
    views = {tensor.name: work.shape.segment_view(tensor, chunk_steps) for tensor in (work.x, work.y)}
    result = []
    for box in boxes(problem, (work.shape.outer, teams.chunks), views):
        outer, chunks = box.ranges
        rows, window = (
            range(outer.start * layout.stride, outer.stop * layout.stride),
            box.windows[work.x.name],
        )
        data = {"x": read(work.x, layout.width, window)}
        if finishes:
            data["y"] = write(work.y, layout.width, window)
        if finishes and work.total:
            data["total_out"] = write(work.total, layout.width, window)
        data |= {t.name: read(t, o.width, window) for t, o in others if o.alongside}
        uniforms = {
            **work.uniforms,
            "first_row": rows.start,
            "end_row": rows.stop,
            "origin": window.start // layout.width,
            "values": layout.values,
            "stride": layout.stride,
            "first_chunk": chunks.start,
            "chunks": len(chunks),
            "row_chunks": teams.chunks,
            "chunk_values": teams.chunk_values,
        }
        result.append(
            Pass(
                work.template,
                label=stage,
                bindings=data | bindings,
                workgroups=ceil_div(len(rows), teams.rows) * len(chunks),
                workgroup_size=teams.workgroup_size,
                zero_workgroup_memory=False,
                uniforms=uniforms,
                constants=constants,
                iterations=iterations,
            )
        )
    return result


def _chunk_results(work: RowProblem, layout: RowLayout, teams: RowTeams, stage: Stage) -> dict[str, Binding]:
    """Bind the scratch through which the halves of a split row meet."""
    if stage not in ("measure", "finish"):
        return {}
    lanes = layout.width if layout.strided else 1
    widths = {"chunk_sums": lanes * work.sums} | ({"chunk_pivots": lanes} if work.pivoted else {})
    bind = write if stage == "measure" else read
    return {
        name: bind(Tensor(name, "float32", (layout.rows, teams.chunks, width)), width)
        for name, width in widths.items()
    }
