"""What the peers are given, and what a run saves."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

import kconsole as kc
from kconsole._base.arrays import widen
from kconsole._base.errors import InputError
from kconsole._base.files import write_atomic
from kconsole._load.cases.calls import call_of, run_reference
from kconsole._model.case import Case


class Unavailable(Exception):
    """A peer has no way to run this on the GPU."""


@dataclass(frozen=True)
class Work:
    """One call, with its inputs."""

    op: kc.Op
    case: Case
    arrays: kc.Arrays
    copies: int = 128
    """The sets of buffers to rotate through."""
    check: bool = False

    @functools.cached_property
    def call(self) -> kc.Call[Any]:
        return call_of(self.case, self.op)

    @property
    def name(self) -> str:
        return self.op.name.rpartition(".")[2]

    @property
    def output(self) -> kc.Tensor:
        return next(iter(self.call.outputs.values()))

    @property
    def operands(self) -> list[kc.Tensor]:
        """The inputs that live on the device."""
        return [tensor for tensor in self.call.inputs.values() if tensor.values is None]

    @property
    def advantage(self) -> str:
        """What spares the peers some of kconsole's bytes, if anything does."""
        tensors = (*self.operands, *self.call.outputs.values())
        wide = any(t.itemsize > np.dtype(t.dtype).itemsize and t.size > self.output.size / 8 for t in tensors)
        return "it packs elements that take a word here" if wide else ""

    def confirm(self, got: kc.Array) -> None:
        """Raises unless a peer computed this op. How accurately it did so is its own affair."""
        wide = {name: widen(array) for name, array in self.arrays.items()}
        with np.errstate(all="ignore"):
            want = run_reference(self.op, self.case, wide, [self.output.name])[self.output.name]
            want = want.astype(self.output.dtype).astype(np.float64).ravel()
        typical = np.median(np.abs(want[np.isfinite(want)]))
        share = np.isclose(
            got.astype(self.output.dtype).ravel(), want, rtol=0.02, atol=0.02 * typical, equal_nan=True
        ).mean()
        if share < 0.9:
            raise ValueError(f"only {share:.0%} of its result agrees with the reference")


@dataclass(frozen=True)
class Measured:
    time_us: float | None = None
    note: str = ""
    """Why there is no time, or what stood in for the op."""
    details: dict[str, float] = field(default_factory=dict)


@dataclass(kw_only=True)
class Record:
    """One case on every side."""

    id: str
    dawn: bool = False
    """Whether kconsole ran it on Dawn, and not on wgpu."""
    op: str
    family: str
    dtype: str
    inputs: list[list[int]]
    output: list[int]
    attrs: dict[str, Any]
    status: str
    reason: str | None = None
    variant: str | None = None
    bytes: float | None = None
    time_us: float | None = None
    copy_us: float | None = None
    torch: Measured = field(default_factory=Measured)
    torch_copy: Measured = field(default_factory=Measured)
    onnxruntime: Measured = field(default_factory=Measured)

    def speed(self, other_us: float | None) -> float | None:
        """kconsole's speed, as a multiple of that of something that took `other_us`."""
        return other_us / self.time_us if other_us and self.time_us else None


@dataclass
class Run:
    device: str
    driver: str
    torch: str
    onnxruntime: str
    stamp_us: float
    """What ONNX Runtime's profiler adds to a dispatch."""
    records: list[Record]


def save(run: Run, path: Path) -> None:
    write_atomic(path, msgspec.json.format(msgspec.json.encode(run), indent=1).decode() + "\n")


def load(paths: Sequence[Path]) -> Run:
    """Several runs on one kind of device, as one. The last record of a case stands."""
    runs = []
    for path in paths:
        try:
            runs.append(msgspec.json.decode(path.read_bytes(), type=Run))
        except msgspec.DecodeError as error:
            raise InputError(f"{path}: not a saved run: {error}") from error
        if runs[-1].device != runs[0].device:
            raise InputError(f"{path}: measured on {runs[-1].device}, but {paths[0]} on {runs[0].device}")
    runs[-1].records = list({(r.id, r.dawn): r for run in runs for r in run.records}.values())
    return runs[-1]
