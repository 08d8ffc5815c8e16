"""The error that bad WGSL raises."""

from __future__ import annotations

import re


class WgslError(Exception):
    """The source is not valid WGSL, or is past a limit. Its lines count from 1."""

    def __init__(self, message: str, line: int | None = None) -> None:
        message = re.sub(r"(\w{100})\w+", r"\1...", message)
        super().__init__(message, line)
        self.message = message
        self.line = line

    def __str__(self) -> str:
        return self.message if self.line is None else f"line {self.line}: {self.message}"
