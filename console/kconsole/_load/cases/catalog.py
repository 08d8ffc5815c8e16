"""The cases that a selection picks, and what is wrong with those that could not be read."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kconsole._api.op import Op
from kconsole._base.errors import InputError, KconsoleError, Kind, Notice
from kconsole._base.garbage import without_collection
from kconsole._base.text import hint, masked, show, suggest
from kconsole._load.cases.case_file import CaseFile, RawCase, read_case_file
from kconsole._load.cases.discovery import case_files, folder_op
from kconsole._load.cases.given import given_cases
from kconsole._load.cases.parse import DEFAULT_PRESET, describe_place, parse_case
from kconsole._load.kernels.selection import with_kernel_ops
from kconsole._load.plugins.guard import turn_to
from kconsole._model.case import PROBE, Case
from kconsole._model.collection import collection_op
from kconsole._model.options import Selection

if TYPE_CHECKING:
    from kconsole._load.plugins.registry import Registry

PRESETS = ("smoke", "edge", "model", "stress", DEFAULT_PRESET, "all", PROBE)
"""Always known, whether or not a case has them."""
_QUICK = ("smoke", "edge", DEFAULT_PRESET)
"""The presets on which a kernel file runs, unless others are named."""


@dataclass(frozen=True)
class Catalog:
    cases: tuple[Case, ...] = ()
    notices: tuple[Notice, ...] = ()
    probe_ops: tuple[str, ...] = ()
    """The ops to generate cases for, when the preset `probe` was named."""


@dataclass(frozen=True)
class _Entry:
    """A case as far as it must be read to select it."""

    file: CaseFile
    op: Op | InputError
    """The op of its file, or why that has none."""
    case: RawCase
    name: str | None
    preset: str | None

    @property
    def id(self) -> str:
        return f"{self.op.name if isinstance(self.op, Op) else ''}/{self.file.stem}/{self.name}"


@without_collection()
def load_catalog(selection: Selection, registry: Registry, streams: Mapping[Path, bytes] = {}) -> Catalog:
    """Raises `InputError` for an unknown op or preset in the selection. Faults of files become notices.

    `streams` has the contents of the paths that only the front end could read.
    """
    notices: list[Notice] = []
    whole_models, selection = not selection.ops, with_kernel_ops(selection, registry)
    ops = {op.name: op for op in (registry.named_op(name, "--op") for name in selection.ops)}
    if selection.given and not ops:
        raise InputError("A case without a file needs its op.", "Pass --op, or a kernel file.")
    bundled = not (selection.case_paths or selection.given)
    everything = registry.ops if bundled and not ops else {}  # Else only the families in use are imported.
    roots = registry.case_roots if bundled else selection.case_paths
    entries = list(_entries(roots, ops, registry, streams, notices, whole_models))
    known = list(dict.fromkeys([*PRESETS, *(masked(entry.preset) for entry in entries if entry.preset)]))
    for preset in selection.presets:
        if preset not in known and not notices:
            raise InputError(
                f"--preset: no case has the preset {show(preset)}.{hint(preset, known, 'presets')}"
            )

    presets = selection.presets or ((_QUICK if selection.kernels else ("smoke",)) if bundled else ("all",))
    pattern = selection.pattern
    if exact := [entry for entry in entries if entry.id == pattern]:
        named, presets = exact, selection.presets or ("all",)
    else:
        named = [e for e in entries if e.name is None or matches(pattern, e.id, e.name)]
    selected = [e for e in named if "all" in presets or e.preset is None or e.preset in presets]
    cases = _validate(selected, notices)
    if selection.given:
        given, bad = given_cases(selection.given, list(ops.values()))
        picked = [case for case in given if case.id == pattern]
        cases += picked or [case for case in given if not exact and matches(pattern, case.id, case.name)]
        notices += [] if picked else bad
        if not (cases or entries or PROBE in presets):
            near = suggest(str(pattern), (case.name for case in given))
            notices.append(Notice("input", f"-k: no case matches {show(pattern)}.{near}"))

    probed: list[str] = []
    if PROBE in presets:
        in_files = {entry.op.name: entry.op for entry in entries if isinstance(entry.op, Op)}
        candidates = ops or (in_files if selection.case_paths else everything)
        owner = (pattern or "").partition("/")[0]
        probed = [owner] if owner in candidates and owner != pattern else list(candidates)
    if not (cases or probed or any(notice.kind in ("input", "plugin") for notice in notices)):
        notices.append(_nothing_selected(selection, presets, entries, named))
    return Catalog(tuple(cases), tuple(notices), tuple(probed))


def matches(pattern: str | None, id: str, name: str) -> bool:
    """Whether `-k` picks a case: part of its name or a glob, and with a `/` in it, likewise of its id."""
    if not pattern:
        return True
    pattern, text = pattern.casefold(), (id if "/" in pattern else name).casefold()
    return (
        pattern in text or fnmatch.fnmatchcase(text, pattern) or fnmatch.fnmatchcase(name.casefold(), pattern)
    )


def find_case(text: str, cases: Sequence[Case]) -> Case:
    """The case that an id, or any part of one, picks. Whole parts of an id beat pieces of them."""
    found = (
        [case for case in cases if case.id == text]
        or [case for case in cases if case.id.endswith((f"/{text}", f".{text}"))]
        or [case for case in cases if text.casefold() in case.id.casefold()]
    )
    if len(found) == 1:
        return found[0]
    if not found:
        near = suggest(text, (case.id if "/" in text else case.name for case in cases))
        raise InputError(f"No case matches {show(text)}.{near}")
    listed = [f"  {case.id}" for case in found[:10]] + [f"  and {len(found) - 10} more"] * (len(found) > 10)
    if not text:
        raise InputError(f"There are {len(found)} cases. Name one:", "\n".join(listed))
    raise InputError(f"{show(text)} matches {len(found)} cases. Give more of one id:", "\n".join(listed))


def _files(roots: Sequence[Path], notices: list[Notice]) -> Iterator[Path]:
    """Each file once, however many of the roots lead to it."""

    def unreadable(error: OSError) -> None:
        notices.append(Notice("input", f"{error.filename}: cannot be read: {error.strerror}."))

    seen = set()
    for root in roots:
        found = list(case_files(root, unreadable)) if os.path.isdir(root) else [root]  # noqa: PTH112
        if not found:
            remedy = "A folder is searched for test and bench files (.json or .toml), also as NAME.test.json."
            notices.append(Notice("input", f"{root}: holds no case file.", remedy))
        for path in found:
            # One file linked into the folders of two ops is two files.
            if (place := (os.path.realpath(path.parent), path.name)) not in seen:
                seen.add(place)
                yield path


def _entries(
    roots: Sequence[Path],
    ops: dict[str, Op],
    registry: Registry,
    streams: Mapping[Path, bytes],
    notices: list[Notice],
    whole_models: bool,
) -> Iterator[_Entry]:
    """The cases of every file that `--op` does not plainly exclude.

    With `whole_models`, a model keeps the cases of all of its ops, as a kernel is set against their sum.
    """

    def find(name: str | None, path: Path, source: str, ops: dict[str, Op] = ops) -> Op | InputError | None:
        """The op, or why there is none, or None where it is excluded."""
        if name is None:
            if len(ops) == 1:
                return next(iter(ops.values()))
            remedy = 'Give it an "op" key, put it in a folder named after its op, or pass one --op.'
            return InputError(f"{path}: op: nothing says which op this file is for.", remedy)
        try:
            return ops.get(registry.full_name(name)) if ops else registry.op(name)
        except InputError as error:
            return (
                None if ops else InputError(f"{path}: {source}: {error.notice.message}", error.notice.remedy)
            )

    # The cases of a plugin's own op may well lie under a folder such as Attention.
    own = len(ops) == 1 and not collection_op(*ops)
    names = {*registry.names} - registry.replaceable if own else registry.names
    for path in _files(roots, notices):
        folder = folder_op(path, names)
        try:
            file = read_case_file(path, streams.get(path))
        except InputError as error:
            if not path.is_file() or find(folder, path, "") is not None:
                notices.append(error.notice)
            continue
        wanted = {} if whole_models and file.shared.model else ops
        op = find(file.op or folder, path, "op" if file.op else "op, from its folder", wanted)
        if op is not None:
            yield from (_Entry(file, op, case, case.name, case.preset) for case in file.cases)


def _validate(entries: Sequence[_Entry], notices: list[Notice]) -> list[Case]:
    """The good cases. What many cases of a file have in common is said once."""
    cases: dict[str, Case] = {}
    repeated: dict[tuple[Kind, CaseFile, str], list[_Entry]] = {}
    for file, op in {entry.file: entry.op for entry in entries}.items():
        notices.extend(
            [op.notice] if isinstance(op, InputError) else [Notice("warning", w) for w in file.warnings]
        )
    for entry in entries:
        if isinstance(entry.op, InputError):
            continue
        if entry.case.fault:
            notices.append(entry.case.fault.notice)
            continue
        file, warnings = entry.file, list[str]()
        turn_to(entry.id)
        try:
            case = parse_case(
                entry.case.raw,
                entry.op,
                stem=file.stem,
                file=file.path,
                shared=file.shared,
                warn=lambda field, message, to=warnings: to.append(f"{field}: {message}"),  # type: ignore[misc]
                position=entry.case.position,
                sweep=entry.case.point,
            )
        except InputError as error:
            if entry.case.point is None:
                notices.append(error.notice)
            else:  # The other points of its sweep may well have the same fault.
                place = describe_place(file.path, entry.case.raw, entry.case.position)
                repeated.setdefault(("input", file, str(error).removeprefix(f"{place}: ")), []).append(entry)
            continue
        except KconsoleError as error:
            repeated.setdefault((error.kind, file, str(error)), []).append(entry)
            continue
        if (first := cases.setdefault(case.id, case)) is not case:
            other = "an earlier case of this file" if first.file == file.path else f"a case of {first.file}"
            notices.append(
                Notice("input", f"{file.path}: case {case.name!r}: name: {other} has the id {case.id}.")
            )
        for warning in warnings:
            repeated.setdefault(("warning", file, warning), []).append(entry)
    for (kind, file, message), where in repeated.items():
        more = f" and {len(where) - 1} more" if len(where) > 1 else ""
        place = describe_place(file.path, where[0].case.raw, where[0].case.position)
        notices.append(Notice(kind, f"{place}{more}: {message}"))
    return list(cases.values())


def _nothing_selected(
    selection: Selection, presets: Sequence[str], entries: Sequence[_Entry], named: Sequence[_Entry]
) -> Notice:
    if named:
        others = ", ".join(sorted({masked(entry.preset or "") for entry in named}))
        message = f"No {'matching ' * bool(selection.pattern)}case is in the preset {' or '.join(presets)}."
        return Notice(
            "input", message, f"There are {len(named)} in {others}: pass one of those, or all, to --preset."
        )
    if entries and selection.pattern:
        near = suggest(
            selection.pattern, (e.id if "/" in selection.pattern else e.name or "" for e in entries)
        )
        return Notice("input", f"-k: no case matches {show(selection.pattern)}.{near}")
    where = f" in {', '.join(map(str, selection.case_paths))}" if selection.case_paths else ""
    return Notice(
        "input", f"There is no case{' of ' * bool(selection.ops)}{' or '.join(selection.ops)}{where}."
    )
