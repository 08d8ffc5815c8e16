"""Writes a case as a folder that needs no kconsole: shaders, plan, tensors, and a page that runs them."""

from __future__ import annotations

import base64
import dataclasses
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from kconsole._api.op import Op
from kconsole._api.tensor import Array, Tensor
from kconsole._base.errors import InputError, PluginError
from kconsole._base.files import read_bytes, read_text, to_json
from kconsole._features.export.launcher import launcher
from kconsole._load.cases.metrics import work
from kconsole._load.tunables import values_of
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._model.events import Planned
from kconsole._model.options import Overrides, RunOptions
from kconsole._model.plan import Plan, Step
from kconsole._plan.planning import plan_case
from kconsole._plan.selector import Selector
from kconsole._worker.check import layout
from kconsole._worker.check.checker import Checker
from kconsole._worker.check.dataset import Dataset
from kconsole._worker.device.profile import granted
from kconsole._worker.requests import Request
from kconsole._worker.service import Service
from kconsole._worker.web import PAGES
from kconsole._worker.web.plan_json import describe_plan

FORMAT = 1
EMBEDDED_BYTES = 32 << 20
"""Up to here the page holds a copy of the other files, and so runs without a server."""


def _file_name(name: str) -> str:
    return re.sub(r"[^\w./-]", "_", name, flags=re.ASCII)


class _Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.names: list[str] = []

    def write(self, name: str, parts: Iterable[bytes]) -> str:
        name = _file_name(name)
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.path / name).open("wb") as file:
            file.writelines(parts)
            file.write(bytes(-file.tell() % 4 if name.endswith(".bin") else 0))
        self.names.append(name)
        return name

    def write_tensor(self, name: str, tensor: Tensor, array: Array) -> str:
        chunks = (layout.stored(array, tensor, *chunk).tobytes() for chunk in layout.chunks(tensor))
        return self.write(name, chunks)


def _needs(plan: Plan) -> dict[str, Any]:
    """What a browser's device must be asked for."""
    steps = plan.steps
    limits = {
        "maxBufferSize": [buffer.nbytes for buffer in plan.buffers],
        "maxStorageBufferBindingSize": [slot.nbytes for step in steps for slot in step.slots],
        "maxStorageBuffersPerShaderStage": [len(step.slots) for step in steps],
        "maxComputeWorkgroupStorageSize": [step.workgroup_bytes for step in steps],
        "maxComputeInvocationsPerWorkgroup": [math.prod(step.workgroup_size) for step in steps],
        **{
            f"maxComputeWorkgroupSize{a}": [step.workgroup_size[i] for step in steps]
            for i, a in enumerate("XYZ")
        },
        "maxComputeWorkgroupsPerDimension": [max(s.grid) for s in steps if not isinstance(s.grid, str)],
    }
    return {
        "features": sorted({feature for step in steps for feature in step.features}),
        "subgroupMatrices": sorted(
            {dataclasses.astuple(m) for step in steps for m in step.subgroup_matrices}
        ),
        "limits": {name: max(needed, default=0) for name, needed in limits.items()},
    }


def _plan_of(planned: Planned) -> Plan | None:
    return next((choice.plan for choice in planned.choices if choice.variant in planned.chosen), None)


def _plannings(
    op: Op, case: Case, selector: Selector, planned: Planned, options: RunOptions
) -> list[Planned]:
    """The adapter's plan in Tint's dialect and, where that asks for more, one for the baseline."""
    tint = dataclasses.replace(selector.adapter, dialect="tint")
    same = Overrides(source="export", everywhere=values_of(planned.tunables))
    own = plan_case(
        dataclasses.replace(selector, adapter=tint),
        op,
        case,
        RunOptions(variant=planned.chosen[0], overrides=(same,)),
    )
    if (plan := _plan_of(own)) is None:
        raise PluginError(f"{case.id}: {next(c.reason for c in own.choices if c.variant in own.chosen)}")
    device = granted("", (), tint.device.limits, "baseline")
    needs = _needs(plan)
    if not needs["features"] and all(needed <= device.limits[n] for n, needed in needs["limits"].items()):
        return [own]
    baseline = dataclasses.replace(selector, adapter=dataclasses.replace(tint, device=device))
    fallback = plan_case(baseline, op, case, options)
    return [own, fallback] if _plan_of(fallback) else [own]


def _write_shader(folder: _Folder, step: Step, prefix: str, number: int) -> str:
    """A user's own file keeps its bytes and its name. Returns the file that a browser can read."""
    source = Path(step.template)
    if step.plain and source.suffix != ".jinja":
        data, name = read_bytes(source), _file_name(f"{prefix}{source.stem}")
        clash = f"{name}.wgsl".casefold() in map(str.casefold, folder.names) or name.startswith("shader-")
        copy = folder.write(f"{name}{f'.{number}' * clash}.wgsl", [data])
        if read_text(source, data)[1].startswith("utf-8"):
            return copy
    return folder.write(f"{prefix}shader-{number}.wgsl", [step.wgsl.encode()])


def _write_plan(folder: _Folder, planned: Planned, prefix: str) -> dict[str, Any]:
    plan = _plan_of(planned)
    assert plan
    described = describe_plan(plan)
    for buffer, entry in zip(plan.buffers, described["buffers"], strict=True):
        if buffer.tensor.data is not None:
            entry["file"] = folder.write(f"tables/{buffer.name}.bin", [buffer.tensor.data])
    shaders: dict[str, str] = {}
    for step, entry in zip(plan.steps, described["passes"], strict=True):
        if entry.pop("wgsl") not in shaders:
            shaders[step.wgsl] = _write_shader(folder, step, prefix, len(shaders) + 1)
        entry["shader"] = shaders[step.wgsl]
    if plan.steps and all(step.plain for step in plan.steps):
        folder.write(f"{prefix}launch.js", [launcher(plan, shaders, planned.chosen[0], planned.id).encode()])
    return {
        "variant": planned.chosen[0],
        "tunables": values_of(planned.tunables),
        **_needs(plan),
        **described,
    }


def _write_check(folder: _Folder, case: Case, dataset: Dataset) -> dict[str, Any]:
    prefix = "" if dataset.label == "case" else f"{dataset.label}/"
    inputs = {
        name: folder.write_tensor(f"{prefix}inputs/{name}.bin", case.inputs[name].tensor, array)
        for name, array in dataset.inputs.items()
    }
    outputs = {}
    for name, expected in dataset.outputs.items():
        rule, allowances = expected.rule, None
        if rule.each is not None:
            allowances = folder.write(
                f"{prefix}allowances/{name}.bin", [np.asarray(rule.each, "<f8").tobytes()]
            )
        kept = None if rule.kept is None else folder.write(f"{prefix}kept/{name}.bin", [rule.kept.tobytes()])
        outputs[name] = {
            "file": folder.write_tensor(f"{prefix}expected/{name}.bin", expected.tensor, expected.want),
            "rule": {
                **{key: getattr(rule, key) for key in ("absolute", "relative", "ulps", "flush", "nan")},
                "atLeastOneUlp": rule.one_ulp_floor,
                "sameBits": rule.same_bits,
            },
            "allowances": allowances,
            "kept": kept,
        }
    return {"inputs": inputs, "outputs": outputs}


def _write_page(folder: _Folder, case: Case) -> None:
    paths = {name: folder.path / name for name in folder.names}
    embedded = None
    if sum(path.stat().st_size for path in paths.values()) <= EMBEDDED_BYTES:
        embedded = {name: base64.b64encode(path.read_bytes()).decode() for name, path in paths.items()}
    template = jinja2.Template((PAGES / "export.html.jinja").read_text("utf-8"), autoescape=True)
    scripts = [(PAGES / name).read_text("utf-8") for name in ("runner.js", "verdict.js", "export.js")]
    folder.write("index.html", [template.render(id=case.id, embedded=embedded, scripts=scripts).encode()])


@dataclasses.dataclass(frozen=True)
class ExportCase(Request[None]):
    """`planned` is what the engine would run on `adapter`. The folder must be new or empty."""

    case: Case
    adapter: Adapter
    planned: Planned
    options: RunOptions
    folder: Path

    def serve(self, service: Service) -> None:
        op, selector = service.op(self.case.op), service.selector(self.adapter)
        _export(op, self.case, selector, self.planned, self.options, self.folder)


def _export(
    op: Op, case: Case, selector: Selector, planned: Planned, options: RunOptions, path: Path
) -> None:
    if not planned.chosen:
        raise InputError(f"{case.id} cannot be exported: {planned.skip}")
    plannings = _plannings(op, case, selector, planned, options)
    datasets = Checker(op, case).datasets()
    moved = work(case, values_of(planned.tunables))
    folder = _Folder(path)
    try:
        if path.exists() and any(path.iterdir()):
            raise InputError(f"{path} is not empty.", "Name a new folder: an export overwrites nothing.")
        document = {
            "format": FORMAT,
            "id": case.id,
            "bytes": moved.bytes,
            "flops": moved.flops,
            "plans": [
                _write_plan(folder, p, prefix)
                for p, prefix in zip(plannings, ("", "baseline/"), strict=False)
            ],
            "checks": [_write_check(folder, case, dataset) for dataset in datasets],
        }
        folder.write("plan.json", [to_json(document).encode()])
        _write_page(folder, case)
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be written: {error.strerror}.") from error
