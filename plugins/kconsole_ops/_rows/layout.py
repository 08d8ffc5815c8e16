"""Where the rows of a job lie in memory, counted in values: what one load gives."""

from __future__ import annotations

import math
from dataclasses import dataclass

import kconsole as kc
from kconsole_ops._rows.job import Job


@dataclass(frozen=True)
class Digit:
    """Adds `index / divisor % extent * stride` to an offset. An extent of 0 needs no remainder."""

    divisor: int
    extent: int
    stride: int


@dataclass(frozen=True)
class Operand:
    """How the kernel finds an operand's value: from the number of the row, and the place in it."""

    name: str
    width: int
    outer: tuple[Digit, ...]
    inner: tuple[Digit, ...]


@dataclass(frozen=True)
class Layout:
    width: int
    """Elements in a value. No value straddles two rows, or two runs of an operand."""
    rows: int
    """Where `strided`, `width` neighbouring rows count as one."""
    values: int
    """In a row."""
    stride: int
    """From one value of a row to the next."""
    strided: bool
    operands: tuple[Operand, ...]


def layout_of(job: Job) -> Layout:
    if job.inner > 1:
        width = math.gcd(job.inner, 4 // job.sums)
        stride = job.inner // width
        return Layout(width, job.outer * stride, job.length, stride, True, ())
    widest = 8 if job.x.dtype == job.y.dtype == "float16" else 4
    last_runs = [extent for operand in job.operands for extent, _ in _runs(job, operand, job.axes)[:1]]
    width = math.gcd(widest, job.length, *last_runs)
    operands = tuple(_operand(job, operand, width) for operand in job.operands)
    return Layout(width, job.outer, job.length // width, 1, False, operands)


def _runs(job: Job, operand: kc.Tensor, axes: range) -> list[tuple[int, bool]]:
    """Those axes of x, last first, merged into runs: the extent, and whether the operand varies along it."""
    padded = (1,) * (len(job.x.shape) - len(operand.shape)) + operand.shape
    runs: list[tuple[int, bool]] = []
    for axis in reversed(axes):
        extent, varies = job.x.shape[axis], padded[axis] > 1
        if extent > 1:
            merged = runs.pop()[0] if runs and runs[-1][1] == varies else 1
            runs.append((merged * extent, varies))
    return runs


def _operand(job: Job, operand: kc.Tensor, width: int) -> Operand:
    inner = _runs(job, operand, job.axes)
    vector = bool(inner) and inner[0][1]
    if inner:
        inner[0] = (inner[0][0] // width, inner[0][1])
    row_values = math.prod(extent for extent, varies in inner if varies)
    outer = _runs(job, operand, range(job.axes.start))
    return Operand(operand.name, width if vector else 1, _digits(outer, row_values), _digits(inner, 1))


def _digits(runs: list[tuple[int, bool]], stride: int) -> tuple[Digit, ...]:
    digits = []
    divisor = 1
    for number, (extent, varies) in enumerate(runs, 1):
        if varies:
            digits.append(Digit(divisor, 0 if number == len(runs) else extent, stride))
            stride *= extent
        divisor *= extent
    return tuple(digits)
