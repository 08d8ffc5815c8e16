"""Holds the tiled form on subgroup matrices, which reaches tensor cores."""

from __future__ import annotations

import math
from typing import Any

from kconsole import Answer, Problem, Slow, Tunable, Wrong
from kconsole.kit import subgroup_matrix
from kconsole_ops._shared.product.launch import Kernel, chunk_of, launch
from kconsole_ops._shared.product.matrix_tiles import (
    MOST_ACCUMULATORS,
    VECTOR,
    cost,
    operand_width,
    tiles,
    unrolls,
)
from kconsole_ops._shared.product.problem import LONGEST_CHAIN, N, Product
from kconsole_ops._shared.product.realign import realigned
from kconsole_ops._shared.product.streamed import FEW, LITTLE_WORK
from kconsole_ops._shared.product.tiled import split_counts

MATRIX_TUNABLES = (
    Tunable(
        "MATRIX_K",
        0,
        (0, 16, 32, 64, 128),
        (0, 32, 64),
        "Terms that a tile of subgroup matrices loads at once. At 0 the variant chooses.",
    ),
    Tunable(
        "MATRIX_PADDING",
        8,
        (0, 8, 16, 24),
        (8,),
        "Spare float16s behind each row of such a tile, for the banks.",
    ),
)


def matrices(problem: Problem[Any], product: Product) -> Answer:
    """Multiplies tiles as subgroup matrices, on tensor cores, for float16 with many rows or columns."""
    if {product.dtype("a"), product.dtype("b")} != {"float16"}:
        return Wrong("subgroup matrices multiply only float16")
    if isinstance(matrix := subgroup_matrix(problem.device), Wrong):
        return matrix
    if any(side < VECTOR or side.bit_count() > 1 for side in (matrix.m, matrix.n, matrix.k)):
        return Wrong(f"the sides of the device's subgroup matrices are no powers of two from {VECTOR}")
    if any(problem.tunables[name].bit_count() > 1 for name in ("TILE_M", "TILE_N")):
        return Wrong("TILE_M and TILE_N must be powers of two")
    product, copies = realigned(problem, product)
    room = problem.device.limits["maxComputeWorkgroupStorageSize"]
    counts = [problem.tunables["SPLIT_K"]] if problem.tunables["SPLIT_K"] else split_counts(problem, product)
    options = [(tile, count) for tile in tiles(product, matrix, problem.tunables, room) for count in counts]
    if not options:
        return Wrong(
            f"the tunables must give each subgroup 1 to {MOST_ACCUMULATORS} whole matrices of {matrix.m} by "
            f"{matrix.n} by {matrix.k}, and a tile that fits the workgroup memory"
        )
    tile, splits = min(options, key=lambda option: cost(option[0], option[1], room))
    unrolled = tile.depth // tile.grid[2] if unrolls(matrix) else matrix.k
    chunk = chunk_of(problem, product, splits)
    rows, columns = tile.sides.values()
    clearing = 2 * (rows + columns) * tile.depth * max(tile.spans.values()) // (VECTOR * tile.size)
    kernel = Kernel(
        "matrices",
        tile.size,
        rows,
        columns,
        units=1,
        stride=unrolled // 2,
        widths={
            "a": operand_width(product, "a"),
            "b": operand_width(product, "b"),
            "y": product.width("y", N),
        },
        constants={
            "matrix": matrix,
            "tile": tile.sides,
            "subgroups": dict(zip("abk", tile.grid, strict=True)),
            "laid": tile.laid,
            "along_k": {x: product.along_k(x) for x in "ab"},
            "depth": tile.depth,
            "span": tile.spans,
            "unrolled": unrolled,
            "stages": tile.stages,
            "prefetch": tile.prefetch,
            "defers": tile.defers,
            "ragged": math.gcd(product.k, chunk) % (tile.depth * max(tile.spans.values())) != 0,
            "one_row": product.batches == 1 and product.m <= rows and product.k <= chunk,
            "most_terms": LONGEST_CHAIN,
        },
        tail=tile.depth + clearing + rows * columns // (4 * tile.size) + 2 * rows // matrix.m,
    )
    passes = launch(problem, product, kernel, splits)
    if isinstance(passes, Wrong):
        return passes
    passes = copies + passes
    if product.loads:
        return passes
    if min(product.m, product.n) < FEW:
        return Slow(f"an operand has fewer than {FEW} vectors, so the matrices would be nearly empty", passes)
    if math.prod(product.extents) <= LITTLE_WORK:
        return Slow("there is too little work for tiles to fill the GPU", passes)
    return passes
