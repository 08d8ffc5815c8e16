"""`kconsole.toml`: a project's own tunables."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from kconsole._base import fields
from kconsole._base.errors import InputError, Invalid, Notice
from kconsole._base.files import read_text, read_toml, write_atomic
from kconsole._base.text import suggest
from kconsole._load.tunables import lacking, parse_value, tunables_of
from kconsole._model.manifest import Manifest, OpInfo
from kconsole._model.options import Overrides

FILE_NAME = "kconsole.toml"
FORMAT = 1


def find_project(folder: Path) -> Path | None:
    """The nearest `kconsole.toml` at or above a folder."""
    folder = folder.resolve()
    return next((f / FILE_NAME for f in (folder, *folder.parents) if (f / FILE_NAME).is_file()), None)


def load_project(folder: Path, manifest: Manifest) -> Overrides:
    path = find_project(folder)
    if path is None:
        return Overrides(source=FILE_NAME)
    document = _read(path)
    ignored: list[str] = []
    try:
        ops, cases = (_section(document, name, manifest, ignored) for name in ("tunables", "cases"))
    except Invalid as fault:
        raise InputError(f"{path}: {fault}") from None
    remedy = "It is ignored. If a plugin's variant adds it, load that plugin."
    notices = tuple(Notice("warning", f"{path}: {fault}", remedy) for fault in ignored)
    return Overrides(source=FILE_NAME, ops=ops, cases=cases, notices=notices)


def save_overrides(folder: Path, overrides: Overrides) -> Path:
    """Merge `ops` and `cases` into the nearest file, or a new one in `folder`. None removes a value."""
    if overrides.everywhere:
        raise ValueError(f"{FILE_NAME} holds tunables for an op or a case, not for all ops")
    path = find_project(folder)
    if path is None:
        path, original, encoding = folder / FILE_NAME, f"format = {FORMAT}\n", "utf-8"
    else:
        _read(path)  # A file that is not understood is never overwritten.
        original, encoding = read_text(path)
    text = original.replace("\r\n", "\n")
    for section, entries in (("tunables", overrides.ops), ("cases", overrides.cases)):
        for key, values in entries.items():
            text = _with_entry(text, section, key, values)
    write_atomic(path, text.replace("\n", "\r\n" if "\r\n" in original else "\n"), encoding)
    return path


def _with_entry(text: str, section: str, key: str, values: Mapping[str, Any]) -> str:
    import tomlkit

    document: Any = tomlkit.parse(text)
    entries = document.get(section, {})
    kept = {name: value for name, value in values.items() if value is not None}
    if key in entries:
        for name in values.keys() - kept.keys():
            entries[key].pop(name, None)
        for name, value in kept.items():
            entries[key][name] = value
    elif kept and isinstance(entries, tomlkit.items.InlineTable):
        entries[key] = kept
    elif kept:
        # At the end: a header put among dotted keys would capture the keys that follow it.
        return text.rstrip("\n") + "\n\n" + tomlkit.dumps({section: {key: kept}})
    return tomlkit.dumps(document)


def _read(path: Path) -> dict[str, Any]:
    """The file, with its outline checked."""
    document = read_toml(path)
    try:
        if document.get("format", FORMAT) != FORMAT:
            raise fields.unexpected("format", f"{FORMAT} for this version of kconsole", document["format"])
        for key in document:
            fields.choice(key, ("format", "tunables", "cases"), fields.child("", key), "keys")
        for section in ("tunables", "cases"):
            for key, values in fields.table(document.get(section), section).items():
                field = fields.child(section, key)
                if not isinstance(values, dict) or any(isinstance(v, dict) for v in values.values()):
                    example = "ai.onnx.Tanh" + ("/bench/NAME" if section == "cases" else "")
                    raise Invalid(field, f'put tunables under a quoted name, as in [{section}."{example}"].')
    except Invalid as fault:
        raise InputError(f"{path}: {fault}") from None
    return document


def _section(
    document: Mapping[str, Any], section: str, manifest: Manifest, ignored: list[str]
) -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {}
    # Full names come last and win, because those are the ones that are saved.
    for key in sorted(document.get(section, {}), key=lambda key: key.partition("/")[0] in manifest.names):
        field = fields.child(section, f'"{key}"')
        op_name, slash, rest = key.partition("/")
        if not ("/" in rest if section == "cases" else not slash):
            raise Invalid(
                field, "name an op under [tunables], and a case as OP/FILE-STEM/NAME under [cases]."
            )
        if op := _op(op_name, field, manifest):
            values = entries.setdefault(op.name + slash + rest, {})
            for name, value in document[section][key].items():
                if name not in tunables_of(op):
                    if suggest(name, tunables_of(op)):
                        raise Invalid(field, lacking(op, name))
                    ignored.append(f"{field}: {lacking(op, name)}")
                    continue
                try:
                    values[name] = parse_value(tunables_of(op)[name], value)
                except InputError as error:
                    raise Invalid(field, str(error)) from None
    return entries


def _op(name: str, field: str, manifest: Manifest) -> OpInfo | None:
    """None where it is no part of this run: it is not loaded, no op has its domain, or a plugin is broken."""
    try:
        return manifest.ops.get(manifest.full_name(name))
    except InputError as error:
        domain = name.rpartition(".")[0]
        broken = any(notice.kind == "plugin" for notice in manifest.notices)
        if broken or (domain and all(op.rpartition(".")[0] != domain for op in manifest.names)):
            return None
        raise Invalid(field, error.notice.message) from None
