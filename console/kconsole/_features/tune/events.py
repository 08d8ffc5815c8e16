"""What a search tells its front end."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from kconsole._base.errors import Notice
from kconsole._load.tunings import Tuning
from kconsole._model.events import RunEnded, RunStarted
from kconsole._model.results import Result

CandidateState: TypeAlias = Literal["kept", "dropped", "wrong", "error"]
TuneOutcome: TypeAlias = Literal["saved", "faster", "default", "failed", "skipped", "out of time"]


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """One candidate: a variant under some tunables, and all other settings that give the same plan."""

    variant: str
    tunables: Mapping[str, Any]
    """Every tunable of the op."""
    label: str
    """The variant, and the tunables that differ from the default's."""
    state: CandidateState
    """`dropped`: right, but slower than others. `error`: it did not compile, crashed or hung."""
    time_us: float | None = None
    reason: str = ""
    default: bool = False
    result: Result | None = None
    """Its check."""


@dataclass(frozen=True)
class Ranking:
    """The state of one case's search: the kept candidates, the dropped, then those that cannot win."""

    id: str
    candidates: tuple[Candidate, ...]
    stage: Literal["searching", "halving", "confirming"]


@dataclass(frozen=True)
class Tuned:
    """The end of one case's search."""

    id: str
    outcome: TuneOutcome
    """`faster`: a winner that was not saved. `failed`: the default itself is wrong or erred."""
    message: str
    candidates: tuple[Candidate, ...] = ()
    complete: bool = False
    """Whether the whole space was tried."""
    speedup: float | None = None
    """The default's time over the winner's, where there is a winner."""
    tuning: Tuning | None = None
    """What is to be saved of the winner."""

    @property
    def result(self) -> Result | None:
        """The check of what later runs will use: the winner, else the default."""
        if self.outcome == "out of time":
            return None
        return next((s.result for s in self.candidates if self.speedup or s.default), None)


TuneEvent: TypeAlias = RunStarted | Ranking | Tuned | Notice | RunEnded
