"""Holds what another implementation gave, such as onnxruntime, against the reference. It decides nothing."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from kconsole._api.tensor import Array
from kconsole._load.cases.elements import generate
from kconsole._model.case import Case
from kconsole._worker.check.comparison import BLOCK
from kconsole._worker.check.dataset import Dataset
from kconsole._worker.check.expected import Expected
from kconsole._worker.check.rule import measure

SLACK = {"float32": 1e-4, "float16": 4e-3}
"""It may be off by this much of the value and of the mean magnitude, as its own approximations may be."""


def disagreements(case: Case, dataset: Dataset) -> Iterator[str]:
    for name, port in case.outputs.items():
        if port.observed and port.tensor.size:
            theirs, expected = generate(port.observed, port.tensor).ravel(), dataset.outputs[name]
            if (wrong := _apart(theirs, expected)).size:
                index = [int(i) for i in np.unravel_index(wrong[0], port.tensor.shape)]
                yield (
                    f"onnxruntime disagrees with the reference on {wrong.size:,} of the {theirs.size:,}"
                    f" elements of {name}. At {index} it gave {theirs[wrong[0]]!s}, and the reference"
                    f" {expected.want.flat[wrong[0]]!s}."
                )


def _apart(theirs: Array, expected: Expected) -> Array:
    """The flat indices at which it is outside both the op's tolerance and the slack."""
    want, slack = expected.want.ravel(), SLACK.get(expected.tensor.dtype, 0)
    finite = np.isfinite(want)
    typical = (
        np.abs(want).sum(where=finite, dtype=np.float64) / max(np.count_nonzero(finite), 1) if slack else 0
    )
    found = []
    for block in (slice(start, start + BLOCK) for start in range(0, want.size, BLOCK)):
        errors = measure(expected.rule, theirs[block], want[block], lambda array, at=block: array.flat[at])  # type: ignore[misc]
        near = errors.error <= slack * (np.abs(np.nan_to_num(want[block].astype(np.float64))) + typical)
        found.append(block.start + np.flatnonzero(~(near | (errors.share <= 1))))
    return np.concatenate(found)
