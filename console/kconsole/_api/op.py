"""The declaration of an op, and of the family that registers it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

from kconsole._api.passes import Variant
from kconsole._api.problem import Call
from kconsole._api.tensor import FLOATS, Array, Arrays, Shape, Tensor

if TYPE_CHECKING:
    from numpy.random import Generator

hookimpl = pluggy.HookimplMarker("kconsole")
"""Marks a plugin's `kconsole_family()` function, which returns its `Family`."""


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    name: str
    dtypes: Sequence[str] = FLOATS
    """A case with any other dtype is skipped."""
    _: KW_ONLY
    like: str | None = None
    """The input whose dtype this port must have. `dtypes` is then unused."""
    optional: bool = False
    host: bool = False
    """A small input, such as a shape, whose elements `shapes` and the variants find in `Tensor.values`."""
    specials: Sequence[float] = (0.0, -0.0, 1.0, -1.0)
    """Values of the op's domain that the probe scatters over this input, where its dtype holds them."""


@dataclass(frozen=True)
class Tunable:
    """A setting of the variants. It has the type of its default."""

    name: str
    default: int | bool | str
    legal: Sequence[int | bool | str]
    """A tuple or a range."""
    search: Sequence[int | bool | str] = ()
    """What `kconsole tune` tries. By default, the legal values."""
    doc: str = ""


WORKGROUP_SIZE = Tunable(
    "WORKGROUP_SIZE", 256, (32, 64, 128, 256, 512, 1024), (64, 128, 256, 512), "Invocations in a workgroup."
)


@dataclass(frozen=True)
class Tolerance:
    """An element passes within `absolute + relative * |want| + ulps * ulp(want)`."""

    _: KW_ONLY
    ulps: float = 0.0
    relative: float = 0.0
    absolute: float | Array = 0.0
    """An array broadcasts against the output: the error of a sum follows its terms, not its result."""
    exact: bool = False
    """The same bits: the sign of a zero counts, and no subnormal may be flushed. Any NaN matches a NaN."""


@dataclass(frozen=True)
class Example:
    """A valid call, without its dtypes, from which the probe makes cases."""

    inputs: Mapping[str, Shape | Array]
    """A shape for each input; for a `host` port, its values."""
    attrs: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class NoAttrs:
    """The attributes of an op that has none."""


@dataclass(frozen=True, kw_only=True)
class Op:
    """An operation: what it computes, and the kernels that compute it."""

    name: str
    """With its domain, as in `ai.onnx.Tanh`."""
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    reference: Callable[[Arrays, Any], Arrays]
    """From inputs and attributes to outputs, in NumPy. Floats arrive as float64 and integers as int64.

    The engine rounds or wraps each output to its dtype, and ignores those that the case does not list.
    In an integer output, an infinity stands for that end of the dtype's range.
    """
    variants: Sequence[Variant]
    """The selector: the first that does not object wins; if all object, the first that is only slow."""
    attrs: type = NoAttrs
    """A dataclass, filled from a case's `attrs` and `args`, coerced to the types of its fields."""
    shapes: Callable[[Mapping[str, Tensor], Any], Mapping[str, Shape]] | None = None
    """From inputs and attributes to the shape of each output. By default all ports have one shape."""
    tunables: Sequence[Tunable] = (WORKGROUP_SIZE,)
    tolerance: Callable[[Call[Any], Arrays], Mapping[str, Tolerance]] | None = None
    """From a call and its inputs to the default for each float output. By default 4 ULP, or 1 in float16."""
    draw: Callable[[Call[Any], Generator], Arrays] | None = None
    """Inputs that lie in the domain and tell right from wrong. A port left out is uniform in [-1, 1)."""
    examples: Callable[[int], Iterable[Example]] | None = None
    """Calls in which some extent is the given size, 0 included. By default all inputs have one shape."""


@dataclass(frozen=True, kw_only=True)
class Family:
    """All that a plugin registers."""

    ops: Sequence[Op] = ()
    variants: Mapping[str, Sequence[Variant]] = field(default_factory=dict)
    """Variants for the ops of other plugins, by the op's full name. They go last in its selector."""
    cases: Sequence[Path] = ()
    """Case files, or folders of them."""
