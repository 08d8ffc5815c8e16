"""Reads WGSL's literals."""

from __future__ import annotations

import math
import re

from kconsole._base.text import show
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.tree import Literal

_MAX_DIGITS = 2000
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0|[1-9][0-9]*)([iu]?)")
_DECIMAL = re.compile(r"((?!0[0-9]+[fh]?$)(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)([fh]?)")
_HEXADECIMAL = re.compile(
    r"(0[xX](?=\.?[0-9a-fA-F])[0-9a-fA-F]*+\.?[0-9a-fA-F]*+)(?:([pP][+-]?[0-9]+)([fh]?))?"
)
_SUFFIXES = {"i": "i32", "u": "u32", "f": "f32", "h": "f16"}


def _hexadecimal(text: str) -> float:
    try:
        return float.fromhex(text)
    except OverflowError:
        return math.inf


def read_literal(text: str, line: int) -> Literal:
    """The value is as written. Evaluating it rounds it to its type, and checks its range."""
    if text in ("true", "false"):
        return Literal(line, text == "true", "bool")
    if len(text) > _MAX_DIGITS:
        raise WgslError(f"this number has more than {_MAX_DIGITS:,} digits", line)
    if found := _INTEGER.fullmatch(text):
        return Literal(line, int(found[1], 0), _SUFFIXES.get(found[2], "abstract-int"))
    if found := _DECIMAL.fullmatch(text):
        return Literal(line, float(found[1]), _SUFFIXES.get(found[2], "abstract-float"))
    if found := _HEXADECIMAL.fullmatch(text):
        value = _hexadecimal(found[1] + (found[2] or ""))
        return Literal(line, value, _SUFFIXES.get(found[3], "abstract-float"))
    raise WgslError(f"{show(text)} is not a number in WGSL", line)
