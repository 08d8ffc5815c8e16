"""The `$` variables in the strings of a swept case, and their substitution."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from string import Template
from typing import Any, TypeAlias

from kconsole._base import fields
from kconsole._base.errors import Invalid
from kconsole._base.text import show


class _Template(Template):
    braceidpattern = r"[^{}$]+"


@dataclass(frozen=True)
class Slot:
    """A string of the case that has a `$` in it."""

    field: str
    template: Template
    terms: tuple[str, ...]
    """What follows each `$`: a variable, or the arithmetic in braces."""
    whole: bool
    """Whether it is one term and nothing else, and so takes a value of any type."""

    @property
    def variables(self) -> list[str]:
        return [name for term in self.terms for name in variables_in(term)]


Slots: TypeAlias = "Slot | dict[Any, Slots]"
"""The parts of a case that lead to a slot, by key or index."""


def variables_in(term: str) -> list[str]:
    """The names in a term, but for those of functions and the words of the syntax."""
    if term.isidentifier():
        return [term]
    names = re.findall(r"(?<![\w.'\"])[A-Za-z_]\w*\b(?! *\()", term)
    return [name for name in names if name not in ("if", "else", "and", "or", "not", "in")]


def term_value(term: str, values: Mapping[str, Any], field: str) -> Any:
    """A variable's value, or that of arithmetic, in which `^` raises to a power. Raises `Invalid`."""
    if term in values:
        return values[term]
    from kconsole._load.cases.expressions import evaluate  # Jinja is slow to import.

    value = evaluate(term.replace("^", "**"), values, field)
    if not isinstance(value, int | float):
        raise Invalid(field, f"{show(term)} is {show(value)}, and must be a number.")
    return int(value) if isinstance(value, float) and value.is_integer() else value


def find_slots(value: Any, field: str) -> Slots:
    if isinstance(value, str):
        return _slot(value, field) if "$" in value else {}
    parts: dict[Any, str]
    if isinstance(value, dict):
        parts = {key: fields.child(field, key) for key in value if key != "$comment"}
    elif isinstance(value, list):
        parts = {i: f"{field}[{i}]" for i, item in enumerate(value) if isinstance(item, str | list | dict)}
    else:
        return {}
    return {key: slots for key, where in parts.items() if (slots := find_slots(value[key], where))}


def _slot(text: str, field: str) -> Slot:
    found = [match for match in _Template.pattern.finditer(text) if not match["escaped"]]
    terms = tuple(match["named"] or match["braced"] for match in found)
    if not all(terms):
        raise Invalid(
            field, f"{show(text)} has a $ that starts no variable. Write $N, ${{N}}, or $$ for a $."
        )
    return Slot(field, _Template(text), terms, field != "name" and any(m[0] == text for m in found))


def each_slot(slots: Slots) -> Iterator[Slot]:
    if isinstance(slots, Slot):
        yield slots
    else:
        for inner in slots.values():
            yield from each_slot(inner)


def fill(value: Any, slots: Slots, values: Mapping[str, Any]) -> Any:
    """The value with its variables substituted. The parts that have none are shared, not copied."""
    if isinstance(slots, Slot):
        terms = {term: term_value(term, values, slots.field) for term in dict.fromkeys(slots.terms)}
        if slots.whole:
            return terms[slots.terms[0]]
        return slots.template.substitute({term: _text(terms[term], term, slots.field) for term in terms})
    filled = copy.copy(value)
    for key, inner in slots.items():
        filled[key] = fill(value[key], inner, values)
    return filled


def spelt(name: str, values: Mapping[str, Any]) -> str:
    """A sweep's name with some variables substituted, as in `4xN`. Those that it does not show follow it."""
    shown = set()

    def term_text(found: re.Match[str]) -> str:
        term = found["named"] or found["braced"] or "$"
        shown.add(term)
        if term in values:
            return _text(values[term], term, "name")
        return term if term.isidentifier() or term == "$" else f"({term})"

    text = _Template.pattern.sub(term_text, name)
    return ", ".join([text, *(f"{key}={show(value)}" for key, value in values.items() if key not in shown)])


def _text(value: Any, variable: str, field: str) -> str:
    """A value as part of a longer string. A list reads like a shape, as in 64x128."""
    parts = value if isinstance(value, list) else [value]
    if not all(isinstance(part, str | int | float) for part in parts):
        raise Invalid(field, f"${variable} is {show(value)}, which cannot be part of a text.")
    return "x".join(part if isinstance(part, str) else json.dumps(part).removesuffix(".0") for part in parts)
