"""Users' words and measured numbers as text that is short, and safe to print."""

from __future__ import annotations

import difflib
import re
import reprlib
from collections.abc import Collection, Iterable
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """The text with each control character spelt out, so that no file can steer a terminal or break XML."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def masked(text: str) -> str:
    """The text with one replacement character for each control character, so that it keeps its width."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def show(value: Any) -> str:
    """A user's value, short and safe to print."""
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    short = reprlib.Repr()
    short.maxstring = short.maxother = 120
    short.maxlevel, short.maxlist, short.maxtuple = 2, 8, 8
    return short.repr(value)


def suggest(word: str, known: Iterable[str]) -> str:
    """` Did you mean 'x'?` for the nearest of `known`, or nothing."""
    by_case = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(word[:200].casefold(), by_case, n=1)
    return f" Did you mean {by_case[near[0]]!r}?" if near else ""


def hint(word: str, known: Collection[str], plural: str) -> str:
    """The nearest known word, else all of them."""
    listing = f" The {plural} are {', '.join(known)}." if known else f" There are no {plural}."
    return suggest(word, known) or (listing if len(known) <= 20 else "")


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 9.995 else f"{value:.2f}"


def duration(time_us: float) -> str:
    unit, size = ("s", 1e6) if time_us >= 1e6 else ("ms", 1e3) if time_us >= 1e3 else ("us", 1.0)
    return f"{digits(time_us / size)} {unit}"
