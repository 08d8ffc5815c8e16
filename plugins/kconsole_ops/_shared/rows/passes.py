"""Plans the passes of the row kernels."""

from __future__ import annotations

from typing import Any, Literal

from kconsole import Binding, Pass, Problem, Tensor, ceil_div, read, write
from kconsole.kit import boxes
from kconsole_ops._shared.halves import loads_halves
from kconsole_ops._shared.rows.layout import RowLayout
from kconsole_ops._shared.rows.problem import RowProblem
from kconsole_ops._shared.rows.teams import RowTeams, holds_packed

Stage = Literal["held", "staged", "streamed", "sequential", "measure", "finish"]
"""A split row takes two stages, the last two."""


def passes(
    problem: Problem[Any], work: RowProblem, layout: RowLayout, teams: RowTeams, stage: Stage, subgroups: bool
) -> list[Pass]:
    """Return one pass for each window."""

    def source(tensor: Tensor, width: int, window: range | None = None) -> Binding:
        return read(tensor, width, window, native=loads_halves(problem.device, tensor, width))

    finishes = stage != "measure"
    packed = stage == "held" and holds_packed(work, layout, teams)
    bindings = {}
    if stage in ("measure", "finish"):
        lanes = layout.width if layout.strided else 1
        bindings = chunk_results(work, layout.rows * teams.chunks, lanes, written=not finishes)
    others = list(zip(work.addends, layout.addends, strict=True))
    if finishes:
        others += zip(work.operands, layout.operands, strict=True)
    bindings |= {t.name: source(t, o.width) for t, o in others if not o.alongside}
    if finishes:
        bindings |= {t.name: write(t) for t in work.statistics}
    constants = {
        **work.constants,
        "kernel": stage if stage in ("held", "staged", "sequential") else "streamed",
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
        "packed": packed,
        # Where float16 is a type, packing overflows to infinity as it should.
        "exact_pack": "shader-f16" in problem.device.features,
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
        data = {"x": source(work.x, layout.width, window)}
        if packed:
            data["x"] = read(work.x.view("uint32"), 4, range(window.start // 2, window.stop // 2))
        if finishes:
            data["y"] = write(work.y, layout.width, window)
        if finishes and work.total:
            data["total_out"] = write(work.total, layout.width, window)
        data |= {t.name: source(t, o.width, window) for t, o in others if o.alongside}
        uniforms = {
            "zero": 0,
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


def chunk_results(
    work: RowProblem, count: int, lanes: int = 1, *, written: bool, name: str = "chunk"
) -> dict[str, Binding]:
    """Bind scratch for the pivots and sums of `count` parts of rows, each of `lanes` rows side by side."""
    widths = {f"{name}_sums": lanes * work.sums} | ({f"{name}_pivots": lanes} if work.pivoted else {})
    bind = write if written else read
    return {key: bind(Tensor(key, "float32", (count, width)), width) for key, width in widths.items()}
