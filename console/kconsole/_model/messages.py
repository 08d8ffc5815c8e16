"""What the engine asks of its worker. Each request gets any number of `Sample`s, then one `Reply`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from kconsole._model.case import Case
from kconsole._model.options import Cache, Sampling, Target
from kconsole._model.plan import Plan


@dataclass(frozen=True)
class ListAdapters:
    """Replies with a list of `Adapter`."""


@dataclass(frozen=True)
class Open:
    """Replies with the `Adapter`."""

    target: Target


@dataclass(frozen=True)
class LoadPlugins:
    paths: tuple[Path, ...]


@dataclass(frozen=True)
class TakeCase:
    """The case of the requests that follow."""

    case: Case


@dataclass(frozen=True)
class Trial:
    """Check the plan and, with `sampling`, time it. Replies with the fields of its `Result`."""

    plan: Plan
    nbytes: float
    sampling: Sampling | None
    cache: Cache


@dataclass(frozen=True)
class Race:
    """Time the plans in turns, `rounds` samples of each. Replies with a list of `Timing`."""

    plans: tuple[Plan, ...]
    rounds: int
    cache: Cache


Request: TypeAlias = ListAdapters | Open | LoadPlugins | TakeCase | Trial | Race


@dataclass(frozen=True)
class Sample:
    time_us: float


@dataclass(frozen=True)
class Reply:
    value: Any = None
    error: Exception | None = None
