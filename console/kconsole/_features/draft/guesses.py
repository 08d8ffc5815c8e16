"""Guesses a pass's grid, overrides and uniforms from the conventions that most shaders follow."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from kconsole._api.op import Op
from kconsole._base.text import show
from kconsole._features.draft.entries import Entry, guessed, unknown
from kconsole._features.draft.usage import Usage
from kconsole._wgsl import Type
from kconsole._wgsl.types import INTEGERS, Scalar, Struct

_MOST_BYTES = 1 << 12
"""A larger struct is not written out member by member."""
_ELEMENTS = (
    "n",
    "count",
    "size",
    "len",
    "length",
    "total",
    "numel",
    "elements",
    "numelements",
    "elementcount",
)
_COLUMNS = ("cols", "columns", "ncols", "numcols", "width", "d", "dim", "hidden", "hiddensize", "rowlength")
_ROWS = ("rows", "nrows", "numrows", "height", "m")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How the shader is taken to share out the op's work."""

    kind: Literal["elements", "rows", "matrix", "other"]
    op: Op
    inputs: Sequence[str]
    """The ports that it binds."""
    width: int
    """The elements in one item of its arrays."""

    @property
    def source(self) -> str:
        return f"shapes.{self.inputs[0] if self.inputs else self.op.outputs[0].name}"

    @property
    def result(self) -> str:
        return f"shapes.{self.op.outputs[0].name}"


def layout_kind(usages: Sequence[Usage]) -> Literal["elements", "rows", "matrix", "other"]:
    if len(usages) > 1 or usages[0].axes == 3:
        return "other"
    return "matrix" if usages[0].axes == 2 else "rows" if usages[0].by_workgroup else "elements"


def _attrs(op: Op) -> list[str]:
    return [field.name for field in dataclasses.fields(op.attrs)]


def conditions(layout: Layout) -> list[str]:
    """What a case must be like for the guessed grid to cover it."""
    first, others = layout.inputs[:1], layout.inputs[1:]
    found = []
    if layout.kind == "matrix":
        found += [f"ranks.{name} == 2" for name in layout.inputs[:2]]
    if layout.kind == "rows" and first:
        found += [f"ranks.{first[0]} > 0"]
        last = f"-1, ranks.{first[0]} - 1"
        found += [f"attrs.axis in ({last})"] * ("axis" in _attrs(layout.op))
        found += [f"attrs.axes|length == 1 and attrs.axes[0] in ({last})"] * ("axes" in _attrs(layout.op))
        found += [f"shapes.{name} == {layout.source}[-1:]" for name in others]
    if layout.kind == "elements":
        found += [f"shapes.{name} == {layout.source}" for name in others]
    if layout.width > 1 and layout.kind != "other":
        whole = f"numel({layout.source})" if layout.kind == "elements" else f"dim({layout.source}, -1)"
        found += [f"{whole} % {layout.width} == 0"]
    return found


def defaults(op: Op, given: Collection[str]) -> list[str]:
    """A condition for each other attribute that has a plain default, and can change the elements."""
    others = (f for f in dataclasses.fields(op.attrs) if f.name not in (*given, "keepdims", "keep_dims"))
    return [
        f"attrs.{f.name} == {show(f.default)}" for f in others if type(f.default) in (int, bool, float, str)
    ]


def _extent(usage: Usage, axis: int, factor: int = 1) -> str:
    size = (*usage.workgroup_size, 1, 1)[axis]
    return str(size * factor) if isinstance(size, int) else f"{factor} * " * (factor > 1) + f"tunables.{size}"


def grid(usage: Usage, layout: Layout) -> Entry:
    if layout.kind == "rows":
        return guessed([f"rows({layout.source}, -1)"], "a workgroup for each row of the last axis.")
    if layout.kind == "matrix":
        axes, first = ((-2, -1), "rows") if usage.rows_along_x else ((-1, -2), "columns")
        extents = [
            f"ceilDiv(dim({layout.result}, {axis}), {_extent(usage, n)})" for n, axis in enumerate(axes)
        ]
        return guessed(extents, f"an invocation for each element of the output, with x along the {first}.")
    size = _extent(usage, 0, layout.width)
    if layout.kind == "elements":
        share = f"{layout.width} elements" if layout.width > 1 else "element"
        return guessed(
            [f"ceilDiv(numel({layout.result}), {size})"], f"an invocation for each {share} of the output."
        )
    example = f'["ceilDiv(numel({layout.source}), {size})"]'
    return unknown(f"the one to three arguments of dispatchWorkgroups(), such as {example}.")


def _extent_named(word: str, layout: Layout) -> tuple[str, str] | None:
    """The expression that a name commonly stands for, and that in words."""
    matrix = layout.kind == "matrix"
    if matrix and word == "k":
        return f"dim({layout.source}, -1)", "the length of each sum"
    whole = layout.result if matrix else layout.source
    if word in _COLUMNS or (word == "n" and layout.kind in ("rows", "matrix")):
        return f"dim({whole}, -1)", "the length of a row, in elements"
    if word in _ROWS:
        return f"rows({whole}, -1)", "the number of rows"
    return (f"numel({whole})", "the number of elements") if word in _ELEMENTS else None


def scalar(name: str, type_: Type, layout: Layout) -> Entry | None:
    """The value of a uniform or an override whose name tells it."""
    word = name.casefold().replace("_", "")
    attrs = {attr.casefold().replace("_", ""): attr for attr in _attrs(layout.op)}
    if word in attrs:
        return Entry(f"attrs.{attrs[word]}")
    if len(word) > 2 and (
        longer := next((attr for key, attr in attrs.items() if key.startswith(word)), None)
    ):
        return guessed(f"attrs.{longer}", "by its name.")
    if type_ in INTEGERS and (named := _extent_named(word, layout)):
        return guessed(named[0], f"by its name, {named[1]}.")
    return None


def wanted(type_: Type, layout: Layout) -> Entry:
    attrs = [f'"attrs.{attr}"' for attr in _attrs(layout.op)]
    examples = ", ".join([f'"dim({layout.source}, -1)"', *attrs[:4]])
    form = "a number" if isinstance(type_, Scalar) else "a table" if isinstance(type_, Struct) else "a list"
    return unknown(f"its {type_}, as {form}. An expression such as {examples} can stand for a number.")


def uniforms(
    path: tuple[str, ...], type_: Type, layout: Layout, code: str
) -> Iterator[tuple[tuple[str, ...], Entry]]:
    """An entry for each field of a uniform variable. `code` is the shader without its comments."""
    if isinstance(type_, Struct) and type_.size <= _MOST_BYTES:
        for name, member, _ in type_.members:
            read = re.search(rf"\.\s*{re.escape(name)}\b", code)
            if read or not name.startswith(("_", "pad")):
                if read or not isinstance(member, Scalar):
                    yield from uniforms((*path, name), member, layout, code)
                else:
                    yield (*path, name), Entry(0, "# The shader never reads it.")
    else:
        yield path, (isinstance(type_, Scalar) and scalar(path[-1], type_, layout)) or wanted(type_, layout)
