"""The narrow interface of a back end. Checking and statistics are written once, above it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from kconsole._model.adapter import Adapter
from kconsole._model.plan import Diagnostic, Plan

CHUNK_BYTES = 16 << 20
"""The most that one `write` or `read` should move, so that no large tensor is held twice."""


class CompileError(Exception):
    """A shader of the plan was refused."""

    def __init__(self, diagnostics: tuple[Diagnostic, ...]) -> None:
        super().__init__(diagnostics)
        self.diagnostics = diagnostics


class DeviceError(Exception):
    """The device refused a command, or was lost. The worker is replaced."""


@dataclass(frozen=True)
class Span:
    """How long a batch of runs took."""

    wall_us: float
    device_us: float | None
    """By the device's timestamps, where it has them. Some drivers give nonsense."""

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

    def run(self) -> None:
        """Run every step once on the first set, and wait."""

    def replicate(self, copies: int) -> None:
        """Hold `copies` sets of buffers in all, each new one with the contents of the first."""

    def time(self, runs: int) -> Span:
        """Run the plan `runs` times, one after another, each on the next set. The first call starts at 0."""

    def release(self) -> None:
        """Free the buffers."""


class Backend(Protocol):
    adapter: Adapter
    min_span_us: float
    """The shortest span that its clock resolves well."""

    def load(self, plan: Plan) -> Program:
        """Compile the steps and allocate one set of buffers. Raises `CompileError`."""
