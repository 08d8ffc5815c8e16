"""Pickles for a machine that has neither the client's files nor, perhaps, its kind of paths.

There each path leads into a temporary copy of the client's tree. In a reply it is the client's again.
"""

from __future__ import annotations

import io
import os
import pickle
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any


class _TaskPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if not isinstance(value, PurePath):
            return NotImplemented
        whole = type(value)(os.path.abspath(value)) if isinstance(value, Path) else value  # noqa: PTH100 - no `..`
        return Mirror.place, (str(value), re.sub(r"\W", "", whole.anchor), *whole.parts[1:])


def pack(value: object, files: Mapping[Path, bytes]) -> bytes:
    """For `Mirror.unpack`."""
    stream = io.BytesIO()
    _TaskPickler(stream, protocol=5).dump((value, files))
    return stream.getvalue()


class Mirror:
    """A machine's copy of some of the client's files."""

    def __init__(self, parent: str) -> None:
        self._folder = tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True)
        self._root = os.path.realpath(self._folder.name)
        self._originals: dict[str, str] = {}

    def place(self, original: str, *parts: str) -> Path:
        path = Path(self._root, *parts)
        self._originals[str(path)] = original
        return path

    def unpack(self, data: bytes) -> Any:
        """Writes the files, and returns the value."""
        place = self.place

        class Unpickler(pickle.Unpickler):
            def find_class(self, module: str, name: str) -> Any:
                return (
                    place
                    if (module, name) == (__name__, "Mirror.place")
                    else super().find_class(module, name)
                )

        value, files = Unpickler(io.BytesIO(data)).load()
        for path, contents in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(contents)
        return value

    def holds(self, path: Path) -> bool:
        return str(path) in self._originals

    def restore(self, text: str) -> str:
        """With the client's paths in the place of this copy's."""
        if self._root not in text:
            return text
        if text in self._originals:
            return self._originals[text]
        for here in sorted((here for here in self._originals if here in text), key=len, reverse=True):
            text = text.replace(here, self._originals[here])
        return text.replace(self._root, "")

    def close(self) -> None:
        self._folder.cleanup()


def pack_reply(value: object, mirrors: Sequence[Mirror]) -> bytes:
    """For `unpack_reply`."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> tuple[bool, bytes] | None:
            if not isinstance(value, str | PurePath):
                return None
            text = str(value)
            for mirror in mirrors:
                text = mirror.restore(text)
            is_path = isinstance(value, PurePath)
            return (is_path, text.encode(errors="surrogatepass")) if is_path or text != value else None

    stream = io.BytesIO()
    Pickler(stream, protocol=5).dump(value)
    return stream.getvalue()


def unpack_reply(data: bytes) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, restored: tuple[bool, bytes]) -> Path | str:
            text = restored[1].decode(errors="surrogatepass")
            return Path(text) if restored[0] else text

    return Unpickler(io.BytesIO(data)).load()
