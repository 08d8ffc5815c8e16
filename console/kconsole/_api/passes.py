"""What a variant answers with: passes, or an objection."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from kconsole._api.problem import Problem
from kconsole._api.tensor import Tensor


@dataclass(frozen=True)
class Binding:
    """A tensor as one pass sees it. Make one with `read`, `write` or `atomic`."""

    tensor: Tensor
    access: Literal["read", "write", "atomic"]
    width: int = 1
    window: range | None = None


def read(tensor: Tensor, width: int = 1, window: range | None = None) -> Binding:
    """Bind a tensor for `load_NAME(i)`, which gives `width` elements: 1, 2, 4 or 8.

    `window` binds only those elements, and must start on a multiple of 256 bytes.
    """
    return Binding(tensor, "read", width, window)


def write(tensor: Tensor, width: int = 1, window: range | None = None) -> Binding:
    """As `read`, and also for `store_NAME(i, value)` and `store_NAME_first(i, value, count)`."""
    return Binding(tensor, "write", width, window)


def atomic(tensor: Tensor) -> Binding:
    """Bind an int32 or uint32 tensor as an array of atomics."""
    return Binding(tensor, "atomic")


@dataclass(frozen=True)
class Pass:
    """One dispatch. Each pass sees all that the passes before it wrote."""

    template: Path
    """A Jinja template of WGSL whose entry point is `main`."""
    _: KW_ONLY
    bindings: Mapping[str, Binding]
    """By their names in the shader."""
    workgroups: int
    """Any count: the engine folds it past 65,535, and drops the pass at 0."""
    workgroup_size: int
    """The shader's `WORKGROUP_SIZE`."""
    uniforms: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `params`. An int is a u32, a `numpy.int32` an i32, and a float an f32."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    """Variables of the template. Each new value compiles a new shader."""
    iterations: int = 0
    """The most loop iterations that one invocation runs, all of its loops together."""


@dataclass(frozen=True)
class Wrong:
    """The variant cannot give the right result here. Nothing overrides this."""

    reason: str


@dataclass(frozen=True)
class Slow:
    """The variant is right here, but a later one should be faster. `--variant` overrides this."""

    reason: str
    passes: Sequence[Pass]


Answer: TypeAlias = Sequence[Pass] | Wrong | Slow
Variant: TypeAlias = Callable[[Problem[Any]], Answer]
"""A function. Its name is the variant's, and the first line of its docstring says what it is good for."""
