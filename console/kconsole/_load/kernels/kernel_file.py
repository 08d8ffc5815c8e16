"""Reads a kernel file. docs/kernel-files.md describes the format."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kconsole._api.op import Tunable
from kconsole._api.tensor import STORED_DTYPES
from kconsole._base import fields
from kconsole._base.errors import InputError, Invalid
from kconsole._base.files import read_bytes, read_text, read_toml
from kconsole._base.text import show

FORMAT = 1
SUFFIX = ".kernel.toml"
MAX_BYTES = 256 << 10
OPEN = "TODO"
"""A draft has this in place of each value that it leaves to the author."""
GUESS = "# GUESS:"
"""A draft has a comment that begins so above each value that it guessed."""

_KEYS = ("format", "op", "when", "tunables", "scratch", "passes")
_PASS_KEYS = ("shader", "entry", "workgroups", "bindings", "overrides", "uniforms")
_PASS_FLAGS = {"prepare": False, "zero_workgroup_memory": True}


@dataclass(frozen=True)
class Document:
    """A kernel file, as far as it must be read to know its op."""

    path: Path
    op: str
    raw: Mapping[str, Any]
    guesses: tuple[int, ...]
    """The lines that still mark a guess."""


@dataclass(frozen=True)
class Scratch:
    dtype: str
    shape: tuple[Any, ...]


@dataclass(frozen=True, kw_only=True)
class Launch:
    """One of `passes`. Wherever a number belongs, text is an expression."""

    field: str
    shader: Path
    entry: str | None
    workgroups: tuple[Any, ...]
    bindings: Mapping[str, str]
    overrides: Mapping[str, Any]
    uniforms: Mapping[str, Any]
    prepare: bool
    zero_workgroup_memory: bool


@dataclass(frozen=True)
class Kernel:
    when: str | None
    tunables: tuple[Tunable, ...]
    scratch: Mapping[str, Scratch]
    passes: tuple[Launch, ...]


def kernel_file_of(path: Path) -> Path:
    """The file itself, or the one that belongs beside a shader."""
    return path if path.name.lower().endswith(SUFFIX) else path.with_suffix(SUFFIX)


def read_document(path: Path) -> Document:
    """Raises `InputError`."""
    if len(data := read_bytes(path)) > MAX_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_BYTES >> 10} KiB for a kernel file.")
    raw, lines = read_toml(path, data), read_text(path, data)[0].split("\n")
    try:
        if (version := fields.whole(_required(raw, "format", ""), "format", 1)) > FORMAT:
            raise Invalid("format", f"is {version}, and this kconsole reads {FORMAT}. Upgrade kconsole.")
        op = fields.text(_required(raw, "op", ""), "op")
    except Invalid as fault:
        raise InputError(f"{path}: {fault}") from None
    return Document(path, op, raw, tuple(n for n, line in enumerate(lines, 1) if GUESS in line))


def parse_kernel(document: Document) -> Kernel:
    """Raises `Invalid`."""
    raw = document.raw
    _refuse_unknown(raw, _KEYS, "")
    if unfilled := list(_open_fields(raw, "")):
        many = len(unfilled) > 1
        advice = f"The comment above {'each' if many else 'it'} says what belongs there."
        raise Invalid(", ".join(unfilled), f"{'are' if many else 'is'} still {OPEN}. {advice}")
    if isinstance(passes := _required(raw, "passes", ""), Mapping) or not fields.items(passes, "passes"):
        raise Invalid("passes", "must be one or more tables, each under [[passes]] with double brackets.")
    return Kernel(
        None if "when" not in raw else fields.text(raw["when"], "when"),
        tuple(_tunable(*item) for item in fields.table(raw.get("tunables"), "tunables").items()),
        {name: _scratch(name, value) for name, value in fields.table(raw.get("scratch"), "scratch").items()},
        tuple(_launch(each, f"passes[{n}]", document.path.parent) for n, each in enumerate(passes)),
    )


def _required(raw: Mapping[str, Any], key: str, field: str) -> Any:
    if key not in raw:
        raise fields.missing(raw, key, field)
    return raw[key]


def _refuse_unknown(raw: Mapping[str, Any], known: Collection[str], field: str) -> None:
    """A key that went unread would change what is launched."""

    def refuse(where: str, message: str) -> None:
        raise Invalid(where, message)

    if field and (strays := [key for key in raw if key in _KEYS]):
        refuse(fields.child(field, strays[0]), "belongs at the top of the file, above the first table.")
    fields.warn_of_unknown(raw, known, field, refuse)


def _open_fields(value: Any, field: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _open_fields(part, fields.child(field, key))
    elif isinstance(value, list):
        for index, part in enumerate(value):
            yield from _open_fields(part, field if part == OPEN else f"{field}[{index}]")
    elif value == OPEN:
        yield field


def _listed(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list) else (value,)


def _name(name: str, table: str) -> str:
    if not re.fullmatch(r"[^\W\d]\w{0,99}", name):
        raise Invalid(fields.child(table, name), "must be named with letters, digits and underscores.")
    return name


def _tunable(name: str, written: Any) -> Tunable:
    field, values = f"tunables.{_name(name, 'tunables')}", _listed(written)
    if name in _KEYS:
        raise Invalid(field, "belongs at the top of the file, above the first table.")
    if {type(value) for value in values} not in ({int}, {bool}, {str}):
        raise fields.unexpected(field, "a list of whole numbers, of booleans or of texts", written)
    return Tunable(name, values[0], tuple(dict.fromkeys(values)))


def _scratch(name: str, written: Any) -> Scratch:
    raw = fields.table(written, field := f"scratch.{_name(name, 'scratch')}")
    _refuse_unknown(raw, ("dtype", "shape"), field)
    dtype = fields.choice(raw.get("dtype"), STORED_DTYPES, f"{field}.dtype", "dtypes")
    return Scratch(dtype, _listed(_required(raw, "shape", field)))


def _launch(written: Any, field: str, folder: Path) -> Launch:
    raw = fields.table(written, field)
    _refuse_unknown(raw, (*_PASS_KEYS, *_PASS_FLAGS), field)
    shader = fields.label(_required(raw, "shader", field), f"{field}.shader")
    path = Path(os.path.normpath(folder / shader.replace("\\", "/")))
    if path.suffix.lower() != ".wgsl":
        raise Invalid(f"{field}.shader", f"must name a .wgsl file, not {show(shader)}.")
    if not 1 <= len(workgroups := _listed(_required(raw, "workgroups", field))) <= 3:
        raise fields.unexpected(f"{field}.workgroups", "one to three extents", raw["workgroups"])
    bindings, overrides, uniforms = (
        fields.table(raw.get(key), f"{field}.{key}") for key in ("bindings", "overrides", "uniforms")
    )
    return Launch(
        field=field,
        shader=path,
        entry=None if "entry" not in raw else fields.text(raw["entry"], f"{field}.entry"),
        workgroups=workgroups,
        bindings={k: fields.text(v, fields.child(f"{field}.bindings", k)) for k, v in bindings.items()},
        overrides=overrides,
        uniforms=uniforms,
        **{key: fields.flag(raw.get(key, value), f"{field}.{key}") for key, value in _PASS_FLAGS.items()},
    )
