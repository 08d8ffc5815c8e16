"""Holds what the ops that follow `numpy.matmul` share: its shapes, its views, its error and its inputs."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from kconsole import Array, Invalid, Shape, Tensor
from kconsole.kit import View, broadcast_shape, dense_strides, running_sum_error
from kconsole_ops._shared.product.problem import LONGEST_CHAIN

if TYPE_CHECKING:
    from numpy.random import Generator


def matmul_shape(operands: Mapping[str, Shape]) -> Shape:
    """Return the shape of the product of two inputs, given by their ports, or raise `Invalid`."""
    for name, shape in operands.items():
        if not shape:
            raise Invalid(f"inputs.{name}.shape", "a scalar is neither a vector nor a matrix")
    (left, a), (right, b) = operands.items()
    depth = b[-2] if len(b) > 1 else b[0]
    if depth != a[-1]:
        raise Invalid(
            f"inputs.{right}.shape", f"the summed axis has {depth} elements here and {a[-1]} in {left}"
        )
    return broadcast_shape({left: a[:-2], right: b[:-2]}) + a[-2:-1] + (b[-1:] if len(b) > 1 else ())


def matmul_views(
    a: Tensor, b: Tensor, y: Tensor, a_axes: Sequence[int] = (), b_axes: Sequence[int] = ()
) -> tuple[Shape, dict[str, View]]:
    """Return the extents and the views of `y = a.transpose(a_axes) @ b.transpose(b_axes)`, unmerged."""
    rank = max(len(a.shape), len(b.shape), 2)
    (m, k), (*a_batch, a_m, a_k) = _matrices(a, a_axes, rank, missing=0)
    (_, n), (*b_batch, b_k, b_n) = _matrices(b, b_axes, rank, missing=1)
    shape = (*y.shape[: rank - 2], m, n)
    return (*shape, k), {
        "a": View(a, (*a_batch, a_m, 0, a_k)),
        "b": View(b, (*b_batch, 0, b_n, b_k)),
        "y": View(y, (*dense_strides(shape, rank), 0)),
    }


def _matrices(tensor: Tensor, axes: Sequence[int], rank: int, missing: int) -> tuple[Shape, Shape]:
    """Return the last two extents and all strides. A vector gains an axis at the place `missing`."""
    dense = list(zip(tensor.shape, dense_strides(tensor.shape, len(tensor.shape)), strict=True))
    pairs = [dense[axis] for axis in axes] or dense
    if len(pairs) == 1:
        pairs.insert(missing, (1, 0))
    extents, strides = zip(*[(1, 0)] * (rank - len(pairs)), *pairs, strict=True)
    return extents[-2:], strides


def broadcast_view(tensor: Tensor, extents: Shape) -> View:
    """Return the view of a tensor that broadcasts to the batch axes, m and n of a product."""
    return View(tensor, (*dense_strides(tensor.shape, len(extents) - 1), 0))


def product_error(depth: int, sizes: Array, total: Array) -> Array:
    """Return how far float32 sums of `depth` terms may be off. `sizes` are the sums of their magnitudes."""
    error = running_sum_error(min(depth, LONGEST_CHAIN))
    return np.asarray(np.nan_to_num(error.of_terms * sizes + error.of_total * np.abs(total), posinf=0.0))


def draw_terms(shape: Shape, axis: int, rng: Generator) -> Array:
    """Draw floats whose first and last terms stand out of a long sum, since kernels lose those."""
    values = rng.uniform(-1, 1, shape)
    terms = np.moveaxis(values, axis, 0)
    if len(terms) > 1024:
        terms[[0, -1]] *= math.sqrt(len(terms) / 1024)
    return values


def matmul_batch_axes(
    a: Mapping[str, Sequence[int]],
    b: Mapping[str, Sequence[int]],
    results: Sequence[str],
) -> Iterator[dict[str, int]]:
    """Yield every axis of a product, for `Op.batch_axes`: its columns, its rows, and those of the batch.

    `a` and `b` give each operand's axes in the product's order, for its port and for any that is cut with it.
    The ports in `results` are cut as y is.
    """
    a_rank, b_rank = (max(map(len, side.values())) for side in (a, b))
    cuts = [[(b, -1)]] * (b_rank > 1) + [[(a, -2)]] * (a_rank > 1)
    cuts += [[(a, -axis), (b, -axis)] for axis in range(3, max(a_rank, b_rank) + 1)]
    for number, cut in enumerate(cuts, 1):
        ports = {name: axes[at] for side, at in cut for name, axes in side.items() if len(axes) >= -at}
        yield ports | dict.fromkeys(results, -number)


def matrix_axes(rank: int, transposed: bool | int = False) -> tuple[int, ...]:
    """Return the axes of an operand in the product's order. A vector cannot be transposed."""
    axes = tuple(range(rank))
    return axes[:-2] + axes[-2:][:: -1 if transposed else 1]
