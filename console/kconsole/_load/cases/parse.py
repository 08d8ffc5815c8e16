"""Validating one case against its op."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kconsole._api.op import Op
from kconsole._api.problem import Call
from kconsole._api.tensor import Tensor
from kconsole._base import fields
from kconsole._base.errors import InputError, Invalid
from kconsole._base.fields import Warn
from kconsole._base.text import masked, show, suggest
from kconsole._load.cases import ports
from kconsole._load.cases.attributes import read_attributes
from kconsole._load.cases.calls import as_data, calling, make_attrs, stated_signature, stated_work
from kconsole._load.cases.fixtures import Fixtures
from kconsole._load.cases.metrics import check_metrics
from kconsole._load.cases.outputs import Declared, counted_shapes, output_dtypes, output_extents, port_tensor
from kconsole._load.tunables import lacking, parse_value, tunables_of
from kconsole._load.tunings import describe_problem
from kconsole._model.case import Case, CaseTensor, SweepPoint
from kconsole._model.onnx_model import ModelSummary

DEFAULT_PRESET = "default"
CASE_KEYS = (
    *("name", "preset", "attrs", "args", "inputs", "outputs", "tunables", "tunableSpace", "requires"),
    *("skipGpu", "tolerance", "relTolerance", "vars", "bench", "provenance", "sweep", "nodes"),
)


@dataclass(frozen=True)
class Shared:
    """What a file gives to all of its cases."""

    fixtures: Fixtures = field(default_factory=lambda: Fixtures({}))
    space: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    model: ModelSummary | None = None


def parse_case(
    raw: Mapping[str, Any],
    op: Op,
    *,
    stem: str,
    file: Path | None = None,
    shared: Shared | None = None,
    warn: Warn = lambda field, message: None,
    position: int = 0,
    sweep: SweepPoint | None = None,
) -> Case:
    """Raises `InputError` for a fault of the case, and `PluginError` for one of the op."""
    try:
        return read_case(raw, op, stem, file, shared or Shared(), warn, sweep)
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


def read_case(
    value: Any, op: Op, stem: str, file: Path | None, shared: Shared, warn: Warn, sweep: SweepPoint | None
) -> Case:
    """As `parse_case`, but a fault of the case is an `Invalid`."""
    raw = dict(fields.table(value, ""))
    if "name" not in raw:
        raise fields.missing(raw, "name", "")
    name = fields.label(raw["name"], "name")
    named = Case(
        id=f"{op.name}/{stem}/{name}",
        op=op.name,
        name=name,
        preset=DEFAULT_PRESET if raw.get("preset") is None else fields.label(raw["preset"], "preset"),
        file=file,
        attrs={},
        inputs={},
        outputs={},
        raw={"name": name, "inputs": {}, "outputs": {}},
        skip=_skip_gpu(raw.get("skipGpu"), warn),
        provenance=_provenance(raw.get("provenance"), warn),
        sweep=sweep,
        nodes=_nodes(raw.get("nodes"), warn),
        model=shared.model,
    )
    # A case that runs nowhere may use what the op does not define.
    try:
        outline, declared = _outline(named, raw, op, shared, warn)
    except Invalid:
        if named.skip:
            return named
        raise
    return outline if outline.skip else _complete(outline, op, declared, shared.fixtures, warn)


def _outline(
    case: Case, raw: dict[str, Any], op: Op, shared: Shared, warn: Warn
) -> tuple[Case, dict[str, Declared]]:
    """The case with its ports and settings, and what it says of each output."""
    if "inputs" not in raw and any(not port.optional for port in op.inputs):
        raise fields.missing(raw, "inputs", "")
    strange = {key: None for key in raw if key not in CASE_KEYS}
    if "outputs" not in raw and any(suggest(key, ["outputs"]) for key in strange):
        raise fields.missing(strange, "outputs", "")
    fields.warn_of_unknown(raw, CASE_KEYS, "", warn)
    inputs = ports.input_tensors(raw, op, shared.fixtures)
    raw["outputs"] = ports.output_tables(raw, op, inputs)
    declared = {port: ports.declared_output(port, table) for port, table in raw["outputs"].items()}
    features, limits = _requires(raw.get("requires"), warn)
    bench = fields.table(raw.get("bench"), "bench")
    fields.warn_of_unknown(bench, ("primary", "metrics"), "bench", warn)
    outline = replace(
        case,
        inputs={port: CaseTensor(tensor) for port, tensor in inputs.items()},
        outputs={
            port: CaseTensor(Tensor(port, d.dtype, d.shape))
            for port, d in declared.items()
            if d.dtype and d.shape is not None
        },
        raw=raw,
        tunables=_tunables(raw.get("tunables"), op, warn),
        space=shared.space if raw.get("tunableSpace") is None else read_space(raw["tunableSpace"]),
        features=features,
        limits=limits,
        skip=case.skip or ports.dtype_without_kernel(op, inputs, declared),
        primary=fields.flag(bench.get("primary") or False, "bench.primary"),
    )
    return outline, declared


def _complete(case: Case, op: Op, declared: Mapping[str, Declared], fixtures: Fixtures, warn: Warn) -> Case:
    """The case with its attributes, its data, and all that its op works out."""
    arguments = read_attributes(case.raw, op, warn)
    raw: dict[str, Any] = {**case.raw, "inputs": {}, "outputs": dict(case.raw["outputs"])}
    sources = {}
    for port in (port for port in op.inputs if port.name in case.inputs):
        written, tensor = case.raw["inputs"][port.name], case.inputs[port.name].tensor
        sources[port.name], raw["inputs"][port.name] = ports.read_input(
            written, tensor, port.host, fixtures, warn
        )
    inputs, attrs = {name: source.tensor for name, source in sources.items()}, make_attrs(op, arguments)

    dtypes = output_dtypes(op, inputs, attrs, declared)
    declared = {name: replace(output, dtype=dtypes[name]) for name, output in declared.items()}
    if op.dtypes and (skip := ports.dtype_without_kernel(op, inputs, declared)):
        return replace(case, skip=skip)
    extents = output_extents(op, inputs, attrs, declared)
    shapes: dict[str, Any] = {n: extents[n] if d.shape is None else d.shape for n, d in declared.items()}
    data_dependent = frozenset(name for name in extents if None in extents[name])

    def tensors() -> dict[str, Tensor]:
        known = [port for port in op.outputs if None not in shapes.get(port.name, [None])]
        made = (port_tensor(port, dtypes[port.name], shapes[port.name], inputs) for port in known)
        return {tensor.name: ports.within_limits(tensor, f"outputs.{tensor.name}") for tensor in made}

    case = replace(case, inputs=sources, raw=raw, data_dependent=data_dependent)
    if unknown := {name: shape for name, shape in shapes.items() if None in shape}:
        so_far = replace(case, outputs={name: CaseTensor(tensor) for name, tensor in tensors().items()})
        shapes |= counted_shapes(op, so_far, unknown)
    call, sinks = Call(inputs, tensors(), attrs), {}
    for name, tensor in call.outputs.items():
        sinks[name], raw["outputs"][name] = ports.read_output(
            raw["outputs"][name], tensor, raw, fixtures, warn
        )

    with calling(op, "attrs"):  # Both ask the attributes for their `repr`.
        shown = {name: as_data(value) for name, value in arguments.items()}
        problem = describe_problem(call, case.tunables)
    made = (port.source for port in (*sources.values(), *sinks.values()) if port.source)
    case = replace(
        case,
        data_files=tuple(source.parameters["file"] for source in made if source.kind == "npy"),
        attrs=shown,
        outputs=sinks,
        work=stated_work(op, call),
        signature=stated_signature(op, call),
        problem=problem,
    )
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
                warn(where, f"{str(error).removeprefix(f'{name} ')} The case runs without it.")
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


def _nodes(value: Any, warn: Warn) -> tuple[str, ...]:
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        return tuple(map(masked, value))
    if value is not None:
        warn("nodes", "has no effect, since it is not a list of the names of a model's nodes.")
    return ()


def _provenance(value: Any, warn: Warn) -> dict[str, str]:
    raw = fields.table(value, "provenance")
    known = ("source", "test", "model", "notes")
    fields.warn_of_unknown(raw, known, "provenance", warn)
    return {
        key: masked(raw[key] if isinstance(raw[key], str) else show(raw[key]))
        for key in known
        if raw.get(key) is not None
    }
