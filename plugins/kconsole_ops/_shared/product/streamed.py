"""Holds the forms that are bound by memory: for a few vectors against a matrix, and for small matrices."""

from __future__ import annotations

import math
from typing import Any

from kconsole import Answer, Pass, Problem, Slow, Wrong, ceil_div
from kconsole.kit import largest_workgroup, next_power_of_two
from kconsole_ops._shared.product.launch import BUSY_INVOCATIONS, launch, streaming
from kconsole_ops._shared.product.problem import K, N, Product

FEW = 8
"""One invocation multiplies at most this many vectors with what it reads of the matrix."""
SMALL = 16
"""A matrix of up to this many rows and columns would leave tiles nearly empty."""
LITTLE_WORK = 1 << 24
"""These kernels finish this many multiplications before tiles would have filled the GPU."""
FEW_SUMS = 1 << 14
SHORT_SUM = 128
"""Tiles win even then, unless there are at most `FEW_SUMS` sums, of more terms than this."""
_NO_LOADS = Wrong("it does not take operands that are computed as these are")


def _few_rows(product: Product) -> Product:
    """Return the product with its larger operand as b."""
    return product.transposed() if product.m > product.n and not product.loads else product


def _size(problem: Problem[Any], wanted: int, sums: int) -> int:
    """Return the size of a workgroup whose memory holds `sums` for each invocation."""
    return int(problem.tunables["WORKGROUP_SIZE"]) or min(wanted, largest_workgroup(problem.device, 4 * sums))


def _answer(passes: list[Pass] | Wrong, objection: str | None) -> Answer:
    return Slow(objection, passes) if objection and not isinstance(passes, Wrong) else passes


def _rows(product: Product) -> int:
    """Return how many vectors an invocation takes."""
    return product.m if product.m <= FEW else 4


def _too_many(product: Product) -> str | None:
    few_long_sums = math.prod(product.extents[:K]) <= FEW_SUMS and product.k > SHORT_SUM
    if product.m <= FEW or (math.prod(product.extents) <= LITTLE_WORK and (few_long_sums or product.loads)):
        return None
    return f"both operands have more than {FEW} vectors, so tiles would reuse more"


def small(problem: Problem[Any], product: Product) -> Answer:
    """An invocation sums a few elements alone, for batches of small matrices and for very short sums."""
    if product.loads:
        return _NO_LOADS
    columns = product.n if product.n < 4 else product.width("y", N)
    rows = 1 if max(product.k, product.n) <= 4 else min(product.m, 4)
    size = _size(problem, 128, 1)
    kernel = streaming(product, size, rows=rows, columns=columns, lanes=1, loads=16, lanes_adjoin=False)
    shorter, longer = sorted((product.m, product.n))
    fits = product.k <= (2 * SMALL if longer <= SMALL else SMALL if shorter <= FEW else FEW)
    objection = None if fits else "the matrices are large enough for invocations to share their loads"
    return _answer(launch(problem, product, kernel, 1), objection)


def dots(problem: Problem[Any], product: Product) -> Answer:
    """Neighbouring invocations share a dot product, for a matrix whose rows meet a few vectors."""
    if product.loads:
        return _NO_LOADS
    product = _few_rows(product)
    rows = _rows(product)
    # Each load of the vectors should serve several rows of the matrix, the more so where it is strided.
    columns = min(product.n, 1 if rows == 1 else 2 if product.m <= 4 and product.along_k("a") else 4)
    size = _size(problem, 256, rows * columns)
    units = product.batches * ceil_div(product.m, rows) * ceil_div(product.n, columns)
    lanes = min(
        next_power_of_two(product.k // 16), max(next_power_of_two(BUSY_INVOCATIONS // units), 32), size
    )
    splits = min(BUSY_INVOCATIONS // (2 * units * lanes) * 2, product.k // (lanes * 32))
    loads = 4 if product.width("b", K) > 1 else 8
    kernel = streaming(product, size, rows=rows, columns=columns, lanes=lanes, loads=loads, lanes_adjoin=True)
    objection = _too_many(product) if product.along_k("b") else "the matrix is not summed along its rows"
    return _answer(launch(problem, product, kernel, max(splits, 1)), objection)


def columns(problem: Problem[Any], product: Product) -> Answer:
    """Neighbouring invocations take neighbouring columns, for a few vectors that meet a matrix's columns."""
    if product.loads and not (len(product.loads) == 2 and product.along_k("a") and not product.along_k("b")):
        return _NO_LOADS
    product = _few_rows(product)
    rows = _rows(product)
    width = product.width("b", N, 8 if rows <= 2 else 4)
    size = _size(problem, 512, rows * width)
    across = ceil_div(product.n, width)
    units = product.batches * ceil_div(product.m, rows) * across
    # A workgroup reads at least 64 bytes of each row.
    most = size // min(next_power_of_two(across), 4 if width > 1 else 32)
    lanes = min(
        next_power_of_two(product.k // 8), next_power_of_two(BUSY_INVOCATIONS // (2 * units) + 1), most
    )
    splits = min(BUSY_INVOCATIONS // (2 * units * lanes), product.k // (lanes * 16))
    kernel = streaming(product, size, rows=rows, columns=width, lanes=lanes, loads=8, lanes_adjoin=False)
    return _answer(launch(problem, product, kernel, max(splits, 1)), _too_many(product))
