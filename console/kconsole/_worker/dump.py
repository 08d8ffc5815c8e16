"""Writes the tensors of a checked run as .npy files, in a folder for each result."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np

from kconsole._api.tensor import Array, Tensor, stored_dtype
from kconsole._base.errors import InputError
from kconsole._base.files import read_json, to_json, write_atomic
from kconsole._model.results import Result
from kconsole._worker.check import layout
from kconsole._worker.check.harness import Harness

Elements: TypeAlias = Callable[[int, int], Array]
"""Gives a tensor's flat elements from a start to a stop, as the device holds them."""

MANIFEST = "kconsole-dump.json"
"""It lists the files that a dump made. A later dump replaces those, and no other."""
FORMAT = 1
_LONGEST_NAME = 80
_FILE_NAME = re.compile(r"[\w.-]+\.npy", re.ASCII)
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)", re.IGNORECASE)


class Dump:
    """Making one removes the result's earlier dump. Where writing fails, it notes that and does no more."""

    def __init__(self, root: Path, result: Result) -> None:
        digest = hashlib.sha256(repr((result.id, result.variant)).encode()).hexdigest()[:8]
        words = (result.op.rpartition(".")[2], result.name, result.variant or "")
        self.folder = root / f"{'-'.join(map(_safe, words))[:_LONGEST_NAME]}-{digest}"
        self.files: list[str] = []
        self.error: InputError | None = None
        self._root, self._result = root, result
        self._attempt(self._clear)

    def write(self, harness: Harness, copy: int) -> None:
        """Replace the dump with one set of buffers, as they are now."""
        self._attempt(self._clear)
        self._attempt(partial(self._write, harness, copy))

    def _attempt(self, step: Callable[[], None]) -> None:
        try:
            with _writing(self._root):
                if not self.error:
                    step()
        except InputError as error:
            self.error = error

    def _clear(self) -> None:
        self._root.mkdir(parents=True, exist_ok=True)
        self.files = []
        _remove(self.folder)

    def _write(self, harness: Harness, copy: int) -> None:
        self.folder.mkdir(exist_ok=True)
        about = {"format": FORMAT, "id": self._result.id, "variant": self._result.variant}
        for tensor, suffix, elements in _tensors(harness, copy):
            with (self.folder / (name := self._file_name(tensor, suffix))).open("xb") as file:
                self.files.append(name)
                try:
                    manifest = about | {"inputs": harness.dataset.label, "files": self.files}
                    write_atomic(self.folder / MANIFEST, to_json(manifest))
                except InputError:
                    file.close()
                    (self.folder / name).unlink()  # Unlisted, it would be in the way of the next dump.
                    raise
                dtype = _faithful_dtype(tensor, elements)
                header = {"descr": dtype.str, "fortran_order": False, "shape": tensor.shape}
                np.lib.format.write_array_header_1_0(file, header)
                file.writelines(elements(*chunk).astype(dtype).tobytes() for chunk in layout.chunks(tensor))

    def _file_name(self, tensor: Tensor, suffix: str) -> str:
        """It differs from the others in more than case."""
        stem, taken = _safe(tensor.name), {name.casefold() for name in self.files}
        while f"{stem}{suffix}.npy".casefold() in taken or _WINDOWS_DEVICES.fullmatch(stem):
            stem += "_"
        return f"{stem}{suffix}.npy"


def copy_dumps(root: Path, files: Mapping[Path, bytes]) -> None:
    """Write the dumps that another machine made, in the place of earlier ones. Raises `InputError`."""
    with _writing(root):
        for folder in {file.parent.name for file in files}:
            (own := root / _safe(folder, limit=None)).mkdir(parents=True, exist_ok=True)
            _remove(own)
            for file in (file for file in files if file.parent.name == folder):
                with (own / file.name).open("xb") as stream:
                    stream.write(files[file])


def _remove(folder: Path) -> None:
    if (manifest := folder / MANIFEST).exists():
        listed = document.get("files") if isinstance(document := read_json(manifest), dict) else None
        if not isinstance(listed, list) or not all(_FILE_NAME.fullmatch(str(name)) for name in listed):
            raise InputError(f"{manifest} does not list the files of a dump.", "Move it.")
        for name in (*listed, MANIFEST):
            (folder / name).unlink(missing_ok=True)


@contextlib.contextmanager
def _writing(root: Path) -> Iterator[None]:
    try:
        yield
    except FileExistsError as error:
        raise InputError(
            f"--dump: {error.filename} is in the way, and no dump made it.", "Move it."
        ) from None
    except OSError as error:
        raise InputError(f"--dump: {root} cannot be written: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"--dump: {error}") from None


def _safe(text: str, limit: int | None = _LONGEST_NAME) -> str:
    return re.sub(r"[^\w-]+|^-", "_", text, flags=re.ASCII)[:limit]


def _tensors(harness: Harness, copy: int) -> Iterator[tuple[Tensor, str, Elements]]:
    """Each with the suffix of its file. The inputs are as they were before the run."""

    def on_device(tensor: Tensor) -> Elements:
        return partial(layout.read, harness.program, tensor, copy=copy)

    for tensor in (buffer.tensor for buffer in harness.buffers("input")):
        yield tensor, "", partial(layout.stored, harness.dataset.inputs[tensor.name], tensor)
    for expected in harness.dataset.outputs.values():
        yield expected.tensor, ".expected", partial(layout.stored, expected.want, expected.tensor)
        yield expected.tensor, ".output", on_device(expected.tensor)
    for tensor in (buffer.tensor for buffer in harness.buffers("scratch")):
        yield tensor, ".scratch", on_device(tensor)


def _faithful_dtype(tensor: Tensor, elements: Elements) -> np.dtype[np.generic]:
    """The tensor's own, unless the device holds it in wider words and some of those would not fit."""
    parts = (elements(*chunk) for chunk in layout.chunks(tensor))
    held = stored_dtype(tensor)
    fits = held == tensor.dtype or all(np.array_equal(part.astype(tensor.dtype), part) for part in parts)
    return np.dtype(tensor.dtype if fits else held)
