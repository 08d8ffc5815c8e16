"""A rendered plan: all that a back end needs to run a variant, with no Python of the plugin in it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import Literal

from kconsole._api.tensor import Tensor


@dataclass(frozen=True)
class Buffer:
    tensor: Tensor
    role: Literal["input", "output", "scratch"]
    nbytes: int
    """The elements, and the guard behind them."""

    @property
    def name(self) -> str:
        return self.tensor.name


@dataclass(frozen=True)
class Slot:
    """A storage binding of group 0. A step's slots are bindings 1, 2, ...; binding 0 is its uniform."""

    buffer: str
    offset: int
    nbytes: int
    writable: bool


@dataclass(frozen=True)
class Origin:
    """Where a line of WGSL came from."""

    file: str
    line: int


@dataclass(frozen=True)
class Step:
    template: str
    wgsl: str
    origins: tuple[Origin | None, ...]
    """One for each line of `wgsl`; None where the engine wrote it."""
    slots: tuple[Slot, ...]
    uniform: bytes
    grid: tuple[int, int, int]
    workgroup_size: int


@dataclass(frozen=True)
class Plan:
    buffers: tuple[Buffer, ...]
    steps: tuple[Step, ...]

    def digest(self) -> str:
        """Equal for plans that make the device do the same."""
        work = [(s.wgsl, s.slots, s.uniform, s.grid) for s in self.steps]
        return hashlib.sha256(repr((self.buffers, work)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Diagnostic:
    """What a shader compiler said of a step."""

    step: int
    line: int | None
    """In the step's WGSL, from 1."""
    message: str
    severity: Literal["error", "warning"] = "error"

    def describe(self, plan: Plan) -> str:
        """The message, behind the author's file and line."""
        step = plan.steps[self.step]
        if self.line is None or not 0 < self.line <= len(step.origins):
            return f"{step.template}: {self.message}"
        origin = step.origins[self.line - 1]
        where = f"{origin.file}:{origin.line}" if origin else f"{step.template} (in its declarations)"
        return f"{where}: {self.message}\n    {step.wgsl.splitlines()[self.line - 1].strip()}"


@dataclass(frozen=True)
class Choice:
    """What the selector learnt of one variant."""

    variant: str
    verdict: Literal["fits", "slow", "wrong", "error"]
    """`error`: the variant or its template raised."""
    reason: str
    plan: Plan | None = None
    """Present where the variant is legal: it fits, or is only slow."""
