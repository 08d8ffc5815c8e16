"""The file of saved tunings."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import platformdirs

from kconsole._api.op import Op
from kconsole._api.problem import Call
from kconsole._api.tensor import Tensor
from kconsole._base.errors import InputError
from kconsole._base.files import read_toml, write_atomic
from kconsole._load.tunables import parse_value, tunables_of
from kconsole._model.adapter import Adapter
from kconsole._model.case import Case
from kconsole._model.manifest import OpInfo
from kconsole._model.plan import Choice, Plan, Step

FORMAT = 1
LOCK_SECONDS = 30
HEADER = "# Written by `kconsole tune`. Delete a [[tunings]] table to forget it.\n"
KEPT = "It was left as it is. Repair or delete it, name another with --tuning FILE, or pass --tuning none."


@dataclass(frozen=True, kw_only=True)
class Key:
    """Where a tuning holds. The case's name is no part of it: cases that pose one problem share a tuning."""

    device: str
    backend: str
    driver: str
    features: tuple[str, ...]
    """Those granted, so that a tuning under a profile does not replace the device's own."""
    op: str
    problem: str


@dataclass(frozen=True, kw_only=True)
class Tuning:
    variant: str
    tunables: Mapping[str, bool | int | str]
    source: str
    """The `source_hash` of the plan that won."""
    time_us: float
    default_us: float
    """What it was measured against."""
    of_kernel: bool = False
    """Whether its variant is a kernel file's. It then stands beside the op's tuning, and picks no variant."""

    def settings(self, op: Op | OpInfo) -> dict[str, Any] | None:
        """Its values for the tunables that the op has now. None where one is no longer legal."""
        known = tunables_of(op)
        try:
            return {n: parse_value(known[n], value) for n, value in self.tunables.items() if n in known}
        except InputError:
            return None

    def holds_for(self, choice: Choice | None) -> bool:
        """Whether the plan that its variant and tunables give now is the one that was measured."""
        return bool(choice and choice.plan and source_hash(choice.plan) == self.source)


@dataclass(frozen=True)
class Tunings:
    entries: Mapping[Key, Tuning]

    @classmethod
    def load(cls, path: Path) -> Tunings:
        """A missing file is empty. Raises `InputError` at a damaged or newer one."""
        return cls({key: tuning for key, (tuning, _) in _read(path).items()})

    @functools.cached_property
    def _kernels(self) -> list[str]:
        return sorted({tuning.variant for tuning in self.entries.values() if tuning.of_kernel})

    def lookup(self, adapter: Adapter, case: Case, kernel: str | None = None) -> Tuning | None:
        """The entry for this problem on this device. It is stale unless its `source` still matches."""
        return self.entries.get(key_of(adapter, case, kernel)) if self.entries else None

    def lookup_all(self, adapter: Adapter, case: Case) -> tuple[Tuning, ...]:
        """The op's entry, then those of kernel files."""
        kernels = () if case.skip else (None, *self._kernels)
        return tuple(filter(None, (self.lookup(adapter, case, kernel) for kernel in kernels)))


def tuning_path(given: str | PathLike[str] | None) -> Path | None:
    """The file that `--tuning` names: none for `none`, and by default the one in the user's data folder."""
    if given == "none":
        return None
    return Path(given) if given else platformdirs.user_data_path("kconsole", appauthor=False) / "tunings.toml"


def source_hash(plan: Plan) -> str:
    """Changes with the rendered WGSL of any pass, and with how that is launched."""

    def launch(step: Step) -> object:
        """Format 1 knows only the grid, so the rest counts only where it is used."""
        rest = step.entry_point, step.overrides, step.prepare
        return step.grid if rest == ("main", (), False) else (step.grid, *rest)

    text = "\0".join(f"{launch(step)}\n{step.wgsl}" for step in plan.steps)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def describe_problem(call: Call[Any], tunables: Mapping[str, Any]) -> str:
    """A case's own tunables count: they override a tuning, so the best of the rest depends on them."""
    attrs = {field.name: getattr(call.attrs, field.name, None) for field in dataclasses.fields(call.attrs)}
    parts = [
        *(_describe(call.inputs[port]) for port in sorted(call.inputs)),
        "->",
        *(_describe(call.outputs[port]) for port in sorted(call.outputs)),
        *(f"{name}={value!r}" for name, value in [*sorted(attrs.items()), *sorted(tunables.items())]),
    ]
    return " ".join(parts)


def key_of(adapter: Adapter, case: Case, kernel: str | None = None) -> Key:
    """`kernel` is the variant of a kernel file, which has entries of its own."""
    return Key(
        device=adapter.name,
        backend=adapter.backend,
        driver=adapter.driver,
        features=tuple(sorted(adapter.device.features)),
        op=case.op,
        problem=f"{case.problem} by {kernel}" if kernel else case.problem,
    )


def record(path: Path, key: Key, tuning: Tuning | None) -> bool:
    """Set one entry, or remove it, and keep what other processes wrote. Tells whether there was one."""
    import filelock
    import tomlkit

    if tuning is None and key not in _read(path):
        return False
    try:
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_name(f".{path.name}.lock"), timeout=LOCK_SECONDS):
            tables = {known: table for known, (_, table) in _read(path).items()}
            replaced = tables.pop(key, None) is not None
            if tuning is not None:
                table = msgspec.to_builtins(key) | msgspec.to_builtins(tuning)
                tables[key] = {name: value for name, value in table.items() if value is not False}
            # One dump for each table: tomlkit takes quadratic time over a long array of tables.
            body = [tomlkit.dumps({"tunings": [table]}) for table in tables.values()]
            write_atomic(path, "\n".join([f"{HEADER}format = {FORMAT}\n", *body]))
    except filelock.Timeout:
        raise InputError(f"{path}: another process has held its lock for {LOCK_SECONDS} s.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot save the tuning: {error.strerror}.") from None
    return replaced


class _File(msgspec.Struct, forbid_unknown_fields=True):
    format: int
    tunings: list[dict[str, Any]] = []


def _read(path: Path) -> dict[Key, tuple[Tuning, dict[str, Any]]]:
    """Each entry beside its table, which may hold keys that a later release added."""
    try:
        if path.stat().st_size == 0:
            return {}
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise InputError(f"{path}: cannot read the tunings: {error.strerror}.", KEPT) from None
    try:
        document = read_toml(path)
    except InputError as error:
        raise InputError(error.notice.message, KEPT) from None
    version = document.get("format")
    if type(version) is int and version > FORMAT:
        raise InputError(
            f"{path}: these tunings have format {version}, and this kconsole reads format {FORMAT}.",
            "It was left as it is. Upgrade kconsole, name another with --tuning FILE, or pass --tuning none.",
        )
    if type(version) is not int or version != FORMAT:
        raise InputError(f"{path}: not a tuning file: it lacks `format = {FORMAT}`.", KEPT)
    entries, where = {}, ""
    try:
        for index, table in enumerate(msgspec.convert(document, _File).tunings):
            where = f"tunings[{index}]: "
            entries[msgspec.convert(table, Key)] = msgspec.convert(table, Tuning), table
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: damaged tuning file: {where}{error}.", KEPT) from None
    return entries


def _describe(tensor: Tensor) -> str:
    values = "" if tensor.values is None else f"={list(tensor.values)}"
    return f"{tensor.name}:{tensor.dtype}[{','.join(map(str, tensor.shape))}]{values}"
