"""Plans the one compaction, which numbers the positions that pass a test, in order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import kconsole as kc
from kconsole.kit import previous_power_of_two
from kconsole_ops.selection.common import launch, words


def compact(
    problem: kc.Problem[Any],
    template: str,
    count: int,
    total: int,
    *,
    tested: Mapping[str, kc.Binding],
    emitted: Mapping[str, kc.Binding],
    uniforms: Mapping[str, int] | None = None,
    test_iterations: int = 0,
    constants: Mapping[str, Any] | None = None,
) -> list[kc.Pass]:
    """Count each tile, scan the counts, and emit. Of `count` positions, `total` are kept.

    The template's `is_kept` reads `tested`, and its `emit` also uses `emitted`.
    """
    size = problem.tunables["WORKGROUP_SIZE"]
    room = problem.device.limits["maxComputeWorkgroupStorageSize"] // (4 * size) - 2
    loads = min(problem.tunables["LOADS"], previous_power_of_two(room))
    tiles = kc.ceil_div(count, size * loads)

    def step(bindings: Mapping[str, kc.Binding], *, counting: bool) -> kc.Pass:
        return launch(
            problem,
            template,
            {**tested, **bindings},
            tiles * size,
            {"count": count, "total": total, **(uniforms or {})},
            iterations=loads * (3 + test_iterations),
            loads=loads,
            counting=counting,
            **(constants or {}),
        )

    if tiles == 1:
        return [step(emitted, counting=False)]
    counts, starts = words("tile_counts", tiles), words("tile_starts", tiles)
    return [
        replace(step({"tile_counts": kc.write(counts)}, counting=True), label="count"),
        *problem.select("CumSum", {"x": counts}, {"y": starts}, attrs={"axis": 0, "exclusive": 1}),
        step({**emitted, "tile_starts": kc.read(starts)}, counting=False),
    ]
