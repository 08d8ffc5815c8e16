"""Tells the user of a shrunk failure, and saves it as a case file."""

from __future__ import annotations

import hashlib
import json
import re
from dataclasses import replace
from pathlib import Path

from kconsole._base.arrays import as_json
from kconsole._base.errors import InputError
from kconsole._base.files import write_atomic
from kconsole._features.probe.shrink import shrink
from kconsole._model.case import Case
from kconsole._model.options import RunOptions, Selection, Target
from kconsole._model.results import Result
from kconsole._run.commands import command_line
from kconsole._run.pool import Pool

_MOST_SHOWN = 8


def with_shrunk(
    pool: Pool, case: Case, result: Result, options: RunOptions, selection: Selection, target: Target
) -> Result:
    """The result, with the smallest failing case in its reason. Once saved, that is what it reproduces."""
    small = shrink(pool, case, result, options)
    first_line = (small.result.reason or "").partition("\n")[0]
    reason = f"{result.reason}\nSmallest failing case: {_describe(small.case)}. {first_line}"
    if options.save_failures is None:
        return replace(result, reason=f"{reason}\n`--save-failures FOLDER` keeps it as a case file.")
    try:
        path = _save(small.case, result.variant, options.save_failures)
    except InputError as error:
        return replace(result, reason=f"{reason}\n{error}")
    alone = Selection(paths=(*selection.kernels, path), plugins=selection.plugins)
    command = command_line(alone, target, replace(options, overrides=()), variant=result.variant)
    return replace(result, reason=f"{reason}\nSaved as {path}.", reproduce=command)


def _describe(case: Case) -> str:
    parts = []
    written = [*case.raw["inputs"].values(), *case.raw["outputs"].values()]
    for tensor, port in zip(case.tensors, written, strict=True):
        values = port.get("data", {}).get("values", ())
        shown = f" = {values}" if 0 < len(values) <= _MOST_SHOWN else ""
        shown += " ({kind}, by {amount:g})".format_map(port["structure"]) if "structure" in port else ""
        shown += " from {min} below {max}".format_map(port) if "min" in port else ""
        parts.append(f"{tensor.name} {tensor.dtype}{list(tensor.shape)}{shown}")
    settings = {**case.raw.get("attrs", {}), **case.tunables}
    return ", ".join([*parts, *(f"{name}={value}" for name, value in settings.items())])


def _save(case: Case, variant: str | None, folder: Path) -> Path:
    """Named after its contents, so that the failures which shrink to one case share one file."""
    body = as_json({key: value for key, value in case.raw.items() if key != "name"})
    digest = hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:8]
    op, name = (re.sub(r"[^\w.-]|^\.", "_", text) for text in (case.op, f"{variant}-{digest}"))
    path = folder / op / f"{name}.test.json"
    line = json.dumps({"name": name, **body}, allow_nan=False)
    write_atomic(path, f'{{"op": {json.dumps(case.op)}, "cases": [\n  {line}\n]}}\n')
    return path
