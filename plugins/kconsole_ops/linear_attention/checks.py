"""Holds the checks of shapes and attributes that the family's ops share."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

import kconsole as kc

MOST_SLOTS = 8


def check_slots(name: str, count: int) -> None:
    if not 0 <= count <= MOST_SLOTS:
        raise kc.Invalid(f"attrs.{name}", f"must be from 0 to {MOST_SLOTS}, not {count}.")


def check_positive(name: str, count: int) -> None:
    if count < 1:
        raise kc.Invalid(f"attrs.{name}", f"must be at least 1, not {count}.")


def check_rank(tensor: kc.Tensor, axes: str) -> kc.Shape:
    """Return the shape, which must have the axes that `axes` lists with commas."""
    if len(tensor.shape) != len(axes.split(",")):
        raise kc.Invalid(f"inputs.{tensor.name}.shape", f"must be [{axes}], not {list(tensor.shape)}.")
    return tensor.shape


def check_presence(inputs: Mapping[str, kc.Tensor], port: str, wanted: bool, why: str) -> None:
    if (port in inputs) != wanted:
        raise kc.Invalid(f"inputs.{port}", f"{'is needed' if wanted else 'must be left out'} where {why}.")


def check_offsets(tensor: kc.Tensor, tokens: int, shortest: int) -> tuple[int, ...]:
    """Return the first token of each packed sequence, and the end of the last."""
    check_rank(tensor, "sequences + 1")
    offsets = tuple(tensor.values or ())
    if offsets[:1] + offsets[-1:] != (0, tokens) or any(b - a < shortest for a, b in pairwise(offsets)):
        rule = f"must rise from 0 to the {tokens} tokens" + ", by at least 1 at each step" * bool(shortest)
        raise kc.Invalid(f"inputs.{tensor.name}", f"{rule}.")
    return offsets
