"""Plans GroupNorm where the channels are the last axis, so that a group is no run of memory."""

from __future__ import annotations

import math
from typing import Any

import kconsole as kc
from kconsole.kit import AxisSplit, View, boxes, largest_workgroup, next_power_of_two, previous_power_of_two
from kconsole_ops._shared.vector_map import VectorMap, map_passes
from kconsole_ops.normalisation import common
from kconsole_ops.normalisation.grouping import Grouping

CHUNK_PIXELS = kc.Tunable(
    "CHUNK_PIXELS",
    0,
    (0, 4, 8, 16, 32, 64, 128),
    doc="With the channels last, the pixels that an invocation measures. 0 follows the size of the problem.",
)
LOADS = 16
INVOCATIONS = 1 << 17
"""With `LOADS` loads each in flight, this many keep a large GPU's memory busy."""


def channels_last_passes(problem: kc.Problem[Any], grouping: Grouping) -> list[kc.Pass]:
    x, split = problem["X"], AxisSplit(grouping.shape[0], grouping.pixels, grouping.channels)
    size = problem.tunables["WORKGROUP_SIZE"] or 256
    width = math.gcd(2, split.inner)
    spread = previous_power_of_two(x.size // width // INVOCATIONS)
    pixels = problem.tunables["CHUNK_PIXELS"] or min(max(spread, 16), 64)
    chunks = kc.ceil_div(split.length, pixels)
    parts = {n: kc.Tensor(n, "float32", (split.outer, chunks, split.inner)) for n in ("means", "squares")}
    factors = {n: kc.Tensor(n, "float32", (split.outer, split.inner)) for n in ("gain", "shift")}
    geometry = {"pixels": split.length, "chunk_pixels": pixels, "all_chunks": chunks}

    passes = []
    for box in boxes(problem, (split.outer, chunks), {"x": split.segment_view(x, pixels)}):
        images, own = box.ranges
        count = len(images) * len(own) * split.inner // width
        place = {
            "first_image": images.start,
            "first_chunk": own.start,
            "origin": box.windows["x"].start // width,
        }
        passes.append(
            kc.Pass(
                common.FOLDER / "measure_channels.wgsl.jinja",
                bindings={"x": kc.read(x, width, box.windows["x"])}
                | {name: kc.write(tensor, width) for name, tensor in parts.items()},
                workgroups=kc.ceil_div(count, size),
                workgroup_size=size,
                uniforms={
                    **geometry,
                    **place,
                    "count": count,
                    "chunks": len(own),
                    "values": split.inner // width,
                },
                constants={"loads": LOADS},
                iterations=pixels // LOADS,
            )
        )

    each, rows = split.inner // grouping.groups, split.outer * grouping.groups
    if each * chunks > 16 * size and not problem.tunables["WORKGROUP_SIZE"]:
        size = min(1024, largest_workgroup(problem.device, 12))
    team = min(next_power_of_two(each * chunks), size)
    merge = kc.Pass(
        common.FOLDER / "merge_groups.wgsl.jinja",
        bindings={
            name: kc.read(t) for name, t in (parts | {n: problem[n] for n in ("gamma", "beta")}).items()
        }
        | {name: kc.write(tensor) for name, tensor in factors.items()},
        workgroups=kc.ceil_div(rows, size // team),
        workgroup_size=size,
        uniforms=common.uniforms(grouping.epsilon, each * split.length)
        | {**geometry, "rows": rows, "groups": grouping.groups, "each": each},
        constants={"team": team, "subgroups": "subgroups" in problem.device.features},
        iterations=3 * kc.ceil_div(each * chunks, team) + team // 8,
        zero_workgroup_memory=False,
    )
    apply = VectorMap(
        template=common.FOLDER / "scale_channels.wgsl.jinja",
        inputs={"x": x},
        outputs={"y": problem["Y"]},
        extents=(split.outer, split.length, split.inner),
        views={name: View(tensor, (split.inner, 0, 1)) for name, tensor in factors.items()},
        constants={"kind": "Swish" if grouping.silu else "Identity"},
    )
    return [*passes, merge, *map_passes(problem, apply)]
