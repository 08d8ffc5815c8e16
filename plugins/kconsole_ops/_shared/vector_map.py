"""Plans `_shared/vector_map`, for elementwise ops whose large tensors are dense.

Those move in 16-byte vectors at any shape. The other inputs, such as a bias or a scale, are strided views.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kconsole import (
    WORKGROUP_SIZE,
    Answer,
    Pass,
    Problem,
    Shape,
    Tensor,
    Tunable,
    Variant,
    ceil_div,
    read,
    write,
)
from kconsole.kit import View, fits, merge_axes, vector_width
from kconsole_ops._shared.layouts import UNROLL_FROM

VECTORS_PER_THREAD = Tunable(
    "VECTORS_PER_THREAD",
    0,
    (0, 1, 2, 4),
    doc="The vectors that an invocation takes. 0 takes two where a large op does much for each, else one.",
)
MAP_TUNABLES = (WORKGROUP_SIZE, VECTORS_PER_THREAD)


@dataclass(frozen=True, kw_only=True)
class VectorMap:
    """Each element of the outputs follows from one element of each input. The keys name the bindings."""

    template: Path
    """It defines `apply`, as the head of `_shared/vector_map` says, and then includes that."""
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    """These and `inputs` have the same number of elements, in the same order."""
    extents: Shape = ()
    views: Mapping[str, View] = field(default_factory=dict)
    """These inputs have a stride for each of `extents`, which are those of the outputs or a reshaping."""
    block: int = 1
    """The views step along axis 1 only once in this many coordinates."""
    heavy: bool = False
    """If so, there is so much arithmetic that one vector an invocation leaves the memory idle."""
    uniforms: Mapping[str, Any] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)


def map_variants(describe: Callable[[Problem[Any]], VectorMap]) -> list[Variant]:
    """Return the selector of an op that is one map."""

    def vector(problem: Problem[Any]) -> Answer:
        """Moves the dense tensors in 16-byte vectors, and the others as widely as their runs allow."""
        return map_passes(problem, describe(problem))

    return [vector]


def map_passes(problem: Problem[Any], work: VectorMap) -> list[Pass]:
    """Return one pass for each window. An op without `MAP_TUNABLES` gets their defaults."""
    dense = [*work.inputs.values(), *work.outputs.values()]
    count, width = dense[0].size, vector_width(*dense)
    extents, views = merge_axes(work.extents, work.views) if work.block == 1 else (work.extents, work.views)
    axes = {name: [axis for axis, s in enumerate(view.strides) if s] for name, view in views.items()}
    rank = len(extents) if any(axes.values()) else 0
    run, along = _run(extents, views, width, work.block) if rank else (width, set[str]())
    size = int(problem.tunables.get("WORKGROUP_SIZE") or WORKGROUP_SIZE.default)
    heavy = work.heavy or run < width
    vectors = problem.tunables.get("VECTORS_PER_THREAD") or (2 if heavy and count >= UNROLL_FROM else 1)
    uniforms = {**work.uniforms, "zero": 0, "block": work.block}
    if rank:
        uniforms |= {f"extent{axis}": extent for axis, extent in enumerate(extents)}
        uniforms |= {f"{name}_step{axis}": views[name].strides[axis] for name in axes for axis in axes[name]}
    constants = {"axes": axes, "rank": rank, "run": run, "blocked": work.block > 1, "vectors": vectors}
    constants |= {"inputs": list(work.inputs), "outputs": list(work.outputs)}
    constants["straddles"] = run < width // 2 and not along and work.block == 1 and extents[-1] >= width
    period = _period(extents, axes, width) if rank else count

    # A view that passes the binding limit is cut with the dense tensors, if each row has its own part of it.
    cut = {
        name: view
        for name, view in views.items()
        if rank and not fits(problem, view.tensor) and view.strides[0] * extents[0] == view.tensor.size
    }
    units = extents[0] if cut else count
    passes = []
    for part in problem.windows(units, *dense, *(view.tensor for view in cut.values())):
        window = range(part.start * (count // units), part.stop * (count // units))
        windows = {
            name: range(part.start * v.strides[0], part.stop * v.strides[0]) for name, v in cut.items()
        }
        origins = dict.fromkeys(views, 0) | {name: each.start for name, each in windows.items()}
        bases = {f"{name}_base": (view.offset - origins[name]) % 2**32 for name, view in views.items()}
        bindings = {name: read(tensor, width, window) for name, tensor in work.inputs.items()}
        for name, view in views.items():
            bindings[name] = read(view.tensor, run if name in along else 1, windows.get(name))
        bindings |= {name: write(tensor, width, window) for name, tensor in work.outputs.items()}
        whole = ceil_div(len(window), width)
        periodic = vectors > 1 and period * vectors <= whole
        apart = ceil_div(whole, vectors * period) * period if periodic else ceil_div(whole, vectors)
        passes.append(
            Pass(
                work.template,
                bindings=bindings,
                workgroups=ceil_div(apart, size),
                workgroup_size=size,
                uniforms={**uniforms, **bases, "start": window.start, "count": len(window), "apart": apart},
                constants={**work.constants, **constants, "periodic": periodic},
            )
        )
    return passes


def _period(extents: Shape, axes: Mapping[str, list[int]], width: int) -> int:
    """Return a number of vectors after which all the views repeat: whole cache lines, if those are few."""
    elements = math.prod(extents[min(axis for moving in axes.values() for axis in moving) :])
    lines = math.lcm(elements, 8 * width)
    return (lines if 32 * lines <= math.prod(extents) else math.lcm(elements, width)) // width


def _run(extents: Shape, views: Mapping[str, View], width: int, block: int) -> tuple[int, set[str]]:
    """Return the most neighbours that one load of each view serves, and the views that move along them."""
    if block > 1 and len(extents) == 2:
        return math.gcd(width, extents[-1], block), set()
    along = {name for name, view in views.items() if view.strides[-1]}
    run = math.gcd(width, extents[-1])
    while run > 1 and not all(views[name].aligned(-1, run) for name in along):
        run //= 2
    return run, along
