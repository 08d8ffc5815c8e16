"""Reading JSON and TOML within limits, and writing files whole or not at all."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import stat
from collections import Counter
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import Any

import msgspec
import tomli

from kconsole._base.errors import InputError
from kconsole._base.typos import likely_cause

MAX_FILE_BYTES = 64 * 2**20
MAX_NESTING = 32


class Ambiguous(dict[str, Any]):
    """A JSON object that gives `repeated` twice. It holds the last value; a strict reader refuses it."""

    repeated: str


def from_folder(path: PurePath, folder: PurePath) -> PurePath:
    """The path from `folder` if it lies inside, else whole. One on another drive has no relative form."""
    return path.relative_to(folder) if path.is_relative_to(folder) else path


def read_bytes(path: Path) -> bytes:
    """Enough of a file to tell whether it is past the limit."""
    try:
        with path.open("rb") as stream:
            return stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None


def is_stream(path: Path) -> bool:
    """Whether a path, such as a pipe or /dev/stdin, can be read only once or only by this process."""
    try:
        mode = path.stat().st_mode
    except OSError:
        return False
    own = path.parent in (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
    return stat.S_ISFIFO(mode) or (own and not stat.S_ISDIR(mode))


def read_text(path: Path, data: bytes | None = None) -> tuple[str, str]:
    """A file's text, and its encoding: UTF-8, or what a byte order mark or JSON's own rule says.

    `data` is its contents, where those have been read already.
    """
    data = read_bytes(path) if data is None else data
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_FILE_BYTES >> 20} MiB for a file.")
    encoding = json.detect_encoding(data)
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not {error.encoding} text. Save it as UTF-8.") from None


def read_json(path: Path, data: bytes | None = None) -> Any:
    return _parse(
        path, data, "JSON", lambda text: json.loads(text, object_pairs_hook=_object, parse_int=_integer)
    )


def read_toml(path: Path, data: bytes | None = None) -> dict[str, Any]:
    document: dict[str, Any] = _parse(path, data, "TOML", tomli.loads)
    return document


def to_json(document: object) -> str:
    """Strict JSON: a float that is not finite becomes null."""
    return msgspec.json.format(msgspec.json.encode(document, enc_hook=_plain), indent=1).decode() + "\n"


def _plain(value: Any) -> Any:
    return value.item()  # A NumPy scalar.


def write_atomic(path: Path, text: str, encoding: str = "utf-8") -> None:
    """Replace a file in one step, keeping its mode and any link to it. Missing folders are made."""
    write_bytes_atomic(path, text.encode(encoding, "backslashreplace"))


def write_bytes_atomic(path: Path, data: bytes) -> None:
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A pipe or a device, which must not be replaced.
        else:
            _replace(Path(os.path.realpath(path)), data)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}.") from None


def _replace(target: Path, data: bytes) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".kconsole-{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _parse(path: Path, data: bytes | None, language: str, loads: Callable[[str], Any]) -> Any:
    text, _ = read_text(path, data)
    too_deep = InputError(f"{path}: is nested deeper than the limit of {MAX_NESTING} levels.")
    try:
        document = loads(text)
    except RecursionError:
        raise too_deep from None
    except (json.JSONDecodeError, tomli.TOMLDecodeError) as error:
        cause = likely_cause(error.doc, error.pos, language) or error.msg
        fault = f"{cause} (at line {error.lineno}, column {error.colno})" if text.strip() else "it is empty"
        raise InputError(f"{path}: is not valid {language}: {fault}.") from None
    except ValueError as error:
        raise InputError(f"{path}: is not valid {language}: {str(error).partition(';')[0]}.") from None
    level = [[document]]
    for _depth in range(MAX_NESTING + 1):
        level = [
            child.values() if isinstance(child, dict) else child  # type: ignore[misc]
            for children in level
            for child in children
            if isinstance(child, (dict, list))
        ]
    if level:
        raise too_deep
    return document


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) == len(pairs):
        return table
    ambiguous = Ambiguous(table)
    ambiguous.repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
    return ambiguous


def _integer(text: str) -> int | float:
    """`int` would drop the sign of `-0`."""
    return -0.0 if text == "-0" else int(text)
