"""Binds tensors as one array of words that a kernel can read anywhere, through `_shared/banks`.

A tensor past the binding limit takes several bindings, each a bank of the array. A read between or behind
the tensors gives zeros, so no address makes a kernel leave them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kconsole import Binding, Problem, Tensor, ceil_div, read
from kconsole.kit import VECTOR_BYTES


@dataclass(frozen=True)
class Banks:
    """These are the parts of a pass that `fetch_NAME` needs."""

    bindings: Mapping[str, Binding]
    uniforms: Mapping[str, int]
    """For each tensor they hold `KEY_base`, its first element in the array, where a vector begins."""


def as_words(tensor: Tensor) -> Tensor:
    """Return the tensor's memory as flat uint32, which no load or store converts."""
    return tensor.view("uint32", (ceil_div(tensor.nbytes, 4),))


def word_windows(problem: Problem[Any], tensor: Tensor) -> list[range]:
    """Return the windows of `as_words(tensor)` that fit the binding limit."""
    words = as_words(tensor)
    return problem.windows(words.size, words)


def banks(problem: Problem[Any], name: str, tensors: Mapping[str, Tensor], width: int = 1) -> Banks:
    """Lay the tensors one after another, for loads of `width` words."""
    bindings: dict[str, Binding] = {}
    uniforms: dict[str, int] = {}
    start = 0
    for key, tensor in tensors.items():
        uniforms[f"{key}_base"] = start // tensor.itemsize
        for window in word_windows(problem, tensor):
            bank = f"{name}{len(bindings)}"
            bindings[bank] = read(as_words(tensor), width, window)
            uniforms[f"{bank}_start"] = (start // 4 + window.start) // width
            uniforms[f"{bank}_count"] = ceil_div(len(window), width)
        start += ceil_div(tensor.nbytes, VECTOR_BYTES) * VECTOR_BYTES
    return Banks(bindings, uniforms)
