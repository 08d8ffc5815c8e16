"""A value of a draft, with how sure it is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from kconsole._load.kernels.kernel_file import GUESS, OPEN


@dataclass(frozen=True)
class Entry:
    value: Any
    comment: str = ""


def guessed(value: Any, why: str) -> Entry:
    return Entry(value, f"{GUESS} {why}")


def unknown(what: str) -> Entry:
    return Entry(OPEN, f"# {OPEN}: {what}")
