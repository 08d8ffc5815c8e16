"""Holds the forms for a few rows against `Weights`, which are bound by reading those."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from kconsole._api.op import Tunable
from kconsole._api.passes import Answer, Slow, Wrong
from kconsole._api.problem import Problem
from kconsole._api.tensor import ceil_div
from kconsole._kit.product.launch import BUSY_INVOCATIONS, Kernel, launch
from kconsole._kit.product.problem import K, N, Product
from kconsole._kit.product.streamed import FEW
from kconsole._kit.product.variants import TILED_FORMS, TUNABLES, Form
from kconsole._kit.product.weights import WeightLoad
from kconsole._kit.workgroups import next_power_of_two

MOST_ROWS = 4
"""An invocation multiplies each weight with at most this many rows of a."""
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
    objection = f"there are more than {FEW} rows, so tiles would reuse more" if product.m > FEW else None
    return _dots(problem, product, rows, objection)


WEIGHT_FORMS: tuple[Form, ...] = (one_row, few_rows, *TILED_FORMS)
"""These take a product whose b is a `WeightLoad`, and whose a runs along k."""


def _dots(problem: Problem[Any], product: Product, rows: int, objection: str | None) -> Answer:
    load = product.loads["b"]
    if not (isinstance(load, WeightLoad) and load.weights.aligned):
        return Wrong("a row of the weights is not a whole number of words")
    load, terms = load.widest()
    a_width = product.width("a", K, min(terms, 8))
    # Lanes read a at strides of `terms`, so where those are long, each load should serve more weights.
    columns = problem.tunables["TEAM_N"] or (8 if rows == 1 and terms // a_width > 4 else 4)
    units = product.batches * ceil_div(product.m, rows) * ceil_div(product.n, columns)
    loads = ceil_div(product.k, terms)
    size = problem.tunables["WORKGROUP_SIZE"] or max(problem.tunables["TEAM"], 128)
    wanted = min(next_power_of_two(loads), max(next_power_of_two(BUSY_INVOCATIONS // units), 32))
    team = min(problem.tunables["TEAM"] or wanted, size)
    kernel = Kernel(
        "weight_dots",
        size,
        rows,
        columns,
        units=size // team,
        stride=team * terms,
        widths={"a": a_width, "y": product.width("y", N)},
        constants={
            "rows": rows,
            "columns": columns,
            "team": team,
            "terms": terms,
            "ragged": product.k % terms != 0,
            "subgroups": "subgroups" in problem.device.features,
        },
        tail=rows * columns * team // 64,
    )
    splits = max(min(BUSY_INVOCATIONS // (2 * units * team), loads // (4 * team)), 1)
    passes = launch(problem, replace(product, loads={**product.loads, "b": load}), kernel, splits)
    return Slow(objection, passes) if objection and not isinstance(passes, Wrong) else passes
