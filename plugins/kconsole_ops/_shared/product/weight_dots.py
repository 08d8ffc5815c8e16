"""Holds the forms for a few rows against `Weights`, which stream those past the rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from kconsole import Answer, Problem, Slow, Tunable, Wrong, ceil_div
from kconsole.kit import largest_workgroup, next_power_of_two, previous_power_of_two, subgroup_matrix
from kconsole_ops._shared.product.launch import BUSY_INVOCATIONS, Kernel, chunk_of, launch
from kconsole_ops._shared.product.problem import K, Product
from kconsole_ops._shared.product.streamed import FEW
from kconsole_ops._shared.product.variants import TILED_FORMS, TUNABLES, Form
from kconsole_ops._shared.product.weights import WeightLoad

MOST_ROWS = 4
"""An invocation multiplies each weight with at most this many rows of a."""
MOST_PACKED_ROWS = 24
"""Up to this many rows, reading packed weights again from the cache is quicker than tiles of float32."""
LARGEST_TEAM = 256
WEIGHT_TUNABLES = (
    *TUNABLES,
    Tunable(
        "TEAM",
        0,
        (0, 1, 2, 4, 8, 16, 32, 64, 128, 256),
        (0, 16, 32, 64, 128),
        "Invocations that share a dot product with a few rows. At 0 the variant chooses.",
    ),
    Tunable("TEAM_N", 0, (0, 4, 8), doc="Columns of y that a team takes. At 0 the variant chooses."),
)


def one_row(problem: Problem[Any], product: Product) -> Answer:
    """Teams stream the weights past a single row, a block's codes at a load."""
    return _dots(problem, product, 1, "there are several rows" if product.m > 1 else None)


def few_rows(problem: Problem[Any], product: Product) -> Answer:
    """Teams stream the weights past up to four rows, and dequantise each weight once for them."""
    rows = ceil_div(product.m, ceil_div(product.m, MOST_ROWS))
    load = product.loads["b"]
    matrices = load.dtype == "float16" and not isinstance(subgroup_matrix(problem.device), Wrong)
    most = (
        MOST_PACKED_ROWS
        if isinstance(load, WeightLoad) and load.weights.codes.packed and not matrices
        else FEW
    )
    objection = f"there are more than {most} rows, so tiles would reuse more" if product.m > most else None
    return _dots(problem, product, rows, objection)


WEIGHT_FORMS: tuple[Form, ...] = (one_row, few_rows, *TILED_FORMS)
"""These take a product whose b is a `WeightLoad`, and whose a runs along k."""


def _team(product: Product, rows: int, loads: int, packed: bool) -> int:
    """Return how many invocations share a dot product of so many loads."""
    whole = next_power_of_two(loads)
    if packed and rows <= 2 and whole <= LARGEST_TEAM and 4 * loads >= 3 * whole:
        return whole  # Without a loop, all loads are in flight at once.
    units = product.batches * ceil_div(product.m, rows) * ceil_div(product.n, 4)
    filling = next_power_of_two(BUSY_INVOCATIONS // (units if rows <= 2 else 2 * units))
    # With two and a half trips or more, a short last one wastes little.
    most = previous_power_of_two(2 * loads // 5) if packed and loads < whole else whole
    return min(whole, max(min(filling, most, 128), 32))


def _with_scale_runs(load: WeightLoad, terms: int) -> WeightLoad:
    """Bind the scales once more, in runs that cover so many terms, if those are whole words of float16."""
    weights = load.weights
    run = terms // weights.block
    if run < 2 or weights.pitch % terms or load.views["scales"].tensor.dtype != "float16":
        return load
    views = {**load.views, "scale_runs": load.views["scales"]}
    return replace(load, views=views, widths={**load.widths, "scale_runs": run})


def _dots(problem: Problem[Any], product: Product, rows: int, objection: str | None) -> Answer:
    load, tunables, features = product.loads["b"], problem.tunables, problem.device.features
    if not (isinstance(load, WeightLoad) and load.weights.aligned):
        return Wrong("a row of the weights is not a whole number of words")
    load, terms = load.widest()
    packed, points = load.weights.codes.packed, load.weights.zero_points
    a_width, loads = product.width("a", K, min(terms, 8)), ceil_div(product.k, terms)
    team = tunables["TEAM"] or _team(product, rows, loads, packed)
    # More columns share each load of a. That pays where those loads are many, or the GPU is still full.
    wide = terms // a_width > 4 or (packed and team >= loads and product.n * team >= 8 * BUSY_INVOCATIONS)
    columns = tunables["TEAM_N"] or (8 if rows == 1 and wide else 4)
    room = largest_workgroup(problem.device, 5 * rows * columns)
    size = tunables["WORKGROUP_SIZE"] or min(max(team, 128), room)
    team = min(team, size)
    units = product.batches * ceil_div(product.m, rows) * ceil_div(product.n, columns)
    splits = max(min(BUSY_INVOCATIONS // (2 * units * team), loads // (4 * team)), 1)
    once = packed and 0 < product.k <= min(team * terms, chunk_of(problem, product, splits))
    if once and rows == 1 and team >= columns:
        load = _with_scale_runs(load, columns * terms)
    kernel = Kernel(
        "weight_dots",
        size,
        rows,
        columns,
        units=size // team,
        stride=team * terms,
        widths={"a": a_width, "y": 1},
        constants={
            "rows": rows,
            "columns": columns,
            "team": team,
            "sharers": max(team // next_power_of_two(rows * columns), 1),
            "terms": terms,
            "ragged": product.k % terms != 0,
            "once": once,
            "spare": once and team > loads,
            "stepped": packed and product.n % columns == 0,
            "pairs": packed and "shader-f16" in features and (not points or points.dtype == "uint8"),
            "subgroups": "subgroups" in features,
        },
        tail=team // 16,
    )
    passes = launch(problem, replace(product, loads={**product.loads, "b": load}), kernel, splits)
    return Slow(objection, passes) if objection and not isinstance(passes, Wrong) else passes
