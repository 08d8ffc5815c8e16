"""Reads the extents and attributes of a given case, which can be text as it was typed."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Mapping
from typing import Any

from kconsole._api.op import Op
from kconsole._base import fields
from kconsole._base.arrays import as_json
from kconsole._base.errors import Invalid
from kconsole._base.text import hint, show
from kconsole._load.cases.attributes import coerce, declared_attributes, unknown_attribute
from kconsole._load.cases.slots import term_value, variables_in

_WORDS = {"true": True, "false": False, "none": None, "null": None}


class Reader:
    """It turns arithmetic on the variables of a sweep into `${}` terms, and notes which were used."""

    def __init__(self, variables: Collection[str]) -> None:
        self._variables = variables
        self._unused = dict.fromkeys(variables)

    def literal(self, text: str) -> str:
        """The text as a case must hold it for no variable to be substituted."""
        return text.replace("$", "$$") if self._variables else text

    def is_swept(self, text: str) -> bool:
        return any(name in self._variables for name in variables_in(text))

    def number(self, value: Any, where: str) -> Any:
        """Raises `Invalid` at text that is not arithmetic on numbers and variables."""
        if not isinstance(value, str):
            return as_json(value)
        term = value.strip()
        with contextlib.suppress(ValueError):
            return int(term)
        for name in (names := variables_in(term)):
            if name not in self._variables:
                remedy = hint(name, self._variables, "swept names") if self._variables else ""
                remedy = remedy or f" Give it values, as in --sweep {name[:64]}=256,1024."
                raise Invalid(where, f"{show(name)} is not a number.{remedy}")
            self._unused.pop(name, None)
        if not names or set(term) & set("${}"):
            return term_value(term, {}, where)
        return f"${{{term}}}"

    def require_all_used(self) -> None:
        for name in self._unused:
            raise Invalid(
                fields.child("sweep", name), f"is not used. Write {name} in a --shape or an --attr."
            )


def read_attrs(given: Mapping[str, Any], op: Op, reader: Reader) -> tuple[dict[str, Any], dict[str, Any]]:
    """The attributes that differ from their defaults, in the op's order, and the values of host ports."""
    declared, hosts = declared_attributes(op), [port.name for port in op.inputs if port.host]
    for name in given:
        if name not in declared and name not in hosts:
            raise unknown_attribute(op, name, [*declared, *hosts])
    attrs = {}
    for name, (annotation, field) in declared.items():
        if name in given:
            value = _attribute(given[name], annotation, reader, f"attrs.{name}")
            if repr(value) != repr(as_json(field.default)):
                attrs[name] = value
    values = {n: _numbers(given[n], reader, f"attrs.{n}") for n in hosts if n in given and n not in declared}
    return attrs, values


def _attribute(value: Any, annotation: Any, reader: Reader, where: str) -> Any:
    """The first reading of the text that has the attribute's type: as data, as a list of one, as text."""
    if not isinstance(value, str):
        return as_json(coerce(as_json(value), annotation, where))
    if reader.is_swept(value):
        terms = _numbers(value, reader, where)
        try:
            coerce(0, annotation, where)
        except Invalid:
            return terms if isinstance(terms, list) else [terms]
        return terms
    data, faults = _data(value), []
    for reading in (data, value, [data], *([[]] if not value.strip() else [])):
        try:
            typed = as_json(coerce(reading, annotation, where))
            return reader.literal(typed) if isinstance(typed, str) else typed
        except Invalid as fault:
            faults.append(fault)
    raise faults[0]


def _numbers(value: Any, reader: Reader, where: str) -> Any:
    """A number or a list of them, any of which may be arithmetic."""
    data = _data(value) if isinstance(value, str) else as_json(value)

    def read(item: Any) -> Any:
        return item if item in tuple(fields.NOT_FINITE) else reader.number(item, where)

    return list(map(read, data)) if isinstance(data, list) else read(data)


def _data(text: str) -> Any:
    """What the text spells: JSON, a number as Python writes it, or a list of such with commas between."""
    text = text.strip()
    with contextlib.suppress(ValueError, RecursionError):
        return as_json(json.loads(text))
    if text[:1] + text[-1:] in ("[]", "()"):
        return [_word(part) for part in text[1:-1].split(",") if part.strip()]
    if "," in text and "(" not in text:
        return [_word(part) for part in text.removesuffix(",").split(",")]
    return _word(text)


def _word(text: str) -> Any:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return as_json(kind(text))
    return _WORDS.get(text.strip().casefold(), text.strip())
