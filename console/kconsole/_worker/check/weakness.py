"""Finds the checks that a kernel could pass without doing its work."""

from __future__ import annotations

import math

import numpy as np

from kconsole._api.op import Op
from kconsole._api.tensor import Array
from kconsole._worker.check import layout
from kconsole._worker.check.dataset import Dataset, Expected
from kconsole._worker.check.rule import measure

SAMPLE = 1 << 15
MOST = 0.55
"""With a margin for chance on top, so that an op such as Relu, which is half zeros, is not weak."""


def weakness(op: Op, dataset: Dataset) -> str | None:
    """Which trivial output would match most elements of some output, in words."""
    inputs = {p.name: dataset.inputs[p.name] for p in op.inputs if not p.host and p.name in dataset.inputs}
    if not any(array.size for array in inputs.values()):
        return None
    for name, expected in dataset.outputs.items():
        size = expected.tensor.size
        if not size:
            continue
        trivial = {"zeros": np.broadcast_to(0, size)}
        trivial |= {f"the input {port} itself": array for port, array in inputs.items() if array.size == size}
        picks = np.arange(size) if size <= SAMPLE else np.random.default_rng(0).integers(size, size=SAMPLE)
        for what, array in trivial.items():
            matches = _matches(expected, array, picks)
            if matches == picks.size or matches > MOST * picks.size + math.sqrt(picks.size):
                return f"{what} would match {100 * matches // picks.size}% of {name}"
    return None


def _matches(expected: Expected, candidate: Array, picks: Array) -> int:
    rule = expected.rule
    with np.errstate(all="ignore"):
        got, want = (
            a.flat[picks].astype(layout.stored_dtype(rule.dtype)) for a in (candidate, expected.want)
        )
    errors = measure(rule, got, want, None if rule.each is None else rule.each.flat[picks])
    return int(np.count_nonzero(errors.share <= 1))
