"""The probe's share of a selection."""

from __future__ import annotations

from collections.abc import Iterable

from kconsole._api.op import Op
from kconsole._base.errors import KconsoleError, Notice
from kconsole._features.probe.generate import probe_cases
from kconsole._load.cases.catalog import Catalog, matches
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case


def select_probes(ops: Iterable[Op], pattern: str | None, adapter: Adapter) -> Catalog:
    """The cases that `-k` picks. An op whose declaration fails becomes a notice, and the others go on."""
    cases: list[Case] = []
    notices = []
    for op in ops:
        try:
            cases += probe_cases(op, adapter)
        except KconsoleError as error:
            notices.append(Notice("plugin", f"{op.name} cannot be probed. {error}"))
    exact = [case for case in cases if case.id == pattern]
    return Catalog(tuple(exact or (c for c in cases if matches(pattern, c.id, c.name))), tuple(notices))
