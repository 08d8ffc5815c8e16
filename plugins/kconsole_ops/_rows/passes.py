"""The passes of the row kernels."""

from __future__ import annotations

from typing import Literal

import kconsole as kc
from kconsole_ops._rows.job import Job
from kconsole_ops._rows.layout import Layout
from kconsole_ops._rows.teams import Teams
from kconsole_ops._rows.windows import windows_of

Stage = Literal["held", "streamed", "measure", "finish"]
"""The last two are the halves of a split row."""


def passes(
    job: Job, layout: Layout, teams: Teams, device: kc.Device, stage: Stage, subgroups: bool
) -> list[kc.Pass]:
    """One pass for each window."""
    finishes = stage != "measure"
    bindings = _chunk_results(job, layout, teams, stage)
    if finishes:
        bindings |= {t.name: kc.read(t, o.width) for t, o in zip(job.operands, layout.operands, strict=True)}
        bindings |= {t.name: kc.write(t) for t in job.statistics}
    constants = {
        **job.constants,
        "kernel": "held.wgsl.jinja" if stage == "held" else "streamed.wgsl.jinja",
        "measures": stage != "finish",
        "finishes": finishes,
        "pivoted": job.pivoted,
        "subgroups": subgroups,
        "strided": layout.strided,
        "width": layout.width,
        "operands": layout.operands,
        "team": teams.team,
        "tile": teams.tile,
        "slots": teams.slots,
        "early": teams.slots * layout.width * (1 + len(job.operands)) <= 24,
    }
    steps = kc.ceil_div(teams.chunk_values, teams.team * teams.slots)
    iterations = 2 * steps + kc.ceil_div(teams.chunks, teams.team) + teams.team // 8
    result = []
    for window in windows_of(job, layout, device, teams.chunks, teams.chunk_values):
        data = {"x": kc.read(job.x, layout.width, window.elements)}
        if finishes:
            data["y"] = kc.write(job.y, layout.width, window.elements)
        uniforms = {
            **job.uniforms,
            "first_row": window.rows.start,
            "end_row": window.rows.stop,
            "origin": window.elements.start // layout.width,
            "values": layout.values,
            "stride": layout.stride,
            "first_chunk": window.chunks.start,
            "chunks": len(window.chunks),
            "row_chunks": teams.chunks,
            "chunk_values": teams.chunk_values,
        }
        result.append(
            kc.Pass(
                job.template,
                bindings=data | bindings,
                workgroups=kc.ceil_div(len(window.rows), teams.rows) * len(window.chunks),
                workgroup_size=teams.workgroup_size,
                uniforms=uniforms,
                constants=constants,
                iterations=iterations,
            )
        )
    return result


def _chunk_results(job: Job, layout: Layout, teams: Teams, stage: Stage) -> dict[str, kc.Binding]:
    """The scratch through which the halves of a split row meet."""
    if stage not in ("measure", "finish"):
        return {}
    lanes = layout.width if layout.strided else 1
    widths = {"chunk_sums": lanes * job.sums} | ({"chunk_pivots": lanes} if job.pivoted else {})
    bind = kc.write if stage == "measure" else kc.read
    return {
        name: bind(kc.Tensor(name, "float32", (layout.rows, teams.chunks, width)), width)
        for name, width in widths.items()
    }
