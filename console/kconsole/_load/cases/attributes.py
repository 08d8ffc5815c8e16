"""Coercing a case's `attrs` and `args` to the fields of its op's dataclass."""

from __future__ import annotations

import dataclasses
import functools
import types
import typing
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from kconsole._api.op import Op
from kconsole._base import fields
from kconsole._base.errors import Invalid
from kconsole._base.fields import Warn
from kconsole._base.text import hint, show, suggest
from kconsole._load.plugins.blame import broken


class _Unsupported(TypeError):
    """An annotation that no value in a case file can have."""


def declared_attributes(op: Op) -> dict[str, tuple[Any, dataclasses.Field[Any]]]:
    """The annotation and the field of each."""
    try:
        return _declared(op.attrs)
    except Exception as error:
        raise broken(op, "attrs", op.attrs, error) from error


def unknown_attribute(op: Op, name: str, known: Collection[str]) -> Invalid:
    fault = f"{op.name} has no such attribute.{hint(name, known, 'attributes')}"
    return Invalid(fields.child("attrs", name), fault)


def read_attributes(raw: Mapping[str, Any], op: Op, warn: Warn) -> dict[str, Any]:
    """The keyword arguments of `op.attrs`, with those of its defaults that are plain data."""
    declared = declared_attributes(op)
    given: dict[str, Any] = {}
    for section in ("attrs", "args"):
        for name, value in fields.table(raw.get(section), section).items():
            where = fields.child(section, name)
            if name not in declared:
                if section == "attrs" and name != "$comment":
                    raise unknown_attribute(op, name, declared)
                # The collection's kernels have arguments of their own, so only a near miss is a likely slip.
                if near := suggest(name, declared):
                    warn(where, f"{op.name} has no such attribute.{near}")
                continue
            try:
                typed = coerce(value, declared[name][0], where)
            except _Unsupported as error:
                raise broken(op, "attrs", op.attrs, TypeError(f"{name}: {error}")) from error
            if name in given and repr(given[name]) != repr(typed):
                raise Invalid(where, f"contradicts attrs.{name}. Give it once.")
            given[name] = typed
    for name, (_, field) in declared.items():
        if name in given:
            continue
        if field.default is dataclasses.MISSING and field.default_factory is dataclasses.MISSING:
            raise Invalid(f"attrs.{name}", f"is missing, and {op.name} has no default for it.")
        if type(field.default) in (int, float, bool, str, tuple):
            given[name] = field.default
    return given


def coerce(value: Any, annotation: Any, where: str) -> Any:
    """The value as the annotation has it. Raises `Invalid`."""
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Any or origin is object:
        return value
    if origin is types.UnionType or origin is typing.Union:
        return _either(value, arguments, where)
    if origin is Literal:
        if isinstance(value, int | float | str | None) and value in arguments:
            return arguments[arguments.index(value)]
        words = [word for word in arguments if isinstance(word, str)]
        if isinstance(value, str) and words:
            fields.choice(value, words, where, "choices")
        raise fields.unexpected(where, " or ".join(map(show, arguments)), value)
    if origin in (tuple, list, Sequence):
        values = fields.items(value, where)
        fixed = origin is tuple and arguments and arguments[-1] is not ...
        if fixed and len(values) != len(arguments):
            raise fields.unexpected(where, f"a list of {len(arguments)}", value)
        kinds = arguments if fixed else (arguments or (Any,))[:1] * len(values)
        typed = [coerce(v, kinds[i], f"{where}[{i}]") for i, v in enumerate(values)]
        return typed if origin is list else tuple(typed)
    if origin in (dict, Mapping):
        kind = arguments[-1] if arguments else Any
        if value is None:
            raise fields.unexpected(where, "a table of names and values", value)
        return {
            key: coerce(v, kind, fields.child(where, key)) for key, v in fields.table(value, where).items()
        }
    if origin is int:
        return fields.whole(int(value) if isinstance(value, bool) else value, where)
    if origin is float:
        return fields.number(value, where)
    if origin is bool:
        return fields.flag(value, where)
    if origin is str:
        return fields.text(value, where)
    raise _Unsupported(
        f"a case cannot give {annotation}; use int, float, bool, str, Literal, tuple, dict or None"
    )


def _either(value: Any, options: tuple[Any, ...], where: str) -> Any:
    """A value that has one of the types keeps it, so `int | float` rounds no integer and keeps -0.0."""
    if type(value) in options:
        return value if value is None else coerce(value, type(value), where)
    *others, last = sorted((o for o in options if o is not types.NoneType), key=lambda o: o is float)
    for option in others:
        with suppress(Invalid):
            return coerce(value, option, where)
    return coerce(value, last, where)


@functools.lru_cache(maxsize=1024)
def _declared(attrs: type) -> dict[str, tuple[Any, dataclasses.Field[Any]]]:
    hints = typing.get_type_hints(attrs)
    return {field.name: (hints[field.name], field) for field in dataclasses.fields(attrs) if field.init}
