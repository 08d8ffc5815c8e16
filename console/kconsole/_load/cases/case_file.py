"""The outline of a case file: its op, and its cases not yet validated."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from kconsole._base import fields
from kconsole._base.errors import InputError, Invalid
from kconsole._base.files import read_json, read_toml
from kconsole._base.text import masked, show
from kconsole._load.cases.fixtures import Fixtures
from kconsole._load.cases.parse import DEFAULT_PRESET, Shared, read_space
from kconsole._load.cases.sweeps import SweepQuota, expand
from kconsole._model.case import SweepPoint
from kconsole._model.onnx_model import ModelSummary

FILE_KEYS = ("cases", "op", "fixtureArrays", "tunableSpace", "usageCase", "model", "$schema")


@dataclass(frozen=True, eq=False)
class RawCase:
    """A case that is not yet validated: an item of a file's `cases`, or one point of an item's sweep."""

    position: int
    """The index of the item in the file."""
    raw: Any
    point: SweepPoint | None = None
    fault: InputError | None = None
    """Why the item's sweep could not be expanded."""

    @property
    def name(self) -> str | None:
        """None if it has no usable name."""
        name = self.raw.get("name") if isinstance(self.raw, Mapping) else None
        return name if isinstance(name, str) and not self.fault else None

    @property
    def preset(self) -> str | None:
        """None if it has no usable preset."""
        if not isinstance(self.raw, Mapping):
            return None
        preset = DEFAULT_PRESET if self.raw.get("preset") is None else self.raw["preset"]
        return preset if isinstance(preset, str) and not (self.fault and "$" in preset) else None


@dataclass(frozen=True, eq=False)
class CaseFile:
    path: Path
    op: str | None
    """Its `op` key, as written."""
    cases: Sequence[RawCase]
    shared: Shared
    warnings: tuple[str, ...]

    @cached_property
    def stem(self) -> str:
        return masked(self.path.stem)


def read_case_file(path: Path, data: bytes | None = None) -> CaseFile:
    document = (read_toml if path.suffix.lower() == ".toml" else read_json)(path, data)
    if not isinstance(document, dict):
        raise InputError(f'{path}: must hold a table with a list of cases, as in {{"cases": [...]}}.')
    warnings: list[str] = []

    def warn(key: str, text: str) -> None:
        warnings.append(f"{path}: {key}: {text}")

    try:
        raw = fields.table(document, "")
        if "cases" not in raw:
            raise fields.missing(raw, "cases", "")
        fields.warn_of_unknown(raw, FILE_KEYS, "", warn)
        op = None if raw.get("op") is None else fields.label(raw["op"], "op")
        fixtures = Fixtures(fields.table(raw.get("fixtureArrays"), "fixtureArrays"), path.parent)
        shared = Shared(fixtures, read_space(raw.get("tunableSpace")), _model(raw.get("model"), path, warn))
        cases = tuple(_raw_cases(path, fields.items(raw["cases"], "cases")))
        return CaseFile(path, op, cases, shared, tuple(warnings))
    except Invalid as fault:
        raise InputError(f"{path}: {fault}") from None


def _model(place: Any, path: Path, warn: fields.Warn) -> ModelSummary | None:
    """The summary that a model's case file names. Format 1 also lets the key hold anything else."""
    if place is None:
        return None
    if not (isinstance(place, str) and place.endswith(".model.json")):
        warn("model", "has no effect, since it names no file NAME.model.json.")
        return None
    file = path.parent / fields.label(place, "model", 4096)
    try:
        return msgspec.convert(read_json(file), ModelSummary)
    except InputError as error:
        raise Invalid("model", str(error)) from None
    except msgspec.ValidationError as error:
        raise Invalid("model", f"{file} is not the summary of a model: {error}.") from None


def _raw_cases(path: Path, items: Sequence[Any]) -> Iterator[RawCase]:
    budget = SweepQuota()
    for position, raw in enumerate(items):
        if not isinstance(raw, Mapping) or raw.get("sweep") is None:
            yield RawCase(position, raw)
            continue
        try:
            for values, case in expand(raw, budget):
                yield RawCase(position, case, SweepPoint(f"{path}: cases[{position}]", raw["name"], values))
        except Invalid as fault:
            # Several sweeps of a file can have one name, such as `$name`, so the position is given too.
            name = f", {show(raw['name'])}" if isinstance(raw.get("name"), str) else ""
            yield RawCase(position, raw, fault=InputError(f"{path}: cases[{position}]{name}: {fault}"))
