"""The one stream that feeds every front end."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from kconsole._base.errors import Notice
from kconsole._model.adapter import Adapter
from kconsole._model.plan import Choice
from kconsole._model.results import Result


@dataclass(frozen=True)
class Setting:
    """A resolved tunable."""

    value: Any
    source: str
    """`default`, `tuning`, `case`, `kconsole.toml`, `--set` or `console`."""


@dataclass(frozen=True)
class RunStarted:
    adapter: Adapter
    cases: int


@dataclass(frozen=True)
class Planned:
    """The selector's view of a case. One `Finished` follows for each of `chosen`, or one if it is empty."""

    id: str
    tunables: Mapping[str, Setting]
    choices: tuple[Choice, ...]
    chosen: tuple[str, ...]
    """Where any runs, a kernel file's variant is among them even if it is wrong, and is then a skip."""
    skip: str | None = None
    """Why nothing was chosen."""
    tuned: tuple[str, ...] = ()
    """The variants in which a saved tuning had a say."""
    stale: bool = False
    """Whether a saved tuning was ignored, as its kernel has changed."""
    beside: tuple[str, ...] = ()
    """The user's own variants among `chosen`, which run beside the selector's choice. That is the first."""


@dataclass(frozen=True)
class Sampled:
    id: str
    variant: str
    time_us: float
    bytes: float
    flops: float | None


@dataclass(frozen=True)
class Finished:
    result: Result


@dataclass(frozen=True)
class RunEnded:
    stopped: bool


Event: TypeAlias = RunStarted | Planned | Sampled | Finished | Notice | RunEnded
