"""Turns a kernel and an attention into passes: the tiles of rows, the split of the keys and its merge."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, next_power_of_two
from kconsole_ops.attention.formula import LONGEST_CHAIN
from kconsole_ops.attention.work import (
    UNBOUNDED,
    Attention,
    codes_in_element,
    common_width,
    numbered,
    strides_of,
)
from kconsole_wgsl import SHADERS

OTHER_ITERATIONS = 2048
"""A kernel's loops outside the one over its keys make at most this many trips."""


@dataclass(frozen=True, kw_only=True)
class Kernel:
    template: str
    workgroup_size: int
    rows: int
    keys: int
    columns: int
    """A workgroup takes so many rows and columns of the result, and so many keys at each step."""
    iterations: int
    """A step makes so many trips of its loops."""
    busy: int
    """So many workgroups keep a large GPU busy."""
    least_keys: int
    """A split of fewer keys is not worth its merge."""
    operands: Mapping[str, kc.Binding]
    constants: Mapping[str, Any]
    uniforms: Mapping[str, Any] = field(default_factory=dict)
    brief: bool = False
    """Its workgroups end so soon that it gets forms without loops and divisions, where the work allows."""


def operand(view: View, size: int, most: int = 4) -> kc.Binding:
    """Bind q, k or v for vectors of 4 or `most` elements, or else for single ones."""
    width = common_width([view], [size], most)
    return kc.read(view.tensor, width // codes_in_element(view.tensor) if width >= 4 else 1)


def _mask_binding(work: Attention, mask: View) -> kc.Binding:
    """Bind a mask for vectors where each four keys that a kernel scores at once start one."""
    from_the_first = work.left == UNBOUNDED and not work.layout and not work.pages
    aligned = common_width([mask], np.ravel(work.sequences.origin).tolist(), 4) == 4 and mask.strides[3] == 1
    return kc.read(mask.tensor, 4 if from_the_first and aligned else 1)


def _tiles(work: Attention, rows: int) -> kc.Array:
    """Return the shader's `Tile`s, those with the most keys first. None crosses a block of a layout."""
    s = work.sequences
    fields = (np.arange(work.batch), s.queries, s.q_start, s.k_start, s.keys, s.offset, s.origin)
    batch, queries, *rest = np.broadcast_arrays(*fields)
    starts, ends = np.zeros_like(queries), queries
    if work.layout:
        block, offset = work.layout.block, rest[3]
        batch, index = numbered(-(-(offset % block + queries) // block))
        edges = index * block - offset[batch] % block
        starts, ends = np.maximum(edges, 0), np.minimum(edges + block, queries[batch])
    run, index = numbered(-(-(ends - starts) * work.together // rows))
    first = starts[run] * work.together + index * rows
    end = np.minimum(first + rows, ends[run] * work.together)
    tiles = np.stack([batch[run], first, end, *(each[batch[run]] for each in rest)], -1)
    reach = np.minimum(tiles[:, 5], tiles[:, 6] + end // work.together + work.right)
    return tiles[np.argsort(-reach, kind="stable")].astype(np.uint32)


def _splits(problem: kc.Problem[Any], work: Attention, kernel: Kernel, units: int) -> int:
    walk = work.walk(kernel.rows)
    steps = max(kc.ceil_div(walk, kernel.keys), 1)
    useful = kc.ceil_div(min(walk, work.keys), kernel.least_keys)
    # Workgroups with fewer keys end early, and others take their place.
    wanted = problem.tunables["SPLIT_KEYS"] or min(int(kernel.busy / units / work.evenness), useful)
    trips = problem.device.limits["maxLoopIterations"] - OTHER_ITERATIONS
    longest = max(min(LONGEST_CHAIN // kernel.keys, trips // kernel.iterations), 1)
    return kc.ceil_div(steps, min(kc.ceil_div(steps, max(wanted, 1)), longest))


def launch(problem: kc.Problem[Any], work: Attention, kernel: Kernel) -> list[kc.Pass]:
    """Run the kernel, and merge its splits if there are several."""
    bindings, uniforms = dict(kernel.operands), {**_uniforms(work), **kernel.uniforms}
    s = work.sequences
    alike = not work.layout and not any(np.ptp(each) for each in vars(s).values())
    if alike and not np.any(s.q_start) and not np.any(s.k_start):
        row_tiles = kc.ceil_div(work.rows, kernel.rows)
        tiles = work.batch * row_tiles
        uniforms |= {"rows": work.rows, "row_tiles": row_tiles}
        uniforms |= {name: int(np.max(getattr(s, name))) for name in ("keys", "offset", "origin")}
    else:
        table = _tiles(work, kernel.rows)
        tiles = len(table)
        bindings["tiles"] = kc.read(kc.table(table), 4)
    slices = kc.ceil_div(work.v_size, kernel.columns)
    units = tiles * work.heads // work.together * slices
    splits = _splits(problem, work, kernel, units)
    uniforms["splits"] = splits

    masks = {f"mask{number}": mask for number, mask in enumerate(work.masks)}
    bindings |= {name: _mask_binding(work, mask.view) for name, mask in masks.items()}
    optional: dict[str, kc.Tensor] = {}
    if work.layout:
        optional |= {"layout_rows": work.layout.rows, "layout_columns": work.layout.columns}
    if work.pages:
        optional["pages"] = work.pages.table
    bindings |= {name: kc.read(tensor) for name, tensor in optional.items()}
    if work.scores:
        bindings["scores"] = kc.write(work.scores)
    result = {"y": kc.write(work.y.tensor, operand(work.y, work.v_size).width)}
    result |= {name: kc.read(t) for name, t in (("sink", work.sink), ("v_scale", work.v_scale)) if t}
    slots = work.y.tensor.size // work.v_size
    parts = kc.Tensor("parts", "float32", (slots, splits, kc.ceil_div(work.v_size, 4) + 1, 4))
    blocks = work.layout or work.pages
    steps = kc.ceil_div(kc.ceil_div(work.walk(kernel.rows), kernel.keys), splits)
    extents = (work.heads // work.together, splits, tiles)
    grid = kernel.brief and max(extents) <= problem.device.limits["maxComputeWorkgroupsPerDimension"]
    attending = kc.Pass(
        SHADERS / "attention" / f"{kernel.template}.wgsl.jinja",
        bindings=bindings | (result if splits == 1 else {"parts": kc.write(parts, 4)}),
        workgroups=extents if grid else units * splits,
        workgroup_size=kernel.workgroup_size,
        uniforms=uniforms,
        constants={
            "appends": 0,
            **kernel.constants,
            "together": work.together,
            "slices": slices,
            "grid": grid,
            "one_tile": kernel.brief and work.rows <= kernel.rows,
            "one_step": kernel.brief and steps == 1,
            "unmasked": not (work.masks or work.softcap or work.scores or blocks),
            "tile_rows": kernel.rows,
            "tile_keys": kernel.keys,
            "tile_columns": kernel.columns,
            "softcap": bool(work.softcap),
            "masks": {name: mask.kind for name, mask in masks.items()},
            "block": blocks.block if blocks else 0,
        },
        iterations=steps * kernel.iterations + OTHER_ITERATIONS,
        zero_workgroup_memory=False,
    )
    return [attending] if splits == 1 else [attending, _merge(work, parts, result)]


def _merge(work: Attention, parts: kc.Tensor, result: Mapping[str, kc.Binding]) -> kc.Pass:
    slots, splits, vectors, _ = parts.shape
    size, columns, loads = 128, 8, 4
    team = min(next_power_of_two(kc.ceil_div(splits, loads)), size // columns)
    trips = kc.ceil_div(splits, team * loads)
    return kc.Pass(
        SHADERS / "attention" / "merge.wgsl.jinja",
        bindings={"parts": kc.read(parts, 4), **result},
        workgroups=kc.ceil_div(slots * (vectors - 1) * team, size),
        workgroup_size=size,
        uniforms={**_result_uniforms(work), "slots": slots, "splits": splits},
        constants={"team": team, "columns": columns, "loads": loads, "trips": trips, "vectors": vectors - 1},
        iterations=trips + 1,
        zero_workgroup_memory=False,
    )


def _result_uniforms(work: Attention) -> dict[str, Any]:
    axes = zip(("batch", "head", "row"), work.y.strides, strict=False)
    return {
        **{f"slot_{axis}": stride // work.v_size for axis, stride in axes},
        "heads": work.heads,
        "group": work.heads // work.kv_heads,
        "v_size": work.v_size,
        "v_scale_step": int(work.v_scale is not None and work.v_scale.size > 1),
    }


def _uniforms(work: Attention) -> dict[str, Any]:
    uniforms = _result_uniforms(work) | {name: getattr(work, name) for name in ("size", "left", "right")}
    uniforms |= {name: float(getattr(work, name)) for name in ("scale", "softcap", "filter_value")}
    uniforms |= {"batch": work.batch}
    views = {"q": work.q, "k": work.k, "v": work.v}
    for name, view in (views | {f"mask{n}": mask.view for n, mask in enumerate(work.masks)}).items():
        uniforms |= strides_of(name, view)
    if layout := work.layout:
        layouts, edges = layout.rows.shape
        uniforms |= {"layouts": layouts, "blocks": edges - 1, "entries": layout.columns.shape[1]}
    if work.pages:
        uniforms |= {"page_count": work.pages.count, "pages_batch": work.pages.table.shape[1]}
    return uniforms
