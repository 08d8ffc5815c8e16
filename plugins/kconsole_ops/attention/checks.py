"""Refuses the shapes and attributes that several of the ops rule out alike."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

import kconsole as kc

Tensors: TypeAlias = Mapping[str, kc.Tensor]


def require(condition: object, field: str, message: str) -> None:
    if not condition:
        raise kc.Invalid(field, message)


def require_extents(inputs: Tensors, name: str, *extents: int | str) -> kc.Shape:
    """Return the shape of an input, if it is there, which has those extents. A word stands for any."""
    if name not in inputs:
        return ()
    shape = inputs[name].shape
    fits = len(shape) == len(extents) and all(
        isinstance(extent, str) or extent == n for n, extent in zip(shape, extents, strict=True)
    )
    require(fits, f"inputs.{name}.shape", f"is {list(shape)}, but must be [{', '.join(map(str, extents))}].")
    return shape


def require_together(inputs: Tensors, *names: str) -> bool:
    """Say whether the inputs are there, which they must all be if one is."""
    given = [name for name in names if name in inputs]
    for name in names if given else ():
        require(name in inputs, f"inputs.{name}", f"is missing, and {given[0]} needs it.")
    return bool(given)


def require_bias(inputs: Tensors, name: str, batch: int, heads: int, queries: int, keys: int) -> None:
    """Require [batch or 1, heads or 1, queries, keys]."""
    shape = require_extents(inputs, name, f"{batch} or 1", f"{heads} or 1", queries, keys)
    fits = not shape or (shape[0] in (1, batch) and shape[1] in (1, heads))
    require(
        fits,
        f"inputs.{name}.shape",
        f"is {list(shape)}, which does not broadcast to {batch} by {heads} heads.",
    )


def require_heads(heads: int, kv_heads: int | None = None, field: str = "attrs.num_heads") -> None:
    require(heads >= 1, field, f"gives {heads} heads, and there must be at least 1.")
    if kv_heads is not None:
        divides = kv_heads >= 1 and heads % kv_heads == 0
        require(divides, field, f"gives {heads} heads, which is no multiple of the {kv_heads} heads of keys.")


def require_finite(attrs: object, *names: str) -> None:
    for name in names:
        value = getattr(attrs, name) or 0.0
        require(math.isfinite(value) and abs(value) < 2.0**128, f"attrs.{name}", "must be a finite float32.")


def head_size(name: str, columns: int, heads: int, least: int = 1) -> int:
    """Return the columns of each head of an input."""
    whole = columns % heads == 0 and columns >= least * heads
    require(whole, f"inputs.{name}.shape", f"has {columns} columns, which do not make {heads} equal heads.")
    return columns // heads


def require_rotary(inputs: Tensors, size: int, positions: int) -> None:
    """Require rotary tables for so many positions, and for all or some of a head's columns."""
    require(
        require_together(inputs, "cosCacheT", "sinCacheT"),
        "inputs.cosCacheT",
        "is missing, and do_rotary needs it.",
    )
    rows, pairs = require_extents(inputs, "cosCacheT", "positions", "pairs")
    require_extents(inputs, "sinCacheT", rows, pairs)
    require(
        1 <= pairs <= size // 2, "inputs.cosCacheT.shape", f"has {pairs} pairs, for heads of {size} columns."
    )
    require(
        rows >= positions, "inputs.cosCacheT.shape", f"has {rows} rows, but {positions} positions are used."
    )


def values_of(tensor: kc.Tensor) -> kc.Array:
    """Return the elements of a `host` input."""
    return np.array(tensor.values, np.int64)


def require_within(inputs: Tensors, name: str, least: int, most: int, reason: str) -> kc.Array:
    """Return the elements of a `host` input, all of which lie from `least` to `most`."""
    values = values_of(inputs[name])
    for value in values[(values < least) | (values > most)]:
        raise kc.Invalid(f"inputs.{name}.data", f"has {value}, but {reason} allows only {least} to {most}.")
    return values


def require_starts(inputs: Tensors, batch: int, tokens: int) -> kc.Array:
    """Return the length of each packed sequence."""
    name = "cumulativeSequenceLengthT"
    require_extents(inputs, name, batch + 1)
    starts = values_of(inputs[name])
    rising = starts[0] == 0 and starts[-1] == tokens and (np.diff(starts) >= 0).all()
    require(rising, f"inputs.{name}.data", f"must rise from 0 to the number of tokens, {tokens}.")
    return np.diff(starts)
