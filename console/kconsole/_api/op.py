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
"""This decorator marks a plugin's `kconsole_family()` function, which returns its `Family`."""


@dataclass(frozen=True)
class Port:
    """A port is an input or an output of an op."""

    name: str
    dtypes: Sequence[str] = FLOATS
    """A case with any other dtype is skipped."""
    _: KW_ONLY
    like: str | None = None
    """This names the input whose dtype the port must have. `dtypes` is then unused."""
    optional: bool = False
    """If true, a case can leave the port out."""
    host: bool = False
    """If true, `shapes` and the variants find the elements of this small input in `Tensor.values`."""
    specials: Sequence[float] = (0.0, -0.0, 1.0, -1.0)
    """The probe scatters these values of the op's domain over this input, where its dtype holds them."""
    domain: tuple[float, float] | None = None
    """The probe and the default draw keep this input between these two values, both included."""
    packed: bool = False
    """If true, the device holds int8, uint8 and bool elements four to a word instead of one."""
    shares: str | None = None
    """This names an input that the output overwrites in place, wherever both have one dtype and shape.

    An output that has the name of an input always shares its buffer.
    """


@dataclass(frozen=True)
class Tunable:
    """A tunable is a setting that variants read and users can change. It has the type of its default."""

    name: str
    default: int | bool | str
    legal: Sequence[int | bool | str]
    """This tuple or range holds every value that a user may set."""
    search: Sequence[int | bool | str] = ()
    """`kconsole tune` tries these values, or else all the legal ones."""
    doc: str = ""
    """The console shows this sentence beside the tunable."""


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
    """If true, the bits must match: a zero's sign counts, and no subnormal is flushed. All NaNs are alike."""


@dataclass(frozen=True)
class Example:
    """An example is a valid call, without its dtypes, from which the probe makes cases."""

    inputs: Mapping[str, Shape | Array]
    """This holds a shape for each input, or the values of a `host` port."""
    attrs: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Shape] = field(default_factory=dict)
    """This holds the shapes of the outputs that the op cannot work out."""


@dataclass(frozen=True)
class NoAttrs:
    """These are the attributes of an op that has none."""


@dataclass(frozen=True, kw_only=True)
class Op:
    """An op says what is computed, and lists the kernels that compute it.

    `reference` and `shapes` take `(inputs, attrs)`. Either can require a third parameter, named `call`, and
    then also gets the `Call`.
    """

    name: str
    """The name includes its domain, as in `ai.onnx.Tanh`."""
    inputs: Sequence[Port]
    outputs: Sequence[Port]
    reference: Callable[..., Arrays]
    """This computes the outputs in NumPy, by name. Floats arrive as float64 and integers as int64.

    The engine rounds or wraps each output to its dtype, and ignores those that the case does not list.
    In an integer output, an infinity stands for that end of the dtype's range.
    """
    variants: Sequence[Variant]
    """The selector takes the first that does not object, or else the first that is only slow."""
    attrs: type = NoAttrs
    """This dataclass is filled from a case's `attrs` and `args`, coerced to the types of its fields."""
    shapes: Callable[..., Mapping[str, Sequence[int | None]]] | None = None
    """This takes the input `Tensor`s, and returns each output's shape or raises `Invalid`.

    An extent of None depends on the data. `call.outputs` holds the outputs whose shape the case gives.
    By default all ports have one shape.
    """
    dtypes: Callable[[Mapping[str, Tensor], Any], Mapping[str, str]] | None = None
    """This takes the input `Tensor`s and the attributes, and returns the dtypes that they give outputs."""
    tunables: Sequence[Tunable] = (WORKGROUP_SIZE,)
    tolerance: Callable[[Call[Any], Arrays], Mapping[str, Tolerance]] | None = None
    """This returns the default tolerance of each float output. Without it, that is 4 ULP, or 1 in float16."""
    moves_data: bool = False
    """If true, the op only moves elements: they must keep their bits, and may well equal an input."""
    draw: Callable[[Call[Any], Generator], Arrays] | None = None
    """This returns inputs that lie in the domain and tell right from wrong. It can leave ports out."""
    examples: Callable[[int], Iterable[Example]] | None = None
    """This yields calls in which some extent is the given size. By default all inputs have one shape."""
    batch_axes: Callable[[Call[Any]], Iterable[int | Mapping[str, int]]] | None = None
    """This returns the axes along which the work is independent, so that a large case is checked in pieces.

    Each is an axis of the first output, with which the other ports align as in broadcasting, or a dict with
    its number in each port. `reference`, `tolerance` and `draw` then get smaller calls.
    """
    bytes: Callable[[Call[Any]], float] | None = None
    """This returns the bytes that one run must move. By default they are those of all its ports."""
    flops: Callable[[Call[Any]], float] | None = None
    """This returns the arithmetic operations of one run, counting a multiply-add as two."""
    signature: str | Callable[[Call[Any]], Tensor] | None = None
    """This names the port, or returns the tensor, whose dtype and shape stand for a case in tables."""


@dataclass(frozen=True, kw_only=True)
class Family:
    """A family is all that a plugin registers."""

    ops: Sequence[Op] = ()
    variants: Mapping[str, Sequence[Variant]] = field(default_factory=dict)
    """These variants go last in the selectors of other plugins' ops, which are given by their full names."""
    tunables: Mapping[str, Sequence[Tunable]] = field(default_factory=dict)
    """These are the tunables that those variants add to each op."""
    cases: Sequence[Path] = ()
    """These are case files, or folders of them."""
