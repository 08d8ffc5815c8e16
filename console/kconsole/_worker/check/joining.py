"""Joins what each piece of a case expects of an output."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from kconsole._api.tensor import Array, Tensor
from kconsole._base.arrays import compact
from kconsole._worker.check.expected import Expected
from kconsole._worker.check.rule import Rule


class Joiner:
    """It takes the pieces one at a time, so that only one is ever held in float64."""

    def __init__(self, tensor: Tensor, before: Array | None) -> None:
        self._tensor, self._before = tensor, before
        self._want = np.empty(tensor.shape, tensor.dtype)
        self._first: Rule | None = None
        self._each: Array | None = None
        self._kept: Array | None = None
        self._ambiguous = False

    def add(self, part: Expected, where: tuple[slice, ...]) -> None:
        """Raises `ValueError` where the rule differs from the first piece's, but for its absolute part."""
        rule = replace(part.rule, each=None, kept=None)
        first = self._first = self._first or rule
        if replace(rule, absolute=first.absolute) != first:
            raise ValueError(
                f"it gave {first} for one piece of {self._tensor.name!r}, and {rule} for another"
            )
        self._want[where] = part.want
        self._ambiguous |= part.ambiguous
        if part.rule.kept is not None:
            self._kept = np.zeros(self._tensor.shape, bool) if self._kept is None else self._kept
            self._kept[where] = part.rule.kept
        if part.rule.each is not None or rule.absolute != first.absolute or self._each is not None:
            self._add_allowances(rule.absolute if part.rule.each is None else part.rule.each, where, first)

    def _add_allowances(self, allowances: Array | float, where: tuple[slice, ...], first: Rule) -> None:
        """In float32, and along only those axes on which they differ."""
        shape = self._tensor.shape
        part = np.minimum(compact(np.asarray(allowances)), np.finfo(np.float32).max)
        varying = [
            whole if own > 1 or cut.stop - cut.start < whole else 1
            for whole, own, cut in zip(shape, part.shape or (1,) * len(shape), where, strict=True)
        ]
        if self._each is None:
            self._each = np.full(varying, first.absolute, np.float32)
        if (wider := np.broadcast_shapes(self._each.shape, tuple(varying))) != self._each.shape:
            self._each = np.broadcast_to(self._each, wider).copy()
        self._each[where] = part

    def expected(self) -> Expected:
        assert self._first
        rule = replace(self._first, kept=self._kept)
        if self._each is not None:
            rule = replace(rule, absolute=0.0, each=np.broadcast_to(self._each, self._tensor.shape))
        return Expected(self._tensor, self._want, rule, self._ambiguous, self._before)
