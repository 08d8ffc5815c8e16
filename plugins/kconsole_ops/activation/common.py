"""Holds what the fused elementwise ops share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View
from kconsole_ops._shared.vector_map import MAP_TUNABLES, VectorMap, map_variants
from kconsole_wgsl import SHADERS

FOLDER = SHADERS / "activation"
SPECIALS = (0.0, -0.0, 1.0, math.inf, -math.inf, math.nan, -1e-6, -5.5, -13.0, 1000.0, -1000.0, 60000.0)


def declare(describe: Callable[[kc.Problem[Any]], VectorMap], **fields: Any) -> kc.Op:
    """Return the op that is this map. All of these work along the last axis at most."""
    fields.setdefault("batch_axes", _all_but_the_last_axis)
    return kc.Op(variants=map_variants(describe), tunables=MAP_TUNABLES, draw=_draw, **fields)


def _all_but_the_last_axis(call: kc.Call[Any]) -> range:
    return range(max(len(tensor.shape) for tensor in call.inputs.values()) - 1)


def _draw(call: kc.Call[Any], rng: np.random.Generator) -> kc.Arrays:
    return {name: 1.5 * rng.standard_normal(tensor.shape) for name, tensor in call.inputs.items()}


def rows_of(tensor: kc.Tensor) -> kc.Shape:
    """Return the extents of a tensor as rows along its last axis."""
    return math.prod(tensor.shape[:-1]), math.prod(tensor.shape[-1:])


def by_column(tensor: kc.Tensor, offset: int = 0) -> View:
    return View(tensor, (0, 1), offset=offset)


def row_shapes(size: int) -> Iterator[kc.Shape]:
    """Use `size` as the length of a row, and as the count of rows that are shorter than a vector."""
    yield 1, 3, size
    yield 1, size, 3
