"""These types hold verdicts and measurements."""

from __future__ import annotations

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

from kconsole._api.tensor import Shape
from kconsole._base.errors import Cause
from kconsole._model.case import Case
from kconsole._model.plan import Diagnostic

Status: TypeAlias = Literal["pass", "fail", "error", "skip"]
FindingKind: TypeAlias = Literal["race", "out-of-bounds", "uninitialised", "divergence", "lanes"]


@dataclass(frozen=True)
class Miss:
    """A miss is one element of an output, with how far off it is."""

    index: Shape
    got: float
    want: float
    allowed: float
    ulps: float

    @property
    def right(self) -> bool:
        both_nan = math.isnan(self.got) and math.isnan(self.want)
        return both_nan or self.got == self.want or abs(self.got - self.want) <= self.allowed


@dataclass(frozen=True, kw_only=True)
class Check:
    """A check compares one output with what it should hold."""

    port: str
    dtype: str
    shape: Shape
    inputs: Literal["case", "drawn"] = "case"
    """`drawn` marks the second check, on the op's own inputs, of a case that proves little."""
    wrong: int = 0
    """This counts the elements outside the tolerance."""
    tolerance: str = ""
    """This is the rule in words."""
    max_error: float = 0.0
    max_ulps: float = 0.0
    max_share: float = 0.0
    """This is the largest error as a share of what its element is allowed. A share above 1 fails."""
    worst: tuple[Miss, ...] = ()
    """These elements have the largest shares, worst first. They are listed even where all pass."""
    error_map: tuple[tuple[float, ...], ...] = ()
    """This holds the wrong fraction of each bin. Its rows run along the last axis, and a vector wraps."""


@dataclass(frozen=True)
class Finding:
    """A finding is a fault that the sanitizer saw, at the author's file and line. It fails the case."""

    kind: FindingKind
    file: str
    line: int | None
    """This is None where the engine wrote the line, or no one line is at fault."""
    message: str

    @property
    def where(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"

    def __str__(self) -> str:
        return f"{self.where}: {self.kind}: {self.message}"


def noise(samples: Sequence[float]) -> float:
    """Return the median absolute deviation, scaled to a normal standard deviation, over the median."""
    median = statistics.median(samples)
    return 1.4826 * statistics.median(abs(sample - median) for sample in samples) / median


@dataclass(frozen=True, kw_only=True)
class Timing:
    """A timing says how long one run takes, in microseconds."""

    median_us: float
    noise: float
    """This is the spread of the samples, as a fraction of the median."""
    samples_us: tuple[float, ...]
    batch: int
    """A sample times this many runs."""
    copies: int
    """The runs rotate through this many sets of buffers."""
    clock: Literal["timestamp", "wall"]


@dataclass(frozen=True)
class PassTime:
    """This is the time of one pass, in microseconds. It is None where the device has no usable timestamps."""

    label: str
    time_us: float | None
    prepare: bool = False


@dataclass(frozen=True, kw_only=True)
class Result:
    """A result is the verdict on one variant of one case, with its speed."""

    id: str
    op: str
    name: str
    preset: str
    status: Status
    reason: str | None = None
    variant: str | None = None
    tunables: Mapping[str, Any] = field(default_factory=dict)
    tuned: bool = False
    """This is true where a saved tuning chose the variant or a tunable."""
    checks: tuple[Check, ...] = ()
    patterns: tuple[str, ...] = ()
    """These say what the errors look like, such as `never written`."""
    warnings: tuple[str, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    findings: tuple[Finding, ...] = ()
    """These are the sanitizer's. Its warnings are among `warnings`."""
    lanes: tuple[int, ...] = ()
    """The sanitizer's verdict holds for these subgroup sizes. They are empty where it did not run."""
    reproduce: str | None = None
    """For a failure or an error, this command shows it again."""
    dump: Path | None = None
    """This folder holds its tensors, where the run was asked to dump them."""
    timing: Timing | None = None
    copy: Timing | None = None
    """This times a plain copy of the same bytes, in the same way."""
    bytes: float | None = None
    flops: float | None = None
    arithmetic: Timing | None = None
    """This times as many operations as plain float32 multiply-adds, in the same way."""
    passes: tuple[PassTime, ...] = ()
    prepare_us: float | None = None
    """This is the time of the preparation passes, which is no part of `time_us`."""
    cause: Cause | None = None
    """For an error, this says what kind of thing went wrong."""
    against: str | None = None
    """For a variant of the user's own that ran beside the selector's choice, this names that choice."""
    speedup: float | None = None
    """This is the time of `against` over this variant's, where both were timed."""
    nodes: tuple[str, ...] = ()
    """For a case of a model, these are the names of the nodes that it stands for."""
    gpu: int = 0
    """This says which of its machine's identical GPUs ran it."""
    machine: str | None = None
    """On a cluster, this names the machine that ran it."""

    @property
    def count(self) -> int:
        """This is the number of `nodes`."""
        return len(self.nodes)

    @property
    def time_us(self) -> float | None:
        return self.timing.median_us if self.timing else None

    @property
    def gbps(self) -> float | None:
        return self.bytes / self.time_us / 1e3 if self.bytes and self.time_us else None

    @property
    def gflops(self) -> float | None:
        return self.flops / self.time_us / 1e3 if self.flops and self.time_us else None

    @property
    def of_copy(self) -> float | None:
        """This is the copy's time over the kernel's."""
        return self.copy.median_us / self.time_us if self.copy and self.time_us else None

    @property
    def of_arithmetic(self) -> float | None:
        """This is the time of the plain multiply-adds over the kernel's."""
        return self.arithmetic.median_us / self.time_us if self.arithmetic and self.time_us else None

    @property
    def bound(self) -> Literal["memory", "arithmetic"] | None:
        """This names the ceiling that bounds the kernel: the one of the two that takes longer."""
        if self.of_arithmetic and self.of_arithmetic > (self.of_copy or 0):
            return "arithmetic"
        return "memory" if self.of_copy else None

    @property
    def of_ceiling(self) -> float | None:
        """This is the kernel's share of the speed of the ceiling that bounds it."""
        return self.of_arithmetic if self.bound == "arithmetic" else self.of_copy


def blank_result(case: Case) -> Result:
    """A result that names the case, and is a skip until more is known."""
    return Result(id=case.id, op=case.op, name=case.name, preset=case.preset, status="skip", nodes=case.nodes)


def set_against(result: Result, chosen: Result) -> Result:
    """The result of a user's own variant, with its speed beside that of the selector's choice."""
    speedup = chosen.time_us / result.time_us if chosen.time_us and result.time_us else None
    return replace(result, against=chosen.variant, speedup=speedup)


def untimed(result: Result) -> Result:
    """The result without its times, which only a pass has."""
    return replace(result, timing=None, copy=None, arithmetic=None, passes=(), prepare_us=None)
