"""What crosses the pipe. Each `Envelope` gets any number of `Progress` messages, then one `Reply`."""

from __future__ import annotations

import io
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kconsole._base.errors import KconsoleError, PluginError
from kconsole._base.garbage import without_collection
from kconsole._load.plugins.guard import Loss
from kconsole._worker.requests import Request

_KNOWN = frozenset({"kconsole", "numpy", *sys.stdlib_module_names})


@dataclass(frozen=True)
class SourceVersions:
    """The state of the user's files that a request is about. A worker reads again what has changed."""

    plugins: tuple[Path, ...] = ()
    plugins_version: int = 0
    templates_version: int = 0
    kernels: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Envelope:
    request: Request[Any]
    folder: Path
    """The front end's working directory."""
    sources: SourceVersions
    losses: tuple[Loss, ...]


@dataclass(frozen=True)
class Progress:
    value: object


@dataclass(frozen=True)
class Reply:
    value: Any = None
    error: KconsoleError | None = None
    templates: frozenset[Path] = frozenset()
    """The files that rendering has read since the last reply."""


class _Pickler(pickle.Pickler):
    """Leaves out every class of a plugin's, since to unpickle one is to import that plugin."""

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        if isinstance(value, type) or kind.__module__.partition(".")[0] in _KNOWN:
            return NotImplemented
        if isinstance(value, str):
            return str, (str.__str__(value),)
        for plain in (int, float):
            if isinstance(value, plain):
                return plain, (plain(value),)
        if isinstance(value, Sequence):
            return tuple, (list(value),)
        raise PluginError(f"a plugin gave a {kind.__module__}.{kind.__qualname__} where plain data belongs")


@without_collection()
def encode(message: Progress | Reply) -> bytes:
    """Raises `PluginError` where the message holds an object of a plugin's."""
    stream = io.BytesIO()
    _Pickler(stream).dump(message)
    return stream.getvalue()
