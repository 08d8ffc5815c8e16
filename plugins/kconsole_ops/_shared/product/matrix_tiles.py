"""Holds the tiles of the product on subgroup matrices, and the estimate by which one is chosen."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from kconsole import SubgroupMatrix, ceil_div
from kconsole_ops._shared.product.problem import K, M, N, Product
from kconsole_ops._shared.product.tiled import PROCESSORS

VECTOR = 8
"""Tiles move as vectors of this many float16s."""
MOST_ACCUMULATORS = 32
MOST_REGISTERS = 255
"""An invocation that needs more spills them, which takes about three times as long."""


@dataclass(frozen=True)
class Shape:
    rows: int
    columns: int
    """These count matrices."""
    subgroups: int
    depth: int
    """A step sums this many terms."""
    slices: int = 1
    """So many subgroups share the terms of a step, and add their sums at the end."""
    stages: int = 1
    prefetch: int = 1
    """Registers hold the operands of this many steps: one, or an even number."""
    defers: bool = True
    """Matrices are multiplied while the next ones load, which takes registers for both."""


_WIDE = (
    Shape(8, 16, 8, 32),
    Shape(8, 8, 4, 32),
    Shape(8, 8, 8, 64, slices=2),
    Shape(4, 8, 4, 32),
    Shape(4, 8, 8, 64, prefetch=2),
    Shape(4, 4, 4, 64, prefetch=2),
    Shape(4, 4, 4, 32),
    Shape(2, 8, 8, 64, prefetch=2),
    Shape(1, 8, 8, 64, prefetch=2),
    Shape(2, 4, 8, 64, slices=4, stages=2, prefetch=8),
    Shape(1, 4, 8, 64, slices=2, prefetch=4),
    Shape(2, 2, 8, 128, slices=8, stages=2, prefetch=10, defers=False),
    Shape(1, 2, 8, 128, slices=8, stages=2, prefetch=12),
    Shape(2, 2, 2, 32),
)
SHAPES = (*_WIDE, *(replace(s, rows=s.columns, columns=s.rows) for s in _WIDE if s.rows != s.columns))


def operand_width(product: Product, name: str) -> int:
    """Return the elements in one load of an operand."""
    axis = K if product.along_k(name) else M if name == "a" else N
    if axis != K and name in product.views and product.views[name].aligned(axis, VECTOR):
        return VECTOR  # What lies past the end of a row only reaches sums that are dropped.
    return product.width(name, axis, VECTOR)


@dataclass(frozen=True)
class Tile:
    """A tile is a shape that is fitted to a product and a device. Its mappings have the keys a and b."""

    product: Product
    matrix: SubgroupMatrix
    sides: Mapping[str, int]
    grid: tuple[int, int, int]
    """The subgroups lie in so many rows, columns and slices."""
    depth: int
    stages: int
    prefetch: int
    defers: bool
    padding: int
    doubled: str = ""
    """This operand moves two steps' terms at a time."""

    @property
    def size(self) -> int:
        return math.prod(self.grid) * self.matrix.max_lanes

    @property
    def spans(self) -> dict[str, int]:
        return {x: 1 + (x == self.doubled) for x in "ab"}

    @property
    def laid(self) -> dict[str, tuple[int, int]]:
        """Each operand has so many rows in workgroup memory, and so many vectors from one to the next."""
        laid = {}
        for x, span in self.spans.items():
            rows, length = (self.sides[x], self.depth * span)[:: 1 if self.product.along_k(x) else -1]
            laid[x] = rows, (length + self.padding) // VECTOR
        return laid

    @property
    def bytes(self) -> int:
        """The workgroup memory holds the stages, and later a row of each subgroup's sums."""
        sums = self.grid[2] * self.grid[0] * self.matrix.m * (self.sides["b"] // 4 + 2)
        return 16 * max(self.stages * sum(map(math.prod, self.laid.values())), sums)

    @property
    def part(self) -> tuple[int, int]:
        """A subgroup has so many rows and columns of y."""
        return self.sides["a"] // self.grid[0], self.sides["b"] // self.grid[1]

    @property
    def registers(self) -> int:
        """An invocation needs about this many, for its sums, two sets of matrices, and what it fetches."""
        matrices = (math.prod(self.part) + sum(self.part) * self.matrix.k) // self.matrix.max_lanes
        fetched = sum(
            ceil_div(self.sides[x] * self.depth * span, VECTOR * self.size) * self._vector_registers(x)
            for x, span in self.spans.items()
        )
        return matrices + self.prefetch * fetched + 20

    def _vector_registers(self, name: str) -> int:
        if load := self.product.loads.get(name):
            return 4 if load.halves else 10
        return 7 if operand_width(self.product, name) == 1 else 4


def tiles(product: Product, matrix: SubgroupMatrix, tunables: Mapping[str, Any], room: int) -> list[Tile]:
    """Return the known tiles that agree with the tunables, or else those that can be made to."""
    given = {
        "rows": tunables["TILE_M"] // matrix.m if tunables["TILE_M"] else None,
        "columns": tunables["TILE_N"] // matrix.n if tunables["TILE_N"] else None,
        "subgroups": tunables["WORKGROUP_SIZE"] // matrix.max_lanes if tunables["WORKGROUP_SIZE"] else None,
        "depth": tunables["MATRIX_K"] or None,
        "stages": tunables["STAGES"] or None,
    }
    fixed = {field: value for field, value in given.items() if value is not None}
    known = [shape for shape in SHAPES if replace(shape, **fixed) == shape]
    for shapes in (known, dict.fromkeys(replace(shape, **fixed) for shape in SHAPES)):
        arranged = (_arranged(product, matrix, shape, tunables["MATRIX_PADDING"]) for shape in shapes)
        if found := [_widened(tile, room) for tile in arranged if tile and tile.bytes <= room]:
            return found
    return []


def _grids(shape: Shape, matrix: SubgroupMatrix) -> Iterator[tuple[int, int, int]]:
    counts = [2**power for power in range(shape.subgroups.bit_length())]
    for down, across in itertools.product(counts, counts):
        slices = shape.subgroups // (down * across)
        whole = (
            slices and shape.rows % down == shape.columns % across == shape.depth % (slices * matrix.k) == 0
        )
        if whole and 0 < shape.rows * shape.columns <= MOST_ACCUMULATORS * down * across:
            yield down, across, slices


def _arranged(product: Product, matrix: SubgroupMatrix, shape: Shape, padding: int) -> Tile | None:
    grid = min(
        _grids(shape, matrix),
        key=lambda grid: (abs(grid[2] - shape.slices), shape.rows // grid[0] + shape.columns // grid[1]),
        default=None,
    )
    if grid is None:
        return None
    sides = {"a": shape.rows * matrix.m, "b": shape.columns * matrix.n}
    steps = 2 * ceil_div(product.k, 2 * shape.depth) if product.k > shape.depth and unrolls(matrix) else 1
    prefetch = min(shape.prefetch, steps)
    tile = Tile(product, matrix, sides, grid, shape.depth, shape.stages, prefetch, shape.defers, padding)
    while tile.prefetch > 1 and tile.registers > MOST_REGISTERS:
        tile = replace(tile, prefetch=max(tile.prefetch - 2, 1))
    return tile


def unrolls(matrix: SubgroupMatrix) -> bool:
    """Small matrices take many instructions, and llvmpipe would compile a whole step of them for a minute."""
    return matrix.k > VECTOR


def _widened(tile: Tile, room: int) -> Tile:
    """Load whole cache lines of an operand that runs along k, where no workgroup loses its room by that."""
    product = tile.product
    short = (tile.depth, tile.stages, tile.prefetch) == (32, 1, 1)
    if not short or not unrolls(tile.matrix) or product.k % (2 * tile.depth):
        return tile
    names = [x for x in "ab" if product.along_k(x)]
    if product.loads:  # They need more registers than is estimated, so only the smaller operand can grow.
        names = [
            x for x, load in product.loads.items() if load.halves and tile.sides[x] < max(tile.sides.values())
        ]
    for name in sorted(names, key=tile.sides.__getitem__, reverse=True):
        wider = replace(tile, doubled=name)
        if wider.registers <= MOST_REGISTERS and _resident(wider, room) == _resident(tile, room):
            return wider
    return tile


def _resident(tile: Tile, room: int) -> int:
    """Return the workgroups on one multiprocessor. Under Vulkan, NVIDIA's share the limit of one."""
    registers = tile.size * ceil_div(tile.registers, 8) * 8
    return min(room // tile.bytes, max(65536 // registers, 1))


def cost(tile: Tile, splits: int, room: int) -> float:
    """Estimate an H200's microseconds. It serves only to rank."""
    product, (rows, columns) = tile.product, tile.sides.values()
    count = product.batches * ceil_div(product.m, rows) * ceil_div(product.n, columns) * splits
    each, steps = ceil_div(count, PROCESSORS), ceil_div(product.k, splits * tile.depth)
    reads = sum(tile.part) * tile.grid[0] * tile.grid[1]
    fetched = sum(side * (1.5 if x in product.loads else 1) for x, side in tile.sides.items())
    step = tile.depth * (2.2e-7 * rows * columns + 6e-6 * reads + 2.5e-5 * fetched)
    last = 1e-4 * rows * columns * tile.grid[2]
    busy = each * (steps * step + last) * (3 if tile.registers > MOST_REGISTERS else 1)
    alone = 1.5 + last + steps * max(0.25 / tile.stages + 0.6 * step, 0.7 / tile.prefetch)
    waiting = ceil_div(each, _resident(tile, room)) * alone
    adding = 2.3 + product.batches * product.m * product.n * splits / 1.5e6 if splits > 1 else 0
    memory = product.batches * product.k * (product.m + product.n) / 1.5e6
    return float((busy**4 + waiting**4 + memory**4) ** 0.25 + adding)
