"""Messages for the user, and the errors that carry them."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["info", "warning", "plugin", "input", "adapter"]


@dataclass(frozen=True)
class Notice:
    """Plain text about anything but a verdict. `plugin`, `input` and `adapter` decide the exit status."""

    kind: Kind
    message: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.message}\n{self.remedy}" if self.remedy else self.message


class KconsoleError(Exception):
    """Something that the user can put right. It is shown as a message, never as a traceback."""

    kind: Kind = "input"

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy)
        self.notice = Notice(self.kind, message, remedy)

    def __str__(self) -> str:
        return str(self.notice)


class InputError(KconsoleError):
    """Bad usage, or a bad file."""


class PluginError(KconsoleError):
    """A plugin raised, or broke its contract."""

    kind = "plugin"


class NoAdapter(KconsoleError):
    """No usable adapter."""

    kind = "adapter"


class WorkerLost(KconsoleError):
    """The worker crashed, hung, lost its device or was stopped. The next request starts another."""

    kind = "warning"


def suggest(word: str, known: Iterable[str]) -> str:
    """` Did you mean 'x'?` for the nearest of `known`, or nothing."""
    by_case = {name.casefold(): name for name in known}
    near = difflib.get_close_matches(word[:200].casefold(), by_case, n=1)
    return f" Did you mean {by_case[near[0]]!r}?" if near else ""
