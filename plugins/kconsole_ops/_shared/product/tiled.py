"""Holds the form for products that are bound by arithmetic, and its choice of tile."""

from __future__ import annotations

import math
from typing import Any

from kconsole import Answer, Problem, Wrong, ceil_div
from kconsole_ops._shared.product.launch import CHUNK_STEP, Kernel, chunk_of, launch
from kconsole_ops._shared.product.problem import K, M, N, Product
from kconsole_ops._shared.product.tile_shapes import TileShape, tile_shapes

PROCESSORS = 132
"""A large GPU has this many multiprocessors. WebGPU does not tell, and a smaller GPU loses little."""
MEMORY, REGISTERS = 48 << 10, 1 << 16
"""The workgroups on one multiprocessor share so many bytes of workgroup memory, and so many registers."""
SPLITS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256, 512)


def split_counts(problem: Problem[Any], product: Product) -> list[int]:
    """Return the numbers of parts into which tiles might cut K."""
    most = min(
        product.k // CHUNK_STEP,
        problem.device.limits["maxStorageBufferBindingSize"] // (8 * math.prod(product.extents[:K])),
    )
    return [count for count in SPLITS if count <= max(most, 1)]


def _width(product: Product, name: str) -> int:
    return product.width(name, K if product.along_k(name) else M if name == "a" else N)


def _load_cost(product: Product, name: str) -> int:
    """Return the multiply-adds that take as long as bringing one term of an operand into its tile."""
    if load := product.loads.get(name):
        return 12 if max(load.widths.values(), default=1) > 1 else 35
    return 12 if _width(product, name) > 1 else 21


def _cost(product: Product, load_costs: tuple[int, int], tile: TileShape, splits: int) -> float:
    """Estimate an H200's microseconds, by a fit to some 400 timings. It serves only to rank."""
    chunk = max(ceil_div(product.k, splits * CHUNK_STEP), 1) * CHUNK_STEP
    splits, trips = max(ceil_div(product.k, chunk), 1), ceil_div(min(chunk, product.k), tile.depth)
    area = tile.rows * tile.columns
    work = (area + tile.rows * load_costs[0] + tile.columns * load_costs[1]) * tile.depth / 231e3

    def wave(workgroups: int) -> float:
        # A scheduler needs several subgroups to issue at its full rate, and no trip is quicker than a load.
        stalls = 0.38 / (workgroups * tile.workgroup_size / 128) ** 2
        busy = workgroups * work * (1 + stalls) + (0.21 / workgroups if tile.stages == 1 else 0)
        return trips * math.cbrt(busy**3 + 0.54**3) + 0.87 + workgroups * area * math.sqrt(tile.slices) / 2e4

    registers = tile.workgroup_size * min(tile.sums * 5 // 4 + 60, 255)
    resident = max(min(MEMORY // (tile.memory(4) + 1024), REGISTERS // registers), 1)
    tiles = product.batches * ceil_div(product.m, tile.rows) * ceil_div(product.n, tile.columns)
    waves, rest = divmod(ceil_div(tiles * splits, PROCESSORS), resident)
    # The pass that adds the parts has no arithmetic to hide scattered stores behind.
    accesses = product.batches * product.m * product.n * (splits + (8 if product.scatter_width == 1 else 0))
    adding = 2.9 + accesses / 1.24e6 if splits > 1 else 0
    return waves * wave(resident) + (wave(rest) if rest else 0) + adding


def tiled(problem: Problem[Any], product: Product) -> Answer:
    """Keeps tiles of a and b in workgroup memory and of y in registers, for many rows and columns."""
    counts = [problem.tunables["SPLIT_K"]] if problem.tunables["SPLIT_K"] else split_counts(problem, product)
    tiles = tile_shapes(problem.device, problem.tunables, product.k)
    if not tiles:
        return Wrong(
            "TILE_M * TILE_N * SLICES / WORKGROUP_SIZE must come to between 16 and 128 sums an invocation, "
            "in blocks of 4 by 4"
        )
    load_costs = _load_cost(product, "a"), _load_cost(product, "b")
    options = ((tile, count) for tile in tiles for count in counts)
    tile, splits = min(options, key=lambda option: _cost(product, load_costs, *option))
    chunk = min(chunk_of(problem, product, splits), product.k)
    kernel = Kernel(
        "tiled",
        tile.workgroup_size,
        tile.rows,
        tile.columns,
        units=1,
        stride=tile.depth,
        widths={"a": _width(product, "a"), "b": _width(product, "b"), "y": product.width("y", N)},
        constants={
            "tile": {"a": tile.rows, "b": tile.columns},
            "fragment": dict(zip("ab", tile.fragment, strict=True)),
            "along_k": {name: product.along_k(name) for name in "ab"},
            "depth": tile.depth,
            "slices": tile.slices,
            "stages": tile.stages,
            "shared": tile.shared(problem.device.limits["maxComputeWorkgroupStorageSize"]),
            "ragged": math.gcd(product.k, chunk) % tile.depth != 0,
            # A condition keeps the compiler from moving the fetch in among the arithmetic.
            "fetch_first": tile.slices > 1 or (tile.stages == 1 and not product.loads),
        },
    )
    return launch(problem, product, kernel, splits)
