"""Defines what Transpose computes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc


@dataclass(frozen=True)
class Attrs:
    perm: tuple[int, ...] | None = None


def axes_of(rank: int, attrs: Attrs) -> tuple[int, ...]:
    """Return the axis of x that each axis of y is."""
    if attrs.perm is None:
        return tuple(reversed(range(rank)))
    if sorted(attrs.perm) != list(range(rank)):
        raise kc.Invalid("attrs.perm", f"{list(attrs.perm)} does not name each of the {rank} axes of x once")
    return attrs.perm


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    shape = inputs["x"].shape
    return {"y": tuple(shape[axis] for axis in axes_of(len(shape), attrs))}


def batch_axes(call: kc.Call[Attrs]) -> list[dict[str, int]]:
    return [{"x": axis, "y": i} for i, axis in enumerate(axes_of(len(call["x"].shape), call.attrs))]


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    return {"y": np.transpose(inputs["x"], attrs.perm)}


def examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (size,)})
    yield kc.Example({"x": (size, 40)})
    yield kc.Example({"x": (35, size)}, {"perm": [1, 0]})
    yield kc.Example({"x": (2, 3, size)}, {"perm": [1, 0, 2]})
    yield kc.Example({"x": (size, 5, 16)}, {"perm": [1, 0, 2]})
    yield kc.Example({"x": (7, size, 3)}, {"perm": [1, 0, 2]})
    yield kc.Example({"x": (2, 3, size)}, {"perm": [0, 2, 1]})
    yield kc.Example({"x": (size, 4, 8)}, {"perm": [0, 2, 1]})
    yield kc.Example({"x": (3, 2, size, 2, 3)})
