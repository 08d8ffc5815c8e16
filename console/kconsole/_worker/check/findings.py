"""What can be wrong with a run, by name and in words."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kconsole._api.tensor import FLOATS, Array, Shape
from kconsole._model.plan import Buffer
from kconsole._model.results import Check, Miss
from kconsole._worker.check.comparison import OutputComparison
from kconsole._worker.check.rule import Rule

NEVER_WRITTEN = "never written"
TAIL = "only the tail"
FROM_ROW = "from one row onward"
FROM_WORKGROUP = "from one workgroup onward"
FROM_INDEX = "from one index onward"
PAST_THE_END = "written past the end"
INPUT_CHANGED = "an input was changed"
OUTSIDE = "written outside the result"
UNSTEADY = "differs from run to run"
READ_OUTPUT = "depends on what the output held"
READ_SCRATCH = "read unwritten scratch"
READ_PADDING = "read past the end of an input"


@dataclass(frozen=True)
class Finding:
    """One line of a failure."""

    text: str
    pattern: str | None = None

    def __str__(self) -> str:
        return f"{self.pattern.capitalize()}: {self.text}" if self.pattern else self.text


def wrong_elements(comparison: OutputComparison, wrong: Array, rule: Rule) -> Iterator[Finding]:
    """How many elements of an output are wrong, where, by how much, and whether they hold a poison."""
    check = comparison.check
    first, last = int(wrong.argmax()), wrong.size - 1 - int(wrong[::-1].argmax())
    where = f"at {place(first, check.shape)}"
    if last > first:
        where = f"from {place(first, check.shape)} to {place(last, check.shape)}"
    count = f"{check.wrong:,} of {elements(wrong.size)} {'is' if check.wrong == 1 else 'are'} wrong"
    yield Finding(f"{check.port}: {count}, {where}.")
    if comparison.unwritten < check.wrong:
        yield Finding(_worst(check, check.worst[0]))
    if not rule.nan and any(math.isnan(miss.want) for miss in check.worst):
        yield Finding(f"A pinned NaN is expected only where {check.port} says `allowNaN: true`.")
    if comparison.outside:
        yield Finding(f"the op leaves {elements(comparison.outside)} of those as they were.", OUTSIDE)
    start = "poison" if rule.kept is None else "input"
    for held, pattern, what in (
        (comparison.unwritten, NEVER_WRITTEN, f"{start} that was there before the run"),
        (comparison.from_scratch, READ_SCRATCH, "poison that scratch starts with"),
        (comparison.from_padding, READ_PADDING, "poison that lies behind each input"),
    ):
        if held:
            yield Finding(f"the {what} is in {elements(held)} of {check.port}.", pattern)


def stray_writes(buffer: Buffer, indices: Array) -> Finding:
    tensor = buffer.tensor
    name = buffer.output or (tensor.name if buffer.role == "output" else f"{tensor.name} ({buffer.role})")
    return Finding(
        f"{name} has {elements(tensor.size)}, and {indices.size:,} more were "
        f"written, from flat index {indices[0]:,} to {indices[-1]:,}.",
        PAST_THE_END,
    )


def changed_input(buffer: Buffer, count: int, first: int) -> Finding:
    tensor = buffer.tensor
    where = place(first, tensor.shape)
    return Finding(f"{count:,} of {elements(tensor.size)} of {tensor.name}, first at {where}.", INPUT_CHANGED)


def elements(count: int) -> str:
    return f"{count:,} element{'' if count == 1 else 's'}"


def place(flat: int, shape: Shape) -> str:
    return str([int(i) for i in np.unravel_index(flat, shape)])


def _worst(check: Check, miss: Miss) -> str:
    got, want = (
        str(np.dtype(check.dtype).type(v) if check.dtype in FLOATS else v) for v in (miss.got, miss.want)
    )
    error = abs(miss.got - miss.want)
    if error == 0:
        size = "a zero of the other sign"
    elif not math.isfinite(error):
        size = "infinitely many ULP off"
    else:
        ulps = f"{miss.ulps:,.0f}" if 10 <= miss.ulps < 1e9 else f"{miss.ulps:.3g}"
        size = f"off by {error:.3g} ({ulps} ULP) where {miss.allowed:.3g} is allowed"
    return f"Worst at {list(miss.index)}: got {got}, want {want}, {size}. Tolerance: {check.tolerance}."
