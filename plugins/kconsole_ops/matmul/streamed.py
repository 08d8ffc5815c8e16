"""The variants for products that are bound by memory: a few vectors against a matrix, and small matrices."""

from __future__ import annotations

from typing import Any

import kconsole as kc
from kconsole_ops._views import power_of_two_above
from kconsole_ops.matmul.launch import SPREAD, launch, streaming
from kconsole_ops.matmul.product import N, Product, product_of

FEW = 8
"""The most vectors that one invocation multiplies with what it reads of the matrix."""
SMALL = 16
"""The most rows and columns of a matrix that would leave tiles nearly empty."""


def _few_rows(problem: kc.Problem[Any]) -> Product:
    """The product with its larger operand as b."""
    product = product_of(problem)
    return product.transposed() if product.m > product.n else product


def _rows(problem: kc.Problem[Any], product: Product, size: int, columns: int) -> int:
    """As many rows as there are, within what the workgroup's memory can add up."""
    fit = problem.device.limits["maxComputeWorkgroupStorageSize"] // (size * columns * 4)
    return max(min(product.m, FEW, fit), 1)


def _answer(passes: list[kc.Pass] | kc.Wrong, objection: str | None) -> kc.Answer:
    return kc.Slow(objection, passes) if objection and not isinstance(passes, kc.Wrong) else passes


def small(problem: kc.Problem[Any]) -> kc.Answer:
    """An invocation sums a few elements alone, for batches of small matrices and for very short sums."""
    product = product_of(problem)
    size = problem.tunables["WORKGROUP_SIZE"] or 128
    columns = product.width("y", N)
    rows = problem.tunables["X_ROWS"] or min(product.m, 4)
    along_k = product.along_k("a") and product.along_k("b")
    kernel = streaming(
        product,
        size,
        rows=rows,
        columns=columns,
        lanes=1,
        unroll=problem.tunables["X_UNROLL"] or 4,
        along_k=along_k,
    )
    fits = product.k <= 4 or (product.k <= 2 * SMALL and max(product.m, product.n) <= SMALL)
    fits = fits or (product.k <= SMALL and min(product.m, product.n) <= FEW)
    objection = None if fits else "the matrices are large enough for invocations to share their loads"
    return _answer(launch(problem, product, kernel, 1), objection)


def dots(problem: kc.Problem[Any]) -> kc.Answer:
    """Neighbouring invocations share a dot product, for a matrix whose rows meet a few vectors."""
    product = _few_rows(problem)
    t = problem.tunables
    size = t["WORKGROUP_SIZE"] or 256
    columns = t["X_COLS"] or (4 if product.m > 1 and product.n >= 4 else 1)
    rows = _rows(problem, product, size, columns)
    units = product.batches * kc.ceil_div(product.m, rows) * kc.ceil_div(product.n, columns)
    unroll = t["X_UNROLL"] or (4 if columns == 1 else 1)
    lanes = min(power_of_two_above(product.k // 16), max(power_of_two_above(SPREAD // units), 32), size)
    lanes = min(t["X_LANES"] or lanes, size)
    splits = min(SPREAD // (units * lanes), product.k // (lanes * 32))
    kernel = streaming(product, size, rows=rows, columns=columns, lanes=lanes, unroll=unroll, along_k=True)
    objection = None
    if product.m > FEW:
        objection = f"both operands have more than {FEW} vectors, so tiles would reuse more"
    elif not product.along_k("b"):
        objection = "the summed axis of the matrix is not its last"
    return _answer(launch(problem, product, kernel, max(splits, 1)), objection)


def columns(problem: kc.Problem[Any]) -> kc.Answer:
    """Neighbouring invocations take neighbouring columns, for a few vectors that meet a matrix's columns."""
    product = _few_rows(problem)
    t = problem.tunables
    size = t["WORKGROUP_SIZE"] or 256
    width = t["X_COLS"] or product.width("b", N)
    rows = _rows(problem, product, size, width)
    across = kc.ceil_div(product.n, width)
    units = product.batches * kc.ceil_div(product.m, rows) * across
    most = size // min(power_of_two_above(across), 32 // width)
    lanes = min(power_of_two_above(product.k // 8), power_of_two_above(SPREAD // units), most)
    lanes = min(t["X_LANES"] or lanes, size)
    splits = min(SPREAD // (units * lanes), product.k // (lanes * 16))
    kernel = streaming(
        product, size, rows=rows, columns=width, lanes=lanes, unroll=t["X_UNROLL"] or 8, along_k=False
    )
    objection = f"both operands have more than {FEW} vectors, so tiles would reuse more"
    return _answer(launch(problem, product, kernel, max(splits, 1)), objection if product.m > FEW else None)
