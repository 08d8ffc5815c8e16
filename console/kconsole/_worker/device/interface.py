"""The narrow interface of a back end. Checking and statistics are written once, above it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from kconsole._model.adapter import Adapter
from kconsole._model.plan import Diagnostic, Plan

CHUNK_BYTES = 16 << 20
"""The most that one `write` or `read` should move, so that no large tensor is held twice."""
MAX_STAMPED = 2048
"""WebGPU's largest query set has two timestamps for each of this many dispatches."""


class CompileError(Exception):
    """A shader of the plan was refused."""

    def __init__(self, diagnostics: tuple[Diagnostic, ...]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics


class DeviceError(Exception):
    """The device refused a command, or was lost. The worker is replaced."""


@dataclass(frozen=True)
class BatchTime:
    """How long a batch of runs took."""

    wall_us: float
    device_us: float | None
    """By the device's timestamps, where it has fresh ones. Some drivers give nonsense."""

    @property
    def stamped_us(self) -> float | None:
        """`device_us`, unless the wall clock contradicts it."""
        return self.device_us if self.device_us and 0 < self.device_us <= self.wall_us * 1.5 + 100 else None


class Program(Protocol):
    """A compiled plan with its buffers. Offsets and sizes are bytes, and multiples of 4."""

    warnings: tuple[Diagnostic, ...]

    def write(self, buffer: str, offset: int, data: bytes | memoryview) -> None:
        """Upload into the first set of buffers."""

    def fill(self, buffer: str, word: int) -> None:
        """Set every 32-bit word of a buffer of the first set."""

    def read(self, buffer: str, offset: int, nbytes: int, copy: int = 0) -> bytes | memoryview:
        """Read back from one set of buffers."""

    def run(self, prepare: bool = False) -> None:
        """Run the steps of a run once on the first set, or else those that `prepare`, and wait."""

    def replicate(self, copies: int) -> None:
        """Hold `copies` sets of buffers in all, each new one with the contents of the first."""

    def keep(self, buffers: Sequence[str]) -> None:
        """Set aside a copy of those buffers of the first set."""

    def restore(self) -> None:
        """Put what `keep` set aside back into every set."""

    def time(self, runs: int, prepare: bool = False) -> BatchTime:
        """Run those steps `runs` times, one after another, each on the next set. The first call starts at 0.

        A batch of several may be led by one more run, untimed, on the set before its first.
        """

    def time_steps(self, runs: int, prepare: bool = False) -> list[float]:
        """As `time`, but with timestamps around each dispatch, of which there are at most `MAX_STAMPED`.

        Returns the microseconds of each in turn, or nothing where the device has no fresh timestamps.
        """

    def release(self) -> None:
        """Free the buffers."""


class Backend(Protocol):
    adapter: Adapter
    min_span_us: float
    """The shortest span that its clock resolves well."""

    def load(self, plan: Plan) -> Program:
        """Compile the steps and allocate one set of buffers. Raises `CompileError` or `MemoryError`."""
