"""The outline of a case file: its op, and its cases not yet validated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kconsole._base import fields
from kconsole._base.errors import InputError, Invalid
from kconsole._base.files import read_json, read_toml
from kconsole._base.text import masked
from kconsole._load.cases.parse import DEFAULT_PRESET, Shared, read_space
from kconsole._load.cases.sources import Fixtures

FILE_KEYS = ("cases", "op", "fixtureArrays", "tunableSpace", "usageCase", "$schema")


@dataclass(frozen=True, eq=False)
class CaseFile:
    path: Path
    op: str | None
    """Its `op` key, as written."""
    cases: Sequence[Any]
    shared: Shared
    warnings: tuple[str, ...]

    @property
    def stem(self) -> str:
        return masked(self.path.stem)


def read_case_file(path: Path) -> CaseFile:
    document = read_toml(path) if path.suffix.lower() == ".toml" else read_json(path)
    if not isinstance(document, dict):
        raise InputError(f'{path}: must hold a table with a list of cases, as in {{"cases": [...]}}.')
    warnings: list[str] = []
    try:
        raw = fields.table(document, "")
        if "cases" not in raw:
            raise fields.missing(raw, "cases", "")
        fields.warn_of_unknown(
            raw, FILE_KEYS, "", lambda key, text: warnings.append(f"{path}: {key}: {text}")
        )
        op = None if raw.get("op") is None else fields.label(raw["op"], "op")
        fixtures = Fixtures(fields.table(raw.get("fixtureArrays"), "fixtureArrays"))
        shared = Shared(fixtures, read_space(raw.get("tunableSpace")))
        return CaseFile(path, op, fields.items(raw["cases"], "cases"), shared, tuple(warnings))
    except Invalid as fault:
        raise InputError(f"{path}: {fault}") from None


def name_of(raw: Any) -> str | None:
    """The name of a case that is not yet validated, or None if it has no usable one."""
    name = raw.get("name") if isinstance(raw, Mapping) else None
    return name if isinstance(name, str) else None


def preset_of(raw: Any) -> str | None:
    """Likewise its preset."""
    if not isinstance(raw, Mapping):
        return None
    preset = raw.get("preset")
    return DEFAULT_PRESET if preset is None else preset if isinstance(preset, str) else None
