"""The console's own layer of tunables."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, Literal, TypeAlias

from kconsole._app.paint.verdicts import settings_text
from kconsole._model.case import Case
from kconsole._model.options import Overrides

EditScope: TypeAlias = Literal["case", "op"]
TunablesByKey: TypeAlias = Mapping[str, Mapping[str, Any]]


def no_edits() -> Overrides:
    return Overrides(source="console")


def edit(edits: Overrides, case: Case, scope: EditScope, values: Mapping[str, Any]) -> Overrides:
    """Set `values`. Those for the op displace the ones that its cases had, which would hide them."""
    if scope == "case":
        return replace(edits, cases={**edits.cases, case.id: {**edits.cases.get(case.id, {}), **values}})
    cases = {
        id: _without(own, values) if id.startswith(f"{case.op}/") else own for id, own in edits.cases.items()
    }
    ops = {**edits.ops, case.op: {**edits.ops.get(case.op, {}), **values}}
    return replace(edits, ops=ops, cases=_pruned(cases))


def reset(edits: Overrides, case: Case) -> Overrides:
    """Drop all that reaches `case`: its own entry, and its op's."""
    return replace(edits, ops=_without(edits.ops, [case.op]), cases=_without(edits.cases, [case.id]))


def only(edits: Overrides, names: Collection[str]) -> Overrides:
    """Keep the tunables called `names`."""

    def kept(table: TunablesByKey) -> TunablesByKey:
        return _pruned({key: {n: v for n, v in own.items() if n in names} for key, own in table.items()})

    return replace(edits, ops=kept(edits.ops), cases=kept(edits.cases))


def reaches(layer: Overrides, case: Case, tunables: Collection[str]) -> bool:
    """Whether `layer` sets any of the `tunables` of `case`."""
    return bool(
        layer.cases.get(case.id) or layer.ops.get(case.op) or any(n in tunables for n in layer.everywhere)
    )


def describe(edits: Overrides) -> list[str]:
    """A line for each op and each case."""
    return [f"{settings_text(own)} for {key}" for key, own in (*edits.ops.items(), *edits.cases.items())]


def _without(table: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in keys}


def _pruned(table: TunablesByKey) -> TunablesByKey:
    return {key: own for key, own in table.items() if own}
