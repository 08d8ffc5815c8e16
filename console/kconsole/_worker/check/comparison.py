"""Every element of one output, read back and held against what it should be."""

from __future__ import annotations

import zlib
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from kconsole._api.tensor import Array
from kconsole._model.results import Check, Miss
from kconsole._worker.check import layout, poison
from kconsole._worker.check.error_map import error_map
from kconsole._worker.check.expected import Expected
from kconsole._worker.check.rule import Errors, allowance, measure
from kconsole._worker.device.interface import Program

BLOCK = 1 << 15
"""Elements compared at once: few enough that the float64 temporaries stay in the cache."""
WORST = 8


@dataclass(frozen=True, eq=False)
class OutputComparison:
    check: Check
    wrong: Array | None
    """Flat, True at each wrong element. None where all pass."""
    unwritten: int
    """Wrong elements that still hold their poison, or the input that they should overwrite."""
    outside: int
    """Wrong elements that an op that writes in place should have left alone."""
    from_scratch: int
    """Wrong elements that hold the poison of scratch."""
    from_padding: int
    """Wrong elements that hold the padding of an input."""
    passed: tuple[int | None, ...]
    """Where all pass, the CRC-32 of each chunk; None for a chunk that has the expected bits."""


def compare(
    program: Program, expected: Expected, label: Literal["case", "drawn"], copy: int = 0
) -> OutputComparison:
    tensor, rule = expected.tensor, expected.rule
    tally = _Tally(expected)
    passed: list[int | None] = []
    for start, stop in layout.chunks(tensor):
        got = layout.read(program, tensor, start, stop, copy)
        want = layout.stored(expected.want, tensor, start, stop)
        same = [
            tally.add(start + i, got[i : i + BLOCK], want[i : i + BLOCK]) for i in range(0, got.size, BLOCK)
        ]
        if tally.wrong is None:
            passed.append(None if all(same) else zlib.crc32(got.data))
    check = Check(
        port=tensor.name,
        dtype=tensor.dtype,
        shape=tensor.shape,
        inputs=label,
        wrong=0 if tally.wrong is None else int(np.count_nonzero(tally.wrong)),
        tolerance=str(rule),
        max_error=tally.max_error,
        max_ulps=tally.max_ulps,
        max_share=tally.worst[0][0] if tally.worst else 0.0,
        worst=tuple(miss for _, miss in tally.worst),
        error_map=error_map(tally.wrong, tensor.shape),
    )
    kept = () if check.wrong else tuple(passed)
    poisoned = [tally.unwritten, tally.from_scratch, tally.from_padding]
    if tensor.itemsize == 1:  # One wrong byte in 256 is a poison by chance.
        poisoned = [count * (2 * count > check.wrong) for count in poisoned]
    unwritten, from_scratch, from_padding = poisoned
    return OutputComparison(check, tally.wrong, unwritten, tally.outside, from_scratch, from_padding, kept)


def repeats(program: Program, expected: Expected, earlier: OutputComparison, copy: int = 0) -> bool:
    """Whether the output has the very bits that passed `earlier`."""
    tensor = expected.tensor
    for (start, stop), before in zip(layout.chunks(tensor), earlier.passed, strict=True):
        got = layout.read(program, tensor, start, stop, copy)
        if before is None:
            if not np.array_equal(
                layout.bits(got), layout.bits(layout.stored(expected.want, tensor, start, stop))
            ):
                return False
        elif zlib.crc32(got.data) != before:
            return False
    return True


@dataclass
class _Tally:
    """The figures of the blocks so far."""

    expected: Expected
    max_error: float = 0.0
    max_ulps: float = 0.0
    worst: list[tuple[float, Miss]] = field(default_factory=list)
    wrong: Array | None = None
    unwritten: int = 0
    outside: int = 0
    from_scratch: int = 0
    from_padding: int = 0

    def add(self, start: int, got: Array, want: Array) -> bool:
        """Count a block, and return whether it has the expected bits."""
        rule = self.expected.rule
        same = np.array_equal(layout.bits(got), layout.bits(want))
        if same and self.worst and (rule.nan or not self.expected.ambiguous):
            return True
        errors = measure(rule, got, want, lambda array: layout.span(array, start, start + got.size))
        self.max_error = max(self.max_error, float(errors.error.max()))
        self.max_ulps = max(self.max_ulps, float(errors.ulps.max()))
        share = errors.share.max()
        if len(self.worst) < WORST or share > self.worst[-1][0]:
            self._rank(start, got, want, errors)
        if share > 1:
            self._mark(start, got, want, errors.share > 1)
        return same

    def _rank(self, start: int, got: Array, want: Array, errors: Errors) -> None:
        """Keep the worst elements; of equals, the first."""
        shares = errors.share.copy()
        for _ in range(min(WORST, shares.size)):
            i = int(shares.argmax())
            shares[i] = -1
            index = tuple(int(n) for n in np.unravel_index(start + i, self.expected.tensor.shape))
            allowed, share = allowance(errors, i), float(errors.share[i])
            miss = Miss(index, got[i].item(), want[i].item(), allowed, float(errors.ulps[i]))
            self.worst.append((share if allowed or not share else np.inf, miss))
        self.worst.sort(key=lambda ranked: -ranked[0])
        del self.worst[WORST:]

    def _mark(self, start: int, got: Array, want: Array, wrong: Array) -> None:
        tensor = self.expected.tensor
        if self.wrong is None:
            self.wrong = np.zeros(tensor.size, np.bool_)
        self.wrong[start : start + wrong.size] = wrong
        held = layout.bits(got)[wrong]
        before, kept, stop = self.expected.before, self.expected.rule.kept, start + wrong.size
        if before is None or kept is None:
            under = poison.under(want[wrong], tensor)
        else:
            under = layout.bits(layout.stored(before, tensor, start, stop))[wrong]
            self.outside += int(np.count_nonzero(layout.span(kept, start, stop)[wrong]))
        self.unwritten += int(np.count_nonzero(held == under))
        self.from_scratch += int(np.count_nonzero(held == poison.element(poison.SCRATCH, tensor)))
        self.from_padding += int(np.count_nonzero(held == poison.element(poison.PADDING, tensor)))
