"""What the engine can ask of a worker. A feature can add requests of its own."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from kconsole._load.cases.catalog import Catalog, load_catalog
from kconsole._load.tunings import Tuning
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._model.events import Planned
from kconsole._model.manifest import Manifest
from kconsole._model.options import Cache, RunOptions, Selection, Target
from kconsole._model.plan import Choice, Origin, Plan
from kconsole._model.results import Result, Timing

if TYPE_CHECKING:
    from kconsole._worker.service import Service

T = TypeVar("T", covariant=True)


class Request(Generic[T]):
    """Plain data that is served in a worker, and gets a `T` for its reply."""

    echoes: ClassVar[bool] = False
    """Whether what the plugins print meanwhile goes to the front end's standard error."""

    def serve(self, service: Service) -> T:
        raise NotImplementedError


@dataclass(frozen=True)
class ListAdapters(Request[list[Adapter]]):
    dawn: bool

    def serve(self, service: Service) -> list[Adapter]:
        return service.adapters(self.dawn)


@dataclass(frozen=True)
class Open(Request[Adapter]):
    target: Target

    def serve(self, service: Service) -> Adapter:
        return service.open(self.target)


class Ping(Request[None]):
    def serve(self, service: Service) -> None:
        return None


@dataclass(frozen=True)
class Import(Request[None]):
    op: str

    def serve(self, service: Service) -> None:
        service.op(self.op)


@dataclass(frozen=True)
class Describe(Request[Manifest]):
    ops: tuple[str, ...] | None
    """The ops that it must describe, or None for all."""
    echoes = True

    def serve(self, service: Service) -> Manifest:
        for name in service.registry.ops if self.ops is None else self.ops:
            service.registry.op(name)
        return service.registry.manifest()


@dataclass(frozen=True)
class LoadCases(Request[tuple[Catalog, Manifest]]):
    selection: Selection
    streams: Mapping[Path, bytes]
    echoes = True

    def serve(self, service: Service) -> tuple[Catalog, Manifest]:
        return load_catalog(self.selection, service.registry, self.streams), service.registry.manifest()


@dataclass(frozen=True)
class PlanCase(Request[Planned]):
    case: Case
    adapter: Adapter
    options: RunOptions
    tunings: tuple[Tuning, ...]
    every: bool
    """Whether to ask every variant, also where the options force one."""
    echoes = True

    def serve(self, service: Service) -> Planned:
        return service.plan(self.case, self.adapter, self.options, self.tunings, every=self.every)


@dataclass(frozen=True)
class AskVariant(Request[Choice | None]):
    case: Case
    adapter: Adapter
    variant: str
    tunables: Mapping[str, Any]

    def serve(self, service: Service) -> Choice | None:
        return service.ask_variant(self.case, self.adapter, self.variant, self.tunables)


@dataclass(frozen=True)
class Measure(Request[Result]):
    """Checks the plan and times it. Its progress is the microseconds of each sample, or a notice."""

    case: Case
    serial: int
    """It stays the same while the case does, and the worker then keeps its inputs and expected outputs."""
    plan: Plan
    blank: Result
    options: RunOptions

    def serve(self, service: Service) -> Result:
        return service.measure(self.case, self.serial, self.plan, self.blank, self.options)


@dataclass(frozen=True)
class Sanitize(Request[tuple[Result, Mapping[Origin, bool]]]):
    """Amends the result of `Measure`, and tells whether each of the author's lines ran."""

    case: Case
    serial: int
    plan: Plan
    result: Result
    lanes: tuple[int, ...]

    def serve(self, service: Service) -> tuple[Result, Mapping[Origin, bool]]:
        return service.sanitize(self.case, self.serial, self.plan, self.result, self.lanes)


@dataclass(frozen=True)
class TimeInTurns(Request[list[Timing]]):
    case: Case
    serial: int
    plans: tuple[Plan, ...]
    rounds: int
    cache: Cache

    def serve(self, service: Service) -> list[Timing]:
        return service.time_in_turns(self.case, self.serial, self.plans, self.rounds, self.cache)
