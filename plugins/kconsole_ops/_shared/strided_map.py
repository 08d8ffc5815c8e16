"""Plans `_shared/strided_map`, which makes each element of a dense output from strided views."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from kconsole import Pass, Problem, Shape, Tensor, Wrong, ceil_div, read, write
from kconsole.kit import View, dense_strides, merge_axes, vector_width


def strided_map(
    problem: Problem[Any],
    template: Path,
    extents: Shape,
    views: Mapping[str, View],
    output: Tensor,
    *,
    size: int,
    gather: bool,
    constants: Mapping[str, Any],
    vectors: int = 1,
) -> list[Pass] | Wrong:
    """An invocation stores `vectors`. Without `gather`, an input gives each a vector or an element."""
    extents, views = merge_axes(extents, views)
    dense = dense_strides(extents, len(extents))
    same = [name for name, view in views.items() if view.strides == dense]
    walked = {name: view for name, view in views.items() if name not in same and any(view.strides)}
    streams = [output, *(views[name].tensor for name in same)]
    width = vector_width(*streams)
    if walked and not gather:
        width = width if extents[-1] % width == 0 else min(width, 4)
        if extents[-1] % width or not all(v.aligned(-1, width) or not v.strides[-1] for v in walked.values()):
            return Wrong(f"the innermost run of elements is not a multiple of {width}")

    def access(name: str) -> str:
        if name not in walked:
            return "same" if name in same else "scalar"
        return "gather" if gather else "vector" if walked[name].strides[-1] else "splat"

    accesses = {name: access(name) for name in views}
    axes = {name: [axis for axis, s in enumerate(view.strides) if s] for name, view in walked.items()}
    uniforms = {f"extent{axis}": extent for axis, extent in enumerate(extents) if walked}
    uniforms |= {f"{name}_step{axis}": views[name].strides[axis] for name in axes for axis in axes[name]}
    bindings = {
        name: read(view.tensor, width if accesses[name] in ("same", "vector") else 1)
        for name, view in views.items()
    }
    return [
        Pass(
            template,
            bindings={
                **bindings,
                **{name: replace(bindings[name], window=window) for name in same},
                "result": write(output, width, window),
            },
            workgroups=ceil_div(len(window), width * size * vectors),
            workgroup_size=size,
            uniforms={**uniforms, "start": window.start, "count": len(window), "zero": 0, "one": 1.0}
            | {"last": (len(window) - 1) // width},
            constants={
                **constants,
                "accesses": accesses,
                "axes": axes,
                "vectors": vectors,
                "rank": len(extents) if walked else 0,
            },
        )
        for window in problem.windows(output.size, *streams)
    ]
