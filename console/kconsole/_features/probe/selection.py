"""The probe's share of a selection."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, TypeVar

from kconsole._base.errors import KconsoleError, NoAdapter, Notice, Stopped
from kconsole._features.probe.generate import Deferred, deferred_cases, outline, probe_cases
from kconsole._features.probe.small_set import small_set
from kconsole._features.probe.space import Space
from kconsole._load.cases.catalog import Catalog, matches
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._run.concurrency import concurrently
from kconsole._run.engine import Engine
from kconsole._run.pool import Pool, answer
from kconsole._worker.requests import Request

if TYPE_CHECKING:
    from kconsole._worker.service import Service

T = TypeVar("T")


@dataclass(frozen=True)
class _ProbeRequest(Request[Sequence[T]]):
    op: str
    adapter: Adapter
    pattern: str | None

    def space(self, service: Service) -> Space:
        return Space(service.op(self.op), service.selector(self.adapter))

    def picks(self, case: Case) -> bool:
        return matches(self.pattern, case.id, case.name)


@dataclass(frozen=True)
class OutlineProbes(_ProbeRequest[Case | Deferred]):
    def serve(self, service: Service) -> list[Case | Deferred]:
        return [
            part for part in outline(self.space(service)) if not isinstance(part, Case) or self.picks(part)
        ]


@dataclass(frozen=True)
class MakeDeferred(_ProbeRequest[Case]):
    part: Deferred

    def serve(self, service: Service) -> list[Case]:
        return list(filter(self.picks, deferred_cases(self.space(service), self.part)))


@dataclass(frozen=True)
class MakeSmallSet(_ProbeRequest[Case | Deferred]):
    def serve(self, service: Service) -> list[Case]:
        op, selector = service.op(self.op), service.selector(self.adapter)
        cases = list(filter(self.picks, probe_cases(op, selector)))
        return small_set(op, selector, _narrowed(cases, self.pattern))


def select_probes(pool: Pool, ops: Sequence[str], pattern: str | None, *, small: bool = False) -> Catalog:
    """The cases that `-k` picks. An op whose declaration fails becomes a notice, and the others go on.

    A job outlines each op. Then all jobs share the cases that were deferred, which can be most of the work.
    """
    stops, adapter, faults = pool.stops, pool.adapter(), dict[str, Notice]()

    def reply(request: _ProbeRequest[T]) -> Iterator[Sequence[T]]:
        if pool.stops != stops:
            raise Stopped
        try:
            yield () if request.op in faults else answer(pool, partial(Engine.ask, request=request))
        except KconsoleError as error:
            if pool.stops != stops or isinstance(error, NoAdapter):
                raise
            faults.setdefault(request.op, Notice("plugin", f"{request.op} cannot be probed. {error}"))
            yield ()

    def replies(requests: Sequence[_ProbeRequest[T]]) -> list[Sequence[T]]:
        return list(concurrently(map(reply, requests), min(pool.width, len(requests)), pool.stop))

    outlining: list[_ProbeRequest[Case | Deferred]]
    outlining = [(MakeSmallSet if small else OutlineProbes)(op, adapter, pattern) for op in ops]
    parts = [(op, part) for op, its in zip(ops, replies(outlining), strict=True) for part in its]
    deferred = [MakeDeferred(op, adapter, pattern, part) for op, part in parts if not isinstance(part, Case)]
    made = iter(replies(deferred))
    cases = chain.from_iterable([part] if isinstance(part, Case) else next(made) for _, part in parts)
    sound = [case for case in cases if case.op not in faults]
    return Catalog(tuple(_narrowed(sound, pattern)), tuple(faults[op] for op in ops if op in faults))


def _narrowed(cases: list[Case], pattern: str | None) -> list[Case]:
    """A whole id picks no longer one."""
    return [case for case in cases if case.id == pattern] or cases
