"""Typed reading of one value of a parsed file. Each function raises `Invalid` with the field's path."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

from kconsole._base.errors import Invalid
from kconsole._base.files import Ambiguous
from kconsole._base.text import hint, masked, show, suggest

Warn: TypeAlias = Callable[[str, str], None]
"""Takes a field and a message."""

NOT_FINITE = {"NaN": math.nan, "Infinity": math.inf, "-Infinity": -math.inf}


def child(field: str, key: str) -> str:
    """The path of a key within a field."""
    name = key if key.isprintable() and 0 < len(key) <= 120 else show(key)
    return f"{field}.{name}" if field else name


def unexpected(field: str, wanted: str, value: Any) -> Invalid:
    if value is None:
        return Invalid(field, f"is missing. It must be {wanted}.")
    return Invalid(field, f"must be {wanted}, not {show(value)}.")


def table(value: Any, field: str) -> Mapping[str, Any]:
    """An absent table is an empty one."""
    if value is None:
        return {}
    if isinstance(value, Ambiguous):
        raise Invalid(child(field, value.repeated), "is given twice.")
    if not isinstance(value, dict | Mapping):
        raise unexpected(field, "a table of names and values", value)
    return value


def warn_of_unknown(raw: Mapping[str, Any], known: Collection[str], field: str, warn: Warn) -> None:
    for key in raw:
        if key not in known and key != "$comment":
            warn(child(field, key), f"is not a key that is read here.{hint(key, known, 'keys')}")


def items(value: Any, field: str) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise unexpected(field, "a list", value)
    return value


def text(value: Any, field: str) -> str:
    if not isinstance(value, str):
        raise unexpected(field, "text", value)
    return value


def label(value: Any, field: str, most: int = 500) -> str:
    """A name that fits on one line of a table."""
    name = text(value, field)
    if not name.strip() or len(name) > most or masked(name) != name or "\n" in name or "\t" in name:
        raise unexpected(field, f"1 to {most} characters, none of them a control character", value)
    return name


def choice(value: Any, known: Collection[str], field: str, plural: str) -> str:
    if value is None:
        raise unexpected(field, f"one of {', '.join(known)}", value)
    name = text(value, field)
    if name not in known:
        raise Invalid(field, f"{show(name)} is unknown.{hint(name, known, plural)}")
    return name


def flag(value: Any, field: str) -> bool:
    if not isinstance(value, int | float) or value not in (0, 1):
        raise unexpected(field, "true or false", value)
    return bool(value)


def whole(value: Any, field: str, low: int = -(2**63), high: int = 2**64 - 1) -> int:
    """Programs that hold all numbers as floats write 4 as `4.0`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, int) or isinstance(value, bool):
        raise unexpected(field, "a whole number", value)
    if not low <= value <= high:
        raise unexpected(field, f"at least {low}" if value < low else f"at most {high}", value)
    return value


def int64(value: Any, field: str, low: int = -(2**63), high: int = 2**63 - 1) -> int:
    """JavaScript cannot hold these as numbers, so they can be decimal strings."""
    if isinstance(value, str) and re.fullmatch(r"[+-]?[0-9]{1,40}", value):
        value = int(value)
    if isinstance(value, float) and 2**53 < abs(value) < math.inf:
        raise Invalid(field, f"is {show(value)}, a float that has lost digits. Write all of them, in quotes.")
    return whole(value, field, low, high)


def number(value: Any, field: str) -> float:
    if isinstance(value, str) and value in NOT_FINITE:
        return NOT_FINITE[value]
    if not isinstance(value, int | float):
        raise unexpected(field, 'a number, "NaN", "Infinity" or "-Infinity"', value)
    try:
        return float(value)
    except OverflowError:
        raise unexpected(field, "a number that a float64 holds", value) from None


def finite(value: Any, field: str) -> float:
    if not isinstance(value, int | float) or isinstance(value, bool):
        raise unexpected(field, "a finite number", value)
    result = number(value, field)
    if not math.isfinite(result):
        raise unexpected(field, "a finite number", value)
    return result


def missing(raw: Mapping[str, Any], key: str, field: str) -> Invalid:
    """The fault of a table that lacks a key, perhaps because it is misspelt."""
    near = next((other for other in raw if suggest(other, [key])), None)
    return Invalid(
        child(field, key), "is missing." + (f" Is {show(near)} meant to be {key!r}?" if near else "")
    )
