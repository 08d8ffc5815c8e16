"""Finds the checks that a kernel could pass without doing its work."""

from __future__ import annotations

import math

import numpy as np

from kconsole._api.op import Op
from kconsole._api.tensor import Array, stored_dtype
from kconsole._worker.check.dataset import Dataset
from kconsole._worker.check.expected import Expected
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
        size, kept = expected.tensor.size, expected.rule.kept
        if not size:
            continue
        trivial = {"zeros": np.broadcast_to(0, size)}
        trivial |= {f"the input {port} itself": array for port, array in inputs.items() if array.size == size}
        # Of an output that is written in place, only what the op writes is the kernel's work.
        changed = None if kept is None else np.flatnonzero(~kept)
        if not (count := size if changed is None else changed.size):
            return f"doing nothing would match all of {name}"
        picks = np.arange(count) if count <= SAMPLE else np.random.default_rng(0).integers(count, size=SAMPLE)
        for what, array in trivial.items():
            matches = _matches(expected, array, picks if changed is None else changed[picks])
            if matches == picks.size or matches > MOST * picks.size + math.sqrt(picks.size):
                return f"{what} would match {100 * matches // picks.size}% of {name}"
    return None


def _matches(expected: Expected, candidate: Array, picks: Array) -> int:
    with np.errstate(all="ignore"):
        got, want = (a.flat[picks].astype(stored_dtype(expected.tensor)) for a in (candidate, expected.want))
    errors = measure(expected.rule, got, want, lambda array: array.flat[picks])
    return int(np.count_nonzero(errors.share <= 1))
