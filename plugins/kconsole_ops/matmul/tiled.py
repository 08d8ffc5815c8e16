"""The variant for products that are bound by arithmetic, and its choice of tile."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole_ops.matmul.launch import Kernel, launch
from kconsole_ops.matmul.product import K, M, N, Product, product_of

PROCESSORS = 132
"""Multiprocessors of a large GPU. WebGPU does not tell, and a smaller GPU loses little by the guess."""
FRAGMENTS = {16: (4, 4), 32: (8, 4), 64: (8, 8), 128: (16, 8)}
"""The rows and columns of y that an invocation keeps in registers, by their product."""


@dataclass(frozen=True)
class Tile:
    rows: int
    columns: int
    workgroup_size: int
    efficiency: float
    """Its rate on a large product, as a share of the best tile's."""


TILES = (
    Tile(128, 128, 256, 1.0),
    Tile(128, 64, 128, 0.95),
    Tile(64, 128, 128, 0.95),
    Tile(64, 64, 128, 0.8),
    Tile(32, 128, 128, 0.7),
    Tile(128, 32, 128, 0.7),
    Tile(32, 32, 64, 0.5),
    Tile(16, 128, 128, 0.5),
    Tile(128, 16, 128, 0.5),
)


def _cost(product: Product, tile: Tile, splits: int) -> float:
    """An estimate in microseconds, good for ranking only."""
    groups = (
        product.batches * kc.ceil_div(product.m, tile.rows) * kc.ceil_div(product.n, tile.columns) * splits
    )
    each = kc.ceil_div(groups, PROCESSORS)
    occupancy = min(1.0, (each * tile.workgroup_size / 512) ** 0.4)
    depth = kc.ceil_div(product.k, splits) + 32
    cost: float = each * tile.rows * tile.columns * depth / (tile.efficiency * occupancy * 165e3)
    if splits > 1:
        cost += 2.5 + product.batches * product.m * product.n * splits * 8 / 3e6
    return cost


def _choose(problem: kc.Problem[Any], product: Product) -> tuple[Tile, int] | None:
    """The cheapest tile and split that agree with the tunables."""
    rows, columns, size = (problem.tunables[name] for name in ("TILE_M", "TILE_N", "WORKGROUP_SIZE"))
    tiles = []
    for tile in TILES:
        r, c = rows or tile.rows, columns or tile.columns
        sums = tile.rows * tile.columns // tile.workgroup_size
        invocations = size or min(max(r * c // sums, 16), 256)
        if r * c // invocations in FRAGMENTS:
            tiles.append(Tile(r, c, invocations, tile.efficiency))
    counts = [
        s for s in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 512) if s == 1 or s * 32 <= product.k
    ]
    options = [(tile, splits) for tile in tiles for splits in counts]
    return min(options, key=lambda option: _cost(product, *option), default=None)


def tiled(problem: kc.Problem[Any]) -> kc.Answer:
    """Tiles of a and b in workgroup memory and of y in registers, for matrices with many rows and columns."""
    product = product_of(problem)
    chosen = _choose(problem, product)
    if chosen is None:
        return kc.Wrong("TILE_M * TILE_N / WORKGROUP_SIZE must come to between 16 and 128 sums an invocation")
    tile, splits = chosen
    memory = problem.device.limits["maxComputeWorkgroupStorageSize"]
    line = (tile.rows + tile.columns + 32 * problem.tunables["X_PAD"]) * 4
    depth = problem.tunables["TILE_K"] or (16 if line * 16 <= memory and product.k > 8 else 8)
    stages = 2 if problem.tunables["DOUBLE_BUFFER"] and 2 * line * depth <= memory else 1
    rows, columns = FRAGMENTS[tile.rows * tile.columns // tile.workgroup_size]
    if problem.tunables["X_WIDE"]:
        rows, columns = columns, rows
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
            "pad": problem.tunables["X_PAD"],
            "warp": problem.tunables["X_WARP"],
        },
    )
    return launch(problem, product, kernel, splits)
