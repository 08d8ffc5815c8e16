"""The bytes and operations of one run, from a case's `bench.metrics` or else from its op."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kconsole._api.tensor import Tensor
from kconsole._base import fields
from kconsole._base.errors import InputError, Invalid
from kconsole._base.fields import Warn
from kconsole._model.case import Case, Work


def work(case: Case, tunables: Mapping[str, Any]) -> Work:
    """Raises `InputError` where an expression has no value under these tunables."""
    try:
        values = {} if case.skip else _values(case, tunables, lambda field, message: None)
    except Invalid as fault:
        raise InputError(f"{f'{case.file}: ' if case.file else ''}case {case.name!r}: {fault}") from None
    return Work(values.get("bandwidth", case.work.bytes), values.get("gflops", case.work.flops))


def check_metrics(case: Case, tunables: Mapping[str, Any], warn: Warn) -> None:
    """Raise `Invalid` unless every metric has a value."""
    fields.table(case.raw.get("vars"), "vars")
    _values(case, tunables, warn)


def _values(case: Case, tunables: Mapping[str, Any], warn: Warn) -> dict[str, float]:
    """The first metric of each type."""
    values: dict[str, float] = {}
    names: dict[str, Any] = {}
    metrics = fields.table(case.raw.get("bench"), "bench").get("metrics") or ()
    for index, entry in enumerate(fields.items(metrics, "bench.metrics")):
        where = f"bench.metrics[{index}]"
        metric = fields.table(entry, where)
        fields.warn_of_unknown(metric, ("type", "value", "name"), where, warn)
        kind = fields.choice(metric.get("type"), ("bandwidth", "gflops"), f"{where}.type", "types")
        value, where = metric.get("value"), f"{where}.value"
        if isinstance(value, str):
            from kconsole._load.cases.expressions import evaluate  # Jinja is slow to import.

            names = names or _names(case, tunables)
            value = evaluate(value, names, where)
        if not 0 <= (number := fields.finite(value, where)) <= 1e30:
            raise fields.unexpected(where, "from 0 to 1e30", value)
        values.setdefault(kind, number)
    return values


def _names(case: Case, tunables: Mapping[str, Any]) -> dict[str, Any]:
    def written(key: str) -> Mapping[str, Any]:
        return case.raw.get(key) or {}

    tensors = {name: port.tensor for side in (case.outputs, case.inputs) for name, port in side.items()}
    return {
        "args": {**written("args"), **written("vars")},
        "attrs": case.attrs,
        **tensor_names(tensors),
        "tunables": {**written("tunables"), **tunables},
    }


def tensor_names(tensors: Mapping[str, Tensor]) -> dict[str, Any]:
    """What an expression knows of the tensors."""
    return {
        "shapes": {name: tensor.shape for name, tensor in tensors.items()},
        "ranks": {name: len(tensor.shape) for name, tensor in tensors.items()},
        "dtypes": {name: tensor.dtype for name, tensor in tensors.items()},
    }
