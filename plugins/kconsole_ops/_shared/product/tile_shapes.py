"""Lists the tiles of the form `tiled`, and fits them to the tunables, the device and a sum's length."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from kconsole import Device

FRAGMENTS = {16: (4, 4), 32: (8, 4), 48: (4, 12), 64: (8, 8), 96: (8, 12), 128: (16, 8)}
"""In a tile that is not listed, an invocation keeps this many rows and columns. The key is their product."""


@dataclass(frozen=True)
class TileShape:
    rows: int
    columns: int
    fragment: tuple[int, int]
    """An invocation keeps this many rows and columns of y in registers."""
    depth: int
    """The workgroup loads this many terms at once."""
    slices: int = 1
    """So many parts of the workgroup each take the whole tile, and a share of those terms."""
    stages: int = 1

    @property
    def sums(self) -> int:
        return self.fragment[0] * self.fragment[1]

    @property
    def workgroup_size(self) -> int:
        return self.rows * self.columns // self.sums * self.slices

    def memory(self, shared: int = 1) -> int:
        """Return its bytes of workgroup memory, where slices hand over `shared` vectors of sums at once."""
        shares = 16 * shared * self.workgroup_size if self.slices > 1 else 0
        return 4 * self.stages * self.depth * (self.rows + self.columns) + shares

    def shared(self, room: int) -> int:
        """Return how many vectors of sums an invocation hands over at once."""
        fitting = (count for count in (4, 2) if self.sums % (4 * count) == 0 and self.memory(count) <= room)
        return next(fitting, 1)


TILES = (
    TileShape(128, 128, (16, 8), 8, stages=2),
    TileShape(160, 128, (20, 8), 8, stages=2),
    TileShape(64, 256, (16, 8), 8, stages=2),
    TileShape(128, 128, (8, 8), 16),
    TileShape(128, 96, (8, 12), 16),
    TileShape(96, 128, (12, 8), 16),
    TileShape(128, 64, (8, 8), 16),
    TileShape(64, 128, (8, 8), 16),
    TileShape(64, 64, (8, 4), 16),
    TileShape(128, 32, (8, 4), 16),
    TileShape(32, 128, (8, 4), 16),
    TileShape(32, 64, (4, 4), 16),
    TileShape(32, 32, (4, 4), 16),
    TileShape(16, 128, (4, 4), 16),
    TileShape(128, 16, (4, 4), 32),
    TileShape(64, 96, (8, 12), 64, slices=4),
    TileShape(64, 64, (8, 8), 64, slices=4),
    TileShape(64, 48, (4, 12), 64, slices=4),
    TileShape(32, 64, (8, 4), 64, slices=4),
    TileShape(32, 48, (4, 12), 128, slices=8),
    TileShape(32, 32, (4, 4), 128, slices=4),
    TileShape(16, 32, (4, 4), 128, slices=8),
    TileShape(16, 32, (4, 4), 32, slices=4),
    TileShape(16, 16, (4, 4), 128, slices=16),
)
"""Those with slices are for a y that gives each multiprocessor about one tile."""
_TUNABLES = {"rows": "TILE_M", "columns": "TILE_N", "workgroup_size": "WORKGROUP_SIZE", "slices": "SLICES"}


def _unlisted(fixed: Mapping[str, int]) -> Iterator[TileShape]:
    """Yield the listed tiles with the fixed fields in place of their own, where a fragment divides them."""
    for tile in TILES:
        rows, columns = fixed.get("rows", tile.rows), fixed.get("columns", tile.columns)
        slices = fixed.get("slices", 1)
        sums = rows * columns * slices
        for count, (down, across) in FRAGMENTS.items():
            size = sums // count
            wanted = size == fixed["workgroup_size"] if "workgroup_size" in fixed else size <= 256
            if wanted and rows % down == columns % across == 0:
                yield TileShape(rows, columns, (down, across), 16 * min(slices, 4), slices)


def _fitted(tile: TileShape, tunables: Mapping[str, Any], room: int, terms: int) -> TileShape:
    """Give up depth, and then the second stage, that the memory does not hold or the sum does not fill."""
    least = max(4 * tile.slices, 8)
    tile = replace(
        tile, depth=max(tunables["TILE_K"] or tile.depth, least), stages=tunables["STAGES"] or tile.stages
    )
    while not tunables["TILE_K"] and tile.depth > least and (tile.memory() > room or tile.depth >= 2 * terms):
        tile = replace(tile, depth=tile.depth // 2)
    return replace(tile, stages=1) if tile.memory() > room and not tunables["STAGES"] else tile


def tile_shapes(device: Device, tunables: Mapping[str, Any], terms: int) -> list[TileShape]:
    """Return the tiles for so many terms that agree with the tunables and, if any can, fit the device."""
    fixed = {field: tunables[name] for field, name in _TUNABLES.items() if tunables[name]}
    listed = [tile for tile in TILES if all(getattr(tile, field) == value for field, value in fixed.items())]
    room = device.limits["maxComputeWorkgroupStorageSize"]
    tiles = [_fitted(tile, tunables, room, terms) for tile in listed or dict.fromkeys(_unlisted(fixed))]
    return [tile for tile in tiles if tile.memory() <= room] or tiles
