"""Plans the kernel of the rotary embeddings that read tables."""

from __future__ import annotations

import math
from typing import Any

import kconsole as kc
from kconsole.kit import vector_width
from kconsole_ops.rotary.attributes import Attrs, SectionAttrs, heads_of
from kconsole_wgsl import SHADERS

HEADS_PER_THREAD = kc.Tunable(
    "HEADS_PER_THREAD",
    0,
    (0, 1, 2, 4),
    doc="The most heads of a token that share one load of the tables. 0 counts as 1.",
)


def _positions(problem: kc.Problem[Attrs]) -> tuple[str, dict[str, Any]]:
    """Return where a token's position comes from, and the uniforms which that needs."""
    attrs, ids = problem.attrs, problem.inputs.get("positionIds")
    if isinstance(attrs, SectionAttrs):
        sections = {f"section{stream}": count for stream, count in enumerate(attrs.mrope_section)}
        return "alternating" if attrs.mrope_layout else "sections", {**sections, "scale": float(attrs.scale)}
    return "token" if ids is None else "ids" if len(ids.shape) == 2 else "offset", {}


def pairs(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Takes two vectors of a head an invocation: the partners of a rotation, or a part that is copied."""
    x, y, heads = problem["x"], problem["y"], heads_of(problem.inputs, problem.attrs)
    size, (positions, uniforms) = problem.tunables["WORKGROUP_SIZE"], _positions(problem)
    width = math.gcd(vector_width(x), heads.pairs, heads.size)
    each = math.gcd(heads.count, problem.tunables["HEADS_PER_THREAD"] or 1)
    inner = heads.length if heads.before_tokens else 1
    shares, run = kc.ceil_div(heads.size // width, 2), each * inner * heads.size
    within = problem.attrs.interleaved and width > 1
    table_width = 1 if isinstance(problem.attrs, SectionAttrs) else width // 2 if within else width
    tables = {"cosines": kc.read(problem["cos"], table_width), "sines": kc.read(problem["sin"], table_width)}
    if positions != "token":
        tables["ids"] = kc.read(problem["positionIds"])
    uniforms |= {
        "shares": shares,
        "half": heads.pairs // width,
        "head": heads.size // width,
        "inner": inner,
        "runs": heads.count // each,
        "sequence": heads.length,
        "tokens": heads.batch * heads.length,
        "rows": math.prod(problem["cos"].shape[:-1]),
    }
    constants = {
        "positions": positions,
        "interleaved": problem.attrs.interleaved,
        "each": each,
        "apart": inner > 1,
    }
    return [
        kc.Pass(
            SHADERS / "rotary" / "pairs.wgsl.jinja",
            bindings={
                "x": kc.read(x, width, range(part.start * run, part.stop * run)),
                "y": kc.write(y, width, range(part.start * run, part.stop * run)),
                **tables,
            },
            workgroups=kc.ceil_div(len(part) * inner * shares, size),
            workgroup_size=size,
            uniforms={**uniforms, "first_run": part.start, "count": len(part) * inner * shares},
            constants=constants,
        )
        for part in problem.windows(x.size // run, x, y)
    ]
