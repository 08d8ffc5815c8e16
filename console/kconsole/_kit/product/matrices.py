"""Holds the tiled form on subgroup matrices, which reaches tensor cores, and its choice of tile."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from kconsole._api.op import Tunable
from kconsole._api.passes import Answer, Slow, Wrong
from kconsole._api.problem import Device, Problem, SubgroupMatrix
from kconsole._api.tensor import ceil_div
from kconsole._kit.product.launch import Kernel, launch
from kconsole._kit.product.problem import K, M, N, Product
from kconsole._kit.product.streamed import FEW, LITTLE_WORK
from kconsole._kit.product.tiled import PROCESSORS, split_counts
from kconsole._kit.workgroups import subgroup_matrix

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
VECTOR = 8
"""Tiles move as vectors of this many float16s."""
SUBGROUPS = 4
MOST_ACCUMULATORS = 32
TILES = (
    (8, 8),
    (8, 4),
    (4, 8),
    (4, 4),
    (2, 8),
    (8, 2),
    (2, 4),
    (4, 2),
    (1, 8),
    (8, 1),
    (1, 4),
    (4, 1),
    (2, 2),
)
"""These are the rows and columns of y in a workgroup, counted in matrices."""


@dataclass(frozen=True)
class Tile:
    rows: int
    columns: int
    grid: tuple[int, int]
    """The subgroups lie in so many rows and columns."""
    accumulators: int
    """Each subgroup holds this many matrices of sums."""
    depth: int

    def vectors(self, product: Product, padding: int) -> dict[str, tuple[int, int]]:
        """Return each operand's rows in workgroup memory, and the vectors from one to the next."""
        shapes = {"a": (self.rows, self.depth), "b": (self.columns, self.depth)}
        laid = {x: shape if product.along_k(x) else shape[::-1] for x, shape in shapes.items()}
        return {x: (rows, (length + padding) // VECTOR) for x, (rows, length) in laid.items()}

    def stage_bytes(self, product: Product, padding: int) -> int:
        return 16 * sum(map(math.prod, self.vectors(product, padding).values()))


def _tiles(
    device: Device, tunables: Mapping[str, Any], product: Product, matrix: SubgroupMatrix
) -> Iterator[Tile]:
    """Yield the tiles that agree with the tunables and fit the workgroup memory."""
    subgroups = tunables["WORKGROUP_SIZE"] // matrix.max_lanes if tunables["WORKGROUP_SIZE"] else SUBGROUPS
    room = device.limits["maxComputeWorkgroupStorageSize"]
    sides = ((tunables["TILE_M"] or m * matrix.m, tunables["TILE_N"] or n * matrix.n) for m, n in TILES)
    for rows, columns in dict.fromkeys(sides):
        grids = [
            (down, subgroups // down)
            for down in range(1, subgroups + 1)
            if subgroups % down == rows % (down * matrix.m) == columns % (subgroups // down * matrix.n) == 0
        ]
        if not grids:
            continue
        grid = min(grids, key=lambda grid: rows // grid[0] + columns // grid[1])
        accumulators = rows * columns // (subgroups * matrix.m * matrix.n)
        if accumulators > MOST_ACCUMULATORS or grid[0] * matrix.m * (columns + 4) * 4 > room:
            continue
        # A narrow tile is bound by memory, and needs more terms to have as many bytes in flight.
        deepest = max(min(128 if accumulators == 1 else 64 if accumulators <= 4 else 32, product.k), 32)
        depths = (
            [tunables["MATRIX_K"]] if tunables["MATRIX_K"] else [d for d in (128, 64, 32, 16) if d <= deepest]
        )
        for depth in depths:
            tile = Tile(rows, columns, grid, accumulators, depth)
            needed = tile.stage_bytes(product, tunables["MATRIX_PADDING"]) * (tunables["STAGES"] or 1)
            if depth % matrix.k == 0 and needed <= room:
                yield tile
                break


def _cost(product: Product, tile: Tile, splits: int) -> float:
    """Guess a large GPU's microseconds for arithmetic, loads and the second pass. It serves only to rank."""
    tiles = product.batches * ceil_div(product.m, tile.rows) * ceil_div(product.n, tile.columns)
    each, trips = ceil_div(tiles * splits, PROCESSORS), ceil_div(product.k, splits * tile.depth)
    reuse = tile.rows * tile.columns / (tile.rows + tile.columns)
    arithmetic = each * tile.rows * tile.columns * (trips * tile.depth + 64) / (8e5 * (reuse / 64) ** 0.6)
    at_once = 2 if tile.accumulators > 8 else 4  # Their registers leave room for so many.
    waiting = 0.7 * (trips + 2) * ceil_div(each, at_once)
    adding = 3 + product.batches * product.m * product.n * splits / 6e5 if splits > 1 else 0
    return math.cbrt(arithmetic**3 + waiting**3) + adding


def matrices(problem: Problem[Any], product: Product) -> Answer:
    """Multiplies tiles as subgroup matrices, on tensor cores, for float16 with many rows or columns."""
    if {product.dtype("a"), product.dtype("b")} != {"float16"}:
        return Wrong("subgroup matrices multiply only float16")
    if isinstance(matrix := subgroup_matrix(problem.device), Wrong):
        return matrix
    if matrix.m % VECTOR or matrix.n % VECTOR or matrix.k % VECTOR:
        return Wrong(f"the sides of the device's subgroup matrices are no multiples of {VECTOR}")
    tunables, counts = problem.tunables, split_counts(problem, product)
    options = [
        (tile, count) for tile in _tiles(problem.device, tunables, product, matrix) for count in counts
    ]
    if not options:
        return Wrong(
            f"the tunables must give each subgroup 1 to {MOST_ACCUMULATORS} whole matrices of {matrix.m} by "
            f"{matrix.n} by {matrix.k}, and a tile that fits the workgroup memory"
        )
    tile, splits = min(options, key=lambda option: _cost(product, *option))
    padding, room = tunables["MATRIX_PADDING"], problem.device.limits["maxComputeWorkgroupStorageSize"]
    # A second stage saves a barrier. Small tiles gain more from the room for further workgroups.
    two = tile.accumulators > 8 and 2 * tile.stage_bytes(product, padding) <= room
    along_k, size = {x: product.along_k(x) for x in "ab"}, math.prod(tile.grid) * matrix.max_lanes
    # Small matrices take many instructions, and llvmpipe would compile a whole tile of them for a minute.
    unrolled = matrix.k if matrix.k == VECTOR else tile.depth
    kernel = Kernel(
        "matrices",
        size,
        tile.rows,
        tile.columns,
        units=1,
        stride=unrolled // 2,
        widths={
            "a": product.width("a", K if along_k["a"] else M, VECTOR),
            "b": product.width("b", K if along_k["b"] else N, VECTOR),
            "y": product.width("y", N),
        },
        constants={
            "matrix": matrix,
            "tile": {"a": tile.rows, "b": tile.columns},
            "subgroups": dict(zip("ab", tile.grid, strict=True)),
            "laid": tile.vectors(product, padding),
            "along_k": along_k,
            "depth": tile.depth,
            "unrolled": unrolled,
            "stages": tunables["STAGES"] or 1 + two,
        },
        tail=tile.depth + tile.rows * tile.columns // (4 * size) + 2 * tile.rows // matrix.m,
    )
    passes = launch(problem, product, kernel, splits)
    if isinstance(passes, Wrong) or product.loads:
        return passes
    if min(product.m, product.n) < FEW:
        return Slow(f"an operand has fewer than {FEW} vectors, so the matrices would be nearly empty", passes)
    if math.prod(product.extents) <= LITTLE_WORK:
        return Slow("there is too little work for tiles to fill the GPU", passes)
    return passes
