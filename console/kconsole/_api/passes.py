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
    """A binding is a tensor as one pass sees it. `read`, `write` and `atomic` make one."""

    tensor: Tensor
    access: Literal["read", "write", "atomic"]
    width: int = 1
    window: range | None = None
    native: bool = False


def read(tensor: Tensor, width: int = 1, window: range | None = None, *, native: bool = False) -> Binding:
    """Bind a tensor for `load_NAME(i)`, which gives `width` elements: 1, 2, 4 or 8.

    `window` binds only those elements, and must start on a multiple of 256 bytes. With `native`, float16
    elements stay `f16` instead of becoming `f32`, which needs the feature `shader-f16`.
    """
    return Binding(tensor, "read", width, window, native)


def write(tensor: Tensor, width: int = 1, window: range | None = None, *, native: bool = False) -> Binding:
    """Bind a tensor as `read` does, and also for `store_NAME(i, value)` and `store_NAME_first`."""
    return Binding(tensor, "write", width, window, native)


def atomic(tensor: Tensor) -> Binding:
    """Bind an int32 or uint32 tensor as an array of atomics."""
    return Binding(tensor, "atomic")


@dataclass(frozen=True)
class Pass:
    """A pass is one dispatch. It sees all that the passes before it wrote."""

    template: Path
    """This is a Jinja template of WGSL, above which the engine writes the declarations."""
    _: KW_ONLY
    bindings: Mapping[str, Binding]
    """The keys are the names in the shader."""
    workgroups: int | Sequence[int] | Tensor
    """A count is folded past 65,535, and up to three extents are the grid as it is. At 0 nothing runs.

    A uint32 tensor makes the dispatch indirect: its first three elements are then the grid.
    """
    workgroup_size: int | Sequence[int] | None = None
    """This count, or up to three extents, must agree with the shader. None leaves it to the shader."""
    uniforms: Mapping[str, Any] = field(default_factory=dict)
    """These are the fields of `params`, each a number or a flat array of numbers.

    An int is a u32, a `numpy.int32` an i32, and a float an f32.
    """
    constants: Mapping[str, Any] = field(default_factory=dict)
    """These are variables of the template. Each new value compiles a new shader."""
    iterations: int = 0
    """One invocation runs at most this many loop iterations, all of its loops together."""
    label: str = ""
    """Results call the pass by this name, or else by that of its template."""
    entry_point: str | None = None
    """This names the function to run. By default it is `main`, or else the shader's only entry point."""
    overrides: Mapping[str, bool | int | float] = field(default_factory=dict)
    """These are the values of the shader's `override` declarations, by name."""
    prepare: bool = False
    """If true, the pass runs once before the others, as repacking weights does, and is timed apart."""
    plain: bool = False
    """If true, the shader has its own declarations, and is a template only if its name ends in `.jinja`.

    `uniforms` then holds a value for each of its uniform variables: a dict for a struct.
    """
    zero_workgroup_memory: bool = True
    """Workgroup memory starts as zeros, as WGSL promises. False says that the shader reads only what it has
    written there, which saves that time on wgpu.
    """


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
"""A variant is a named function. The first paragraph of its docstring says what it is good for."""
