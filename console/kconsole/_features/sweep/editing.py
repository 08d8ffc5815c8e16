"""A case as the user can edit it, and the cases that the edit gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from kconsole._api.op import Op
from kconsole._base.arrays import as_json
from kconsole._base.errors import InputError
from kconsole._load.cases.attributes import declared_attributes
from kconsole._load.cases.catalog import Catalog
from kconsole._load.cases.given import given_cases
from kconsole._load.cases.ports import leader
from kconsole._model.case import Case
from kconsole._model.given import GivenCase
from kconsole._worker.requests import Request

if TYPE_CHECKING:
    from kconsole._worker.service import Service


@dataclass(frozen=True)
class AsGiven(Request[GivenCase]):
    """The shortest given case for the same call, so that an edited shape carries the others with it."""

    case: Case

    def serve(self, service: Service) -> GivenCase:
        return as_given(self.case, service.op(self.case.op))


@dataclass(frozen=True)
class LoadEdited(Request[Catalog]):
    """Raises `InputError` where the edit gives no case."""

    case: Case
    given: GivenCase

    def serve(self, service: Service) -> Catalog:
        return load_edited(self.case, self.given, service.op(self.case.op))


def load_edited(case: Case, given: GivenCase, op: Op) -> Catalog:
    """An input whose shape was edited leaves its array behind, and is drawn."""
    before = {tensor.name: tensor.shape for tensor in case.tensors}
    kept = {n: data for n, data in given.inputs.items() if given.shapes.get(n) == before.get(n)}
    cases, notices = given_cases(replace(given, inputs=kept), [op])
    return Catalog(tuple(cases), tuple(notices))


def as_given(case: Case, op: Op) -> GivenCase:
    """It keeps the call, and inputs from arrays. Other data, tolerances and tunables stay behind."""
    given = _whole(case, op)
    first, *others = given.shapes or [""]
    spare = [("shapes", name) for name in reversed(others) if name not in given.inputs]
    spare += [("dtypes", name) for name in reversed(list(given.dtypes))]
    if first in case.outputs and first not in case.inputs:  # It can stand for the input that holds it.
        spare = [*(("attrs", name) for name in case.inputs), ("shapes", first), *spare]
    for part, name in spare:
        rest = {key: value for key, value in getattr(given, part).items() if key != name}
        changes: dict[str, Any] = {part: rest}
        if _is_same_call(shorter := replace(given, **changes), case, op):
            given = shorter
    return given


def _whole(case: Case, op: Op) -> GivenCase:
    hosts = {name: port.tensor for name, port in case.inputs.items() if port.tensor.values is not None}
    tensors = {tensor.name: tensor for tensor in case.tensors}
    defaults = {name: field.default for name, (_, field) in declared_attributes(op).items()}
    attrs = {name: as_json(v) for name, v in case.attrs.items() if repr(v) != repr(defaults.get(name))}
    for name, tensor in hosts.items():
        values = as_json(tensor.values)
        attrs[name] = values if tensor.shape else values[0]
    free = [p.name for p in (*op.inputs, *op.outputs) if p.name in tensors and leader(op, p) is p]
    typed = [name for name in free if name not in hosts] or free or list(tensors)
    varied = [name for name in typed if tensors[name].dtype != "bool"] or typed
    return GivenCase(
        shapes={n: t.shape for n, t in tensors.items() if n not in hosts or len(t.shape) > 1},
        dtype=tensors[varied[0]].dtype if varied else None,
        dtypes={name: tensors[name].dtype for name in free},
        attrs=attrs,
        inputs=_arrays(case, hosts),
    )


def _arrays(case: Case, hosts: Mapping[str, object]) -> dict[str, Any]:
    sources = {name: port.source for name, port in case.inputs.items() if port.source and name not in hosts}
    keys = {"npy": "file", "array": "values"}
    return {
        name: source.parameters[keys[source.kind]] for name, source in sources.items() if source.kind in keys
    }


def _is_same_call(given: GivenCase, case: Case, op: Op) -> bool:
    try:
        cases, _ = given_cases(given, [op])
    except InputError:
        return False
    return [other.tensors for other in cases] == [case.tensors]
