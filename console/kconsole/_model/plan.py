"""A rendered plan: all that a back end needs to run a variant, with no Python of the plugin in it."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from kconsole._api.problem import SubgroupMatrix
from kconsole._api.tensor import Tensor
from kconsole._base.errors import Cause

EMPTY = "empty"
"""The variant of a call whose outputs have no elements."""

Extent3: TypeAlias = tuple[int, int, int]


@dataclass(frozen=True)
class Buffer:
    tensor: Tensor
    role: Literal["input", "output", "scratch", "table"]
    nbytes: int
    """The elements, and the guard behind them."""
    output: str | None = None
    """For an input, the output that overwrites it in place."""

    @property
    def name(self) -> str:
        return self.tensor.name


@dataclass(frozen=True)
class Slot:
    """A storage binding. Its `repr` goes into the digest of saved tunings."""

    group: int
    binding: int
    buffer: str
    offset: int
    nbytes: int
    writable: bool
    held: int = field(repr=False)
    """The bytes of the bound elements. The rest of `nbytes` is guard or padding."""
    guard: int = field(default=0, repr=False)
    """For a plain shader, the bytes that an instrumented step binds behind `nbytes`."""
    length: int | None = field(default=None, repr=False)
    """For a plain shader's runtime-sized array, the elements that `arrayLength()` must give."""


@dataclass(frozen=True)
class Uniform:
    """A uniform binding, with its contents."""

    group: int
    binding: int
    data: bytes


class Origin(NamedTuple):
    """Where a line of WGSL came from."""

    file: str
    line: int


class Insertion(NamedTuple):
    """Text that goes in before a character of a shader. It adds lines only at the end."""

    offset: int
    text: str


@dataclass(frozen=True, kw_only=True)
class Step:
    """A pass, rendered."""

    label: str
    template: str
    wgsl: str
    origins: tuple[Origin | None, ...]
    """One for each line of `wgsl`; None where the engine wrote it."""
    entry_point: str
    overrides: tuple[tuple[str, float], ...]
    """By the key that WebGPU wants: the override's `@id` if it has one, else its name."""
    slots: tuple[Slot, ...]
    uniforms: tuple[Uniform, ...]
    grid: Extent3 | str
    """The workgroups, or for an indirect dispatch the buffer that holds them."""
    workgroup_size: Extent3
    workgroup_bytes: int
    features: frozenset[str]
    prepare: bool
    plain: bool = False
    """Whether the shader has its own declarations."""
    subgroup_matrices: tuple[SubgroupMatrix, ...] = ()
    """Where it uses any, those of the device that it was made for."""
    zero_workgroup_memory: bool = True
    """False where the variant has declared that it reads only what it has written there."""
    insertions: tuple[Insertion, ...] = ()
    """What `instrumented` adds to `wgsl`, in order."""

    def instrumented(self) -> Step:
        """As a device runs it: with zeroed workgroup memory, and guards in a plain shader's bindings."""
        parts, done = [], 0
        for offset, text in self.insertions:
            parts += [self.wgsl[done:offset], text]
            done = offset
        slots = tuple(replace(slot, nbytes=slot.nbytes + slot.guard, guard=0) for slot in self.slots)
        return replace(self, wgsl="".join(parts) + self.wgsl[done:], slots=slots, insertions=())

    @property
    def barrier_binding(self) -> int:
        """A free binding of group 0, for the buffer through which a back end keeps dispatches apart."""
        bound: tuple[Slot | Uniform, ...] = (*self.slots, *self.uniforms)
        return min(set(range(len(bound) + 1)) - {each.binding for each in bound if each.group == 0})


@dataclass(frozen=True)
class Plan:
    buffers: tuple[Buffer, ...]
    steps: tuple[Step, ...]
    warnings: tuple[str, ...] = ()
    composed: frozenset[str] = frozenset()
    """The other ops whose selectors gave some of the steps."""

    def instrumented(self) -> Plan:
        """What a back end loads. All else, the simulator and `export` too, sees the shaders as written."""
        return replace(self, steps=tuple(step.instrumented() for step in self.steps))

    @property
    def nbytes(self) -> int:
        """Of one set of buffers."""
        return sum(buffer.nbytes for buffer in self.buffers)

    @property
    def writable(self) -> set[str]:
        """The buffers that some step can write."""
        return {slot.buffer for step in self.steps for slot in step.slots if slot.writable}

    def digest(self) -> str:
        """Equal for plans that make the device do the same."""
        work = [
            (s.wgsl, s.entry_point, s.overrides, s.slots, s.uniforms, s.grid, s.prepare) for s in self.steps
        ]
        return hashlib.sha256(repr((self.buffers, work)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Diagnostic:
    """A diagnostic is what a shader compiler said of a step."""

    step: int
    line: int | None
    """This counts the lines of the step's WGSL from 1."""
    message: str
    severity: Literal["error", "warning"] = "error"

    def describe(self, plan: Plan) -> str:
        """Return the message, behind the author's file and line."""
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
    cause: Cause | None = None
