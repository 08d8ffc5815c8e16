"""WGSL's types and their layout in memory.

Each has a `size` and an `alignment` in bytes, and `str` gives its spelling. A runtime-sized array counts as
one element, which makes `size` WebGPU's minimum binding size.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from kconsole._api.tensor import ceil_div
from kconsole._wgsl.errors import WgslError

MAX_TYPE_DEPTH = 64


def round_up(size: int, multiple: int) -> int:
    return ceil_div(size, multiple) * multiple


@dataclass(frozen=True)
class Scalar:
    name: str

    @property
    def size(self) -> int:
        return 2 if self.name == "f16" else 4

    alignment = size

    def __str__(self) -> str:
        return self.name


BOOL, I32, U32, F32, F16 = map(Scalar, ("bool", "i32", "u32", "f32", "f16"))
ABSTRACT_INT, ABSTRACT_FLOAT = Scalar("abstract-int"), Scalar("abstract-float")
INTEGERS = (ABSTRACT_INT, I32, U32)
FLOATS = (ABSTRACT_FLOAT, F32, F16)


@dataclass(frozen=True)
class Atomic:
    element: Scalar

    size = alignment = 4

    def __str__(self) -> str:
        return f"atomic<{self.element}>"


@dataclass(frozen=True)
class Vector:
    element: Scalar
    count: int

    @property
    def size(self) -> int:
        return self.count * self.element.size

    @property
    def alignment(self) -> int:
        return round_up(self.count, 2) * self.element.size

    def __str__(self) -> str:
        return f"vec{self.count}<{self.element}>"


@dataclass(frozen=True)
class Matrix:
    element: Vector
    """The type of a column."""
    count: int

    @property
    def size(self) -> int:
        return self.count * self.alignment

    @property
    def alignment(self) -> int:
        return self.element.alignment

    def __str__(self) -> str:
        return f"mat{self.count}x{self.element.count}<{self.element.element}>"


@dataclass(frozen=True)
class Array:
    element: Type
    count: int | None
    """It is None for a runtime-sized array."""

    @property
    def size(self) -> int:
        return (self.count or 1) * stride(self.element)

    @property
    def alignment(self) -> int:
        return self.element.alignment

    def __str__(self) -> str:
        return f"array<{self.element}, {self.count}>" if self.count else f"array<{self.element}>"


@dataclass(frozen=True)
class CooperativeMatrix(Array):
    """The type of a subgroup matrix. As a value it is an array of its elements, by rows."""

    use: str
    """`left`, `right` or `result`."""
    component: str
    """It may be `u8` or `i8`, whose values are u32 and i32."""
    columns: int
    rows: int

    @classmethod
    def of(cls, use: str, component: str, columns: int, rows: int) -> CooperativeMatrix:
        if component not in ("f16", "f32", "i32", "u32", "i8", "u8") or min(columns, rows) < 1:
            raise WgslError(f"there is no type subgroup_matrix_{use}<{component}, {columns}, {rows}>")
        return cls(Scalar(component.replace("8", "32")), columns * rows, use, component, columns, rows)

    @property
    def scalar(self) -> Scalar:
        assert isinstance(self.element, Scalar)
        return self.element

    def __str__(self) -> str:
        return f"subgroup_matrix_{self.use}<{self.component}, {self.columns}, {self.rows}>"


MATRIX_USES = {f"subgroup_matrix_{use}": use for use in ("left", "right", "result")}


class Member(NamedTuple):
    name: str
    type: Type
    offset: int


@dataclass(frozen=True)
class Struct:
    name: str
    members: tuple[Member, ...]
    size: int
    alignment: int
    depth: int

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Opaque:
    """A texture, a sampler, a pointer or the type of an extension. It takes no bytes of a buffer."""

    spelling: str

    size = 0
    alignment = 1

    def __str__(self) -> str:
        return self.spelling


Type: TypeAlias = Scalar | Atomic | Vector | Matrix | Array | Struct | Opaque


def stride(element: Type) -> int:
    """The bytes from one element of an array, or column of a matrix, to the next."""
    return round_up(element.size, element.alignment)


def _depth(type_: Type) -> int:
    if isinstance(type_, Array):
        return 1 + _depth(type_.element)
    return type_.depth if isinstance(type_, Struct) else 0


def _depth_around(parts: Iterable[Type]) -> int:
    if (depth := 1 + max(map(_depth, parts))) > MAX_TYPE_DEPTH:
        raise WgslError(f"this type is nested more than {MAX_TYPE_DEPTH} deep")
    return depth


def runtime_array(type_: Type) -> tuple[int, Array] | None:
    """The offset and type of the runtime-sized array that a type is, or ends in."""
    _, last, offset = type_.members[-1] if isinstance(type_, Struct) else ("", type_, 0)
    return (offset, last) if isinstance(last, Array) and last.count is None else None


def array_of(element: Type, count: int | None) -> Array:
    """The array type, if WGSL has it."""
    _depth_around([element])
    if runtime_array(element):
        raise WgslError(f"{element} has no fixed size, so it cannot be an array's element")
    if count is not None and count < 1:
        raise WgslError(f"an array cannot have {count} elements")
    return Array(element, count)


def struct_of(name: str, fields: Iterable[tuple[str, Type, int | None, int | None]]) -> Struct:
    """Lays out members, each given as its name, its type, and its `@size` and `@align` if it has them."""
    members: dict[str, Member] = {}
    end, widest, open_ended = 0, 1, False
    for member, type_, size, alignment in fields:
        if member in members:
            raise WgslError(f"{name} has two members named {member}")
        if open_ended or (isinstance(type_, Struct) and runtime_array(type_)):
            raise WgslError(f"{name} can hold a runtime-sized array only as its own last member")
        if size is not None and size < type_.size:
            raise WgslError(f"{name}.{member} has @size({size}), but {type_} takes {type_.size} bytes")
        if alignment is not None and (alignment < 1 or alignment.bit_count() != 1):
            raise WgslError(f"{name}.{member} has @align({alignment}), which is no power of two")
        alignment = alignment or type_.alignment
        members[member] = Member(member, type_, round_up(end, alignment))
        end, widest = members[member].offset + (size or type_.size), max(widest, alignment)
        open_ended = runtime_array(type_) is not None
    depth = _depth_around(member.type for member in members.values())
    return Struct(name, tuple(members.values()), round_up(end, widest), widest, depth)


def binding_size(type: Type, nbytes: int) -> int:
    """The least size of a binding of that type that is legal, and holds `nbytes` in whole elements."""
    if tail := runtime_array(type):
        offset, array = tail
        nbytes = offset + round_up(nbytes - offset, stride(array.element) or 1)
    return round_up(max(nbytes, type.size), 4)
