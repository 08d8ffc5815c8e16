"""Holds the form for products that are bound by arithmetic, and its choice of tile."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from kconsole._api.passes import Answer, Wrong
from kconsole._api.problem import Problem
from kconsole._api.tensor import ceil_div
from kconsole._kit.product.launch import CHUNK_STEP, Kernel, launch
from kconsole._kit.product.problem import K, M, N, Product

PROCESSORS = 132
"""A large GPU has this many multiprocessors. WebGPU does not tell, and a smaller GPU loses little."""
FRAGMENTS = {16: (4, 4), 32: (8, 4), 64: (8, 8), 128: (16, 8)}
"""An invocation keeps this many rows and columns of y in registers. The key is their product."""


@dataclass(frozen=True)
class TileShape:
    rows: int
    columns: int
    workgroup_size: int
    depth: int
    efficiency: float
    """This is its rate on a large product, as a share of the best tile's."""


TILES = (
    TileShape(128, 128, 128, 8, 1.0),
    TileShape(128, 128, 256, 16, 0.86),
    TileShape(128, 64, 256, 16, 0.73),
    TileShape(32, 128, 128, 16, 0.73),
    TileShape(128, 32, 128, 16, 0.71),
    TileShape(64, 64, 256, 16, 0.69),
    TileShape(32, 64, 128, 16, 0.53),
    TileShape(16, 128, 128, 16, 0.52),
    TileShape(32, 32, 64, 16, 0.5),
    TileShape(128, 16, 128, 32, 0.44),
)
SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 512)


def _cost(product: Product, tile: TileShape, splits: int) -> float:
    """Estimate an H200's microseconds for arithmetic, loads and the second pass. It serves only to rank."""
    tiles = product.batches * ceil_div(product.m, tile.rows) * ceil_div(product.n, tile.columns)
    each = ceil_div(tiles * splits, PROCESSORS)
    if tile.rows * tile.columns // tile.workgroup_size == max(FRAGMENTS):
        each += each % 2  # Their registers leave room for two at a time, and one alone is no quicker.
    trips = ceil_div(product.k, splits * tile.depth)
    rate = 175e3 * tile.efficiency * math.sqrt(min(each * tile.workgroup_size / 256, 1))
    arithmetic = each * tile.rows * tile.columns * (trips * tile.depth + 12) / rate
    adding = 3 + product.batches * product.m * product.n * splits / 6e5 if splits > 1 else 0
    return math.cbrt(arithmetic**3 + (0.6 * trips) ** 3) + adding


def _tiles(tunables: Mapping[str, Any]) -> list[TileShape]:
    """Return the known tiles that agree with the tunables, or else those that can be made to."""
    names = {"rows": "TILE_M", "columns": "TILE_N", "workgroup_size": "WORKGROUP_SIZE"}
    fixed = {field: tunables[name] for field, name in names.items() if tunables[name]}
    known = [tile for tile in TILES if replace(tile, **fixed) == tile]
    if known:
        return known
    tiles = [replace(tile, **fixed) for tile in TILES]
    if "workgroup_size" not in fixed:
        tiles = [replace(t, workgroup_size=min(t.rows * t.columns // 16, 256)) for t in tiles]
    return [t for t in tiles if t.rows * t.columns // t.workgroup_size in FRAGMENTS]


def split_counts(problem: Problem[Any], product: Product) -> list[int]:
    """Return the numbers of parts into which tiles might cut K."""
    most = min(
        product.k // CHUNK_STEP,
        problem.device.limits["maxStorageBufferBindingSize"] // (8 * math.prod(product.extents[:K])),
    )
    return [count for count in SPLITS if count <= max(most, 1)]


def tiled(problem: Problem[Any], product: Product) -> Answer:
    """Keeps tiles of a and b in workgroup memory and of y in registers, for many rows and columns."""
    counts = split_counts(problem, product)
    options = [(tile, count) for tile in _tiles(problem.tunables) for count in counts]
    if not options:
        return Wrong("TILE_M * TILE_N / WORKGROUP_SIZE must come to between 16 and 128 sums an invocation")
    tile, splits = min(options, key=lambda option: _cost(product, *option))
    terms = problem.device.limits["maxComputeWorkgroupStorageSize"] // ((tile.rows + tile.columns) * 4)
    depth = problem.tunables["TILE_K"] or max(d for d in (8, 16, 32) if d == 8 or d <= min(tile.depth, terms))
    # A second stage saves a barrier. Small workgroups gain more from the room for further workgroups.
    large = tile.workgroup_size >= 256 or min(tile.rows, tile.columns) >= 128
    stages = problem.tunables["STAGES"] or (2 if large and 2 * depth <= terms else 1)
    rows, columns = FRAGMENTS[tile.rows * tile.columns // tile.workgroup_size]
    along_k = {name: product.along_k(name) for name in "ab"}
    kernel = Kernel(
        "tiled",
        tile.workgroup_size,
        tile.rows,
        tile.columns,
        units=1,
        stride=depth,
        widths={
            "a": product.width("a", K if along_k["a"] else M),
            "b": product.width("b", K if along_k["b"] else N),
            "y": product.width("y", N),
        },
        constants={
            "tile": {"a": tile.rows, "b": tile.columns},
            "fragment": {"a": rows, "b": columns},
            "along_k": along_k,
            "depth": depth,
            "stages": stages,
        },
    )
    return launch(problem, product, kernel, splits)
