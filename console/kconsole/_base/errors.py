"""Messages for the user, and the errors that carry them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["info", "warning", "plugin", "input", "adapter"]
Cause: TypeAlias = Literal["input", "plugin", "compile", "timeout", "crash"]


@dataclass(frozen=True)
class Notice:
    """A notice is plain text about anything but a verdict.

    The kinds `plugin`, `input` and `adapter` decide the exit status.
    """

    kind: Kind
    message: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.message}\n{self.remedy}" if self.remedy else self.message


class KconsoleError(Exception):
    """This is a fault that the user can put right. It is shown as a message, never as a traceback."""

    kind: Kind = "input"
    cause: Cause = "input"
    """This is what a result says of it, where it costs only one case."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy)
        self.notice = Notice(self.kind, message, remedy)

    def __str__(self) -> str:
        return str(self.notice)


class InputError(KconsoleError):
    """The usage was wrong, or a file was bad."""


class OutOfMemory(KconsoleError):
    """A case needs more memory than the host or the device has free. It is skipped."""


class Invalid(ValueError):
    """An op's `shapes`, `dtypes` or attribute class raises this at a case that the op does not define."""

    def __init__(self, field: str, message: str) -> None:
        """`field` is where the fault lies in the case, such as `attrs.axis` or `inputs.scale.shape`."""
        super().__init__(field, message)
        self.field = field
        self.message = message

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


class PluginError(KconsoleError):
    """A plugin raised, or broke its contract."""

    kind = "plugin"
    cause: Cause = "plugin"


class NoAdapter(KconsoleError):
    """There is no usable adapter."""

    kind = "adapter"


class WorkerLost(KconsoleError):
    """The worker crashed, hung, lost its device or was stopped. The next request starts another."""

    kind = "plugin"
    cause: Cause = "crash"


class Stopped(WorkerLost):
    """The user stopped the work."""

    def __init__(self, message: str = "the worker was stopped", remedy: str = "") -> None:
        super().__init__(message, remedy)


class TimedOut(WorkerLost):
    """The worker passed its deadline, and was ended."""

    cause: Cause = "timeout"
