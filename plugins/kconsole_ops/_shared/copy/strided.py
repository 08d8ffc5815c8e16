"""Plans the copies whose elements come from strided views."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from kconsole import Shape, Tensor
from kconsole.kit import View, merge_axes
from kconsole_ops._shared.copy.passes import Copy
from kconsole_wgsl import SHADERS

_TEMPLATE = SHADERS / "_shared/copy/strided.wgsl.jinja"


def strided_copy(output: Tensor, extents: Shape, views: Sequence[View]) -> Copy:
    """Take each element from the first view whose mask holds its coordinates, or else make it zero.

    `extents` are the output's in any shape. The views may walk backwards, repeat, and start outside.
    """
    masked = [replace(view, mask=view.mask or tuple(map(range, extents))) for view in views]
    named = {f"view{i}": view for i, view in enumerate(v for v in masked if all(v.mask or ()))}
    extents, named = merge_axes(extents, named)
    if not extents:
        extents, named = (1,), {name: replace(v, strides=(1,), mask=(range(1),)) for name, v in named.items()}
    uniforms = {f"extent{axis}": extent for axis, extent in enumerate(extents)}
    cut: dict[str, list[int]] = {}
    edges = {0, extents[-1]}
    grain = 0
    for name, view in named.items():
        mask = view.mask or ()
        cut[name] = [axis for axis, extent in enumerate(extents) if len(mask[axis]) < extent]
        uniforms[f"{name}_offset"] = view.offset % 2**32
        uniforms |= {f"{name}_step{axis}": stride % 2**32 for axis, stride in enumerate(view.strides)}
        for axis in cut[name]:
            uniforms |= {f"{name}_from{axis}": mask[axis].start, f"{name}_length{axis}": len(mask[axis])}
        edges |= {mask[-1].start, mask[-1].stop}
        if view.strides[-1]:
            grain = math.gcd(grain, view.offset, *view.strides[:-1])
    ordered = sorted(edges)
    return Copy(
        _TEMPLATE,
        output,
        {name: view.tensor for name, view in named.items()},
        run=extents[-1] // max(len(edges) - 1, 1),
        grain=math.gcd(grain, *(ordered if len(extents) > 1 else ordered[:-1])),
        steps=frozenset(view.strides[-1] for view in named.values()),
        uniforms=uniforms,
        constants={"rank": len(extents), "cut": cut},
    )


def flat_copy(output: Tensor, source: Tensor) -> Copy:
    """Copy a tensor to one of as many elements."""
    return strided_copy(output, (output.size,), [View(source, (1,))])
