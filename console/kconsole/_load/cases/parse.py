"""Validating one case against its op."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kconsole._api.op import Op
from kconsole._base import fields
from kconsole._base.errors import InputError, Invalid
from kconsole._base.fields import Warn
from kconsole._base.text import masked, show
from kconsole._load.cases import ports
from kconsole._load.cases.attributes import read_attributes
from kconsole._load.cases.calls import call_of, check_shapes
from kconsole._load.cases.metrics import check_metrics
from kconsole._load.cases.sources import Fixtures
from kconsole._load.tunables import lacking, parse_value, tunables_of
from kconsole._model.case import Case, CaseTensor

DEFAULT_PRESET = "default"
CASE_KEYS = (
    *("name", "preset", "attrs", "args", "inputs", "outputs", "tunables", "tunableSpace", "requires"),
    *("skipGpu", "tolerance", "relTolerance", "vars", "bench", "provenance"),
)


@dataclass(frozen=True)
class Shared:
    """What a file gives to all of its cases."""

    fixtures: Fixtures = field(default_factory=lambda: Fixtures({}))
    space: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)


def parse_case(
    raw: Mapping[str, Any],
    op: Op,
    *,
    stem: str,
    file: Path | None = None,
    shared: Shared | None = None,
    warn: Warn = lambda field, message: None,
    position: int = 0,
) -> Case:
    """Raises `InputError` for a fault of the case, and `PluginError` for one of the op."""
    try:
        return _parse(raw, op, stem, file, shared or Shared(), warn)
    except Invalid as fault:
        where, args = fault.field, raw.get("args") if isinstance(raw, Mapping) else None
        if where.startswith("attrs.") and isinstance(args, Mapping) and where[6:] in args:
            where = f"args.{where[6:]}"
        place = describe_place(file, raw, position)
        raise InputError(f"{place}: {where + ': ' if where else ''}{fault.message}") from None


def describe_place(file: Path | None, raw: Any, position: int) -> str:
    """The file and the case, by its name or else by its position."""
    name = raw.get("name") if isinstance(raw, Mapping) else None
    case = f"case {show(name)}" if isinstance(name, str) and name else f"cases[{position}]"
    return f"{file}: {case}" if file else case


def read_space(raw: Any) -> dict[str, tuple[Any, ...]]:
    return {
        name: tuple(fields.items(values, fields.child("tunableSpace", name)))
        for name, values in fields.table(raw, "tunableSpace").items()
        if name != "$comment"
    }


def _parse(value: Any, op: Op, stem: str, file: Path | None, shared: Shared, warn: Warn) -> Case:
    raw = dict(fields.table(value, ""))
    for key in ("name", "outputs", *(["inputs"] if any(not port.optional for port in op.inputs) else [])):
        if key not in raw:
            raise fields.missing(raw, key, "")
    name = fields.label(raw["name"], "name")
    fields.warn_of_unknown(raw, CASE_KEYS, "", warn)
    inputs, outputs = (ports.read_tensors(raw, side, op) for side in ("inputs", "outputs"))
    skip = _skip_gpu(raw.get("skipGpu"), warn) or ports.dtype_without_kernel(op, inputs, outputs)
    if skip:
        # It runs nowhere, and may use what the op does not define, so only its outline is read.
        attrs = {}
        sources, sinks = ({n: CaseTensor(t) for n, t in side.items()} for side in (inputs, outputs))
    else:
        attrs = read_attributes(raw, op, warn)
        hosts = {port.name for port in op.inputs if port.host}
        given, wanted = raw.get("inputs") or {}, raw["outputs"]
        sources, sinks, raw["inputs"], raw["outputs"] = {}, {}, {}, {}
        for n, tensor in inputs.items():
            sources[n], raw["inputs"][n] = ports.read_input(
                given[n], tensor, n in hosts, shared.fixtures, warn
            )
        for n, tensor in outputs.items():
            sinks[n], raw["outputs"][n] = ports.read_output(wanted[n], tensor, raw, shared.fixtures, warn)
    features, limits = _requires(raw.get("requires"), warn)
    bench = fields.table(raw.get("bench"), "bench")
    fields.warn_of_unknown(bench, ("primary", "metrics"), "bench", warn)
    case = Case(
        id=f"{op.name}/{stem}/{name}",
        op=op.name,
        name=name,
        preset=DEFAULT_PRESET if raw.get("preset") is None else fields.label(raw["preset"], "preset"),
        file=file,
        attrs=attrs,
        inputs=sources,
        outputs=sinks,
        raw=raw,
        tunables=_tunables(raw.get("tunables"), op, warn),
        space=shared.space if raw.get("tunableSpace") is None else read_space(raw["tunableSpace"]),
        features=features,
        limits=limits,
        skip=skip,
        primary=fields.flag(bench.get("primary") or False, "bench.primary"),
        provenance=_provenance(raw.get("provenance"), warn),
    )
    if not skip:
        check_shapes(call_of(case, op), op)
        check_metrics(case, {**{t.name: t.default for t in op.tunables}, **case.tunables}, warn)
    return case


def _tunables(raw: Any, op: Op, warn: Warn) -> dict[str, Any]:
    values = {}
    for name, value in fields.table(raw, "tunables").items():
        where = fields.child("tunables", name)
        if tunable := tunables_of(op).get(name):
            try:
                values[name] = parse_value(tunable, value)
            except InputError as error:
                raise Invalid(where, str(error).removeprefix(f"{name} ")) from None
        else:
            warn(where, lacking(op, name))
    return values


def _requires(value: Any, warn: Warn) -> tuple[tuple[str, ...], dict[str, int]]:
    raw = fields.table(value, "requires")
    fields.warn_of_unknown(raw, ("features", "limits"), "requires", warn)
    features = fields.items(raw.get("features") or (), "requires.features")
    limits = fields.table(raw.get("limits"), "requires.limits")
    return tuple(fields.label(feature, "requires.features") for feature in features), {
        fields.label(name, "requires.limits"): fields.whole(least, fields.child("requires.limits", name), 0)
        for name, least in limits.items()
    }


def _skip_gpu(value: Any, warn: Warn) -> str | None:
    if value is None or value is False:
        return None
    raw = fields.table(value, "skipGpu")
    fields.warn_of_unknown(raw, ("category", "reason"), "skipGpu", warn)
    parts = [fields.text(raw[key], f"skipGpu.{key}") for key in ("category", "reason") if raw.get(key)]
    return masked(": ".join(parts)) or "the case says skipGpu"


def _provenance(value: Any, warn: Warn) -> dict[str, str]:
    raw = fields.table(value, "provenance")
    known = ("source", "test", "notes")
    fields.warn_of_unknown(raw, known, "provenance", warn)
    return {
        key: masked(raw[key] if isinstance(raw[key], str) else show(raw[key]))
        for key in known
        if raw.get(key) is not None
    }
