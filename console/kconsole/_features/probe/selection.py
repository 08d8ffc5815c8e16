"""The probe's share of a selection."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from kconsole._base.errors import KconsoleError, NoAdapter, Notice
from kconsole._load.cases.catalog import Catalog, matches
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._run.concurrency import concurrently
from kconsole._run.engine import Engine
from kconsole._run.pool import Pool, answer
from kconsole._worker.requests import Request

if TYPE_CHECKING:
    from kconsole._worker.service import Service


@dataclass(frozen=True)
class MakeProbes(Request[list[Case]]):
    op: str
    adapter: Adapter
    pattern: str | None = None
    small: bool = False

    def serve(self, service: Service) -> list[Case]:
        from kconsole._features.probe.generate import probe_cases
        from kconsole._features.probe.small_set import small_set

        op, selector = service.op(self.op), service.selector(self.adapter)
        made = probe_cases(op, selector)
        cases = [case for case in made if case.id == self.pattern]
        cases = cases or [case for case in made if matches(self.pattern, case.id, case.name)]
        return small_set(op, selector, cases) if self.small else cases


def select_probes(pool: Pool, ops: Sequence[str], pattern: str | None, *, small: bool = False) -> Catalog:
    """The cases that `-k` picks. An op whose declaration fails becomes a notice, and the others go on."""
    stops, adapter = pool.stops, pool.adapter()

    def made(op: str) -> Iterator[Case | Notice]:
        try:
            yield from answer(pool, partial(Engine.ask, request=MakeProbes(op, adapter, pattern, small)))
        except KconsoleError as error:
            if pool.stops != stops or isinstance(error, NoAdapter):
                raise
            yield Notice("plugin", f"{op} cannot be probed. {error}")

    found = list(concurrently(map(made, ops), min(pool.width, len(ops)), pool.stop))
    cases = [each for each in found if isinstance(each, Case)]
    exact = [case for case in cases if case.id == pattern]
    return Catalog(tuple(exact or cases), tuple(each for each in found if isinstance(each, Notice)))
