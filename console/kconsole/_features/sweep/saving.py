"""Saves cases as a case file, in which a given sweep is again one case."""

from __future__ import annotations

import io
import itertools
import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from kconsole._base.arrays import as_json
from kconsole._base.errors import InputError
from kconsole._base.files import write_bytes_atomic
from kconsole._model.case import Case


def save_cases(path: Path, cases: Sequence[Case]) -> None:
    """Write cases of one op as JSON, or as TOML by the suffix. Arrays go into `.npy` files beside it.

    Raises `InputError` where the file exists already or cannot be written.
    """
    if os.path.lexists(path):
        raise InputError(f"{path}: exists already.", "Choose another name.")
    if len(ops := {case.op for case in cases}) != 1:
        raise InputError(f"{path}: a case file holds cases of one op, and these are of {len(ops)}.")
    entries = [as_json(_with_files(entry, path)) for entry in _entries(cases)]
    if path.suffix.lower() == ".toml":
        text = _toml(ops.pop(), entries)
    else:
        lines = ",\n".join(f"  {json.dumps(entry, default=str)}" for entry in entries)
        text = f'{{"op": {json.dumps(ops.pop())}, "cases": [\n{lines}\n]}}\n'
    write_bytes_atomic(path, text.encode("utf-8", "backslashreplace"))


def _entries(cases: Sequence[Case]) -> Iterator[Mapping[str, Any]]:
    swept: dict[str, tuple[Mapping[str, Any], list[Mapping[str, Any]]]] = {}
    for case in cases:
        if case.sweep and case.sweep.template:
            swept.setdefault(case.sweep.sweep, (case.sweep.template, []))[1].append(case.sweep.values)
        else:
            yield case.raw
    for template, points in swept.values():
        axes = {name: list(dict.fromkeys(point[name] for point in points)) for name in points[0]}
        grid = itertools.islice(itertools.product(*axes.values()), len(points) + 1)
        whole = list(grid) == [tuple(point.values()) for point in points]
        yield {**template, "sweep": {name: _axis(axis) for name, axis in axes.items()} if whole else points}


def _axis(values: list[int]) -> list[int] | str:
    first = max(values[0].bit_length() - 1, 0)
    doubling = values == [2**exponent for exponent in range(first, first + len(values))]
    return f"2^{first}..2^{first + len(values) - 1}" if doubling and len(values) > 3 else values


def _with_files(entry: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """The entry with each array in a file, and each file named from the case file's folder."""

    def port(name: str, table: Mapping[str, Any]) -> Mapping[str, Any]:
        data = table.get("data") or {}
        if isinstance(data.get("values"), np.ndarray):
            file = _save_array(data["values"], path, name)
        elif data.get("kind") == "npy":
            file = Path(data["file"].replace("$$", "$") if "sweep" in entry else data["file"])
        else:
            return table
        try:
            text = Path(os.path.relpath(file.resolve(), path.parent.resolve())).as_posix()
        except ValueError:  # It is on another drive.
            text = file.resolve().as_posix()
        return {
            **table,
            "data": {"kind": "npy", "file": text.replace("$", "$$") if "sweep" in entry else text},
        }

    sides = {side: {n: port(n, table) for n, table in entry[side].items()} for side in ("inputs", "outputs")}
    return {key: value for key, value in {**entry, **sides}.items() if key != "attrs" or value}


def _save_array(array: np.ndarray[Any, Any], path: Path, port: str) -> Path:
    """The name has a digest of the contents, so that no other array is overwritten."""
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    name = re.sub(r"[^\w.-]", "_", f"{path.name.partition('.')[0]}-{port}")
    file = path.with_name(f"{name}-{zlib.crc32(stream.getbuffer()):08x}.npy")
    write_bytes_atomic(file, stream.getvalue())
    return file


def _toml(op: str, entries: Sequence[Mapping[str, Any]]) -> str:
    import tomlkit

    def present(value: Any) -> Any:
        """TOML has no null."""
        if isinstance(value, dict):
            return {key: present(item) for key, item in value.items() if item is not None}
        return value

    return "\n".join([tomlkit.dumps({"op": op}), *(tomlkit.dumps({"cases": [present(e)]}) for e in entries)])
