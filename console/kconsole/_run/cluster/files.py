"""Which of the user's files a machine needs."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from kconsole._base.errors import InputError
from kconsole._model.case import Case
from kconsole._model.manifest import Manifest, PluginInfo

MAX_SOURCE_BYTES = 16 << 20
"""They go with each case."""
MAX_DATA_BYTES = 2 << 30
MAX_ENTRIES = 20_000
"""Of the files and folders that are looked at for one plugin."""
_SOURCES = (".py", ".wgsl", ".jinja")
_NOT_ENTERED = (".", "__pycache__", "node_modules")
_REMEDY = "Give the plugin a folder of its own, or install it on each machine."


def sources_of(manifest: Manifest) -> dict[Path, bytes]:
    """The kernel files with their shaders, and the plugins that were given by path. Raises `InputError`."""
    kernels = (kernel for op in manifest.ops.values() for kernel in op.kernels.values())
    files = [file for kernel in kernels for file in (kernel.path, *kernel.shaders)]
    files += (file for plugin in manifest.plugins if plugin.search for file in _files_of(plugin))
    return _read(filter(Path.is_file, files), MAX_SOURCE_BYTES, "the plugins and kernel files", _REMEDY)


def data_of(case: Case) -> dict[Path, bytes]:
    """Its `.npy` files. Raises `InputError`."""
    ports = (*case.inputs.values(), *case.outputs.values())
    sources = (source for port in ports for source in (port.source, port.observed) if source)
    files = (source.parameters["file"] for source in sources if source.kind == "npy")
    return _read(files, MAX_DATA_BYTES, "this case's files")


def _files_of(plugin: PluginInfo) -> Iterator[Path]:
    """All of its package but the cases, and the code and shaders under the folder that holds it."""
    declared, home, entries = Path(plugin.declared), plugin.home, 0
    top = declared.parent if declared.name == "pyproject.toml" else plugin.search[0]
    yield declared
    for parent, folders, names in os.walk(top, followlinks=True):
        if (entries := entries + len(folders) + len(names)) > MAX_ENTRIES:
            limit = f"more than {MAX_ENTRIES:,} files, which is the limit for a plugin on a cluster"
            raise InputError(f"--plugin {declared}: {top} holds {limit}.", _REMEDY)
        folders[:] = [name for name in folders if _is_entered(Path(parent, name))]
        for file in (Path(parent, name) for name in names if not name.startswith(".")):
            is_data = home and file.is_relative_to(home) and not any(map(file.is_relative_to, plugin.cases))
            if is_data or file.suffix.lower() in _SOURCES:
                yield file


def _is_entered(folder: Path) -> bool:
    environment = os.path.exists(folder / "pyvenv.cfg")  # noqa: PTH110 - never raises
    return not (folder.name.startswith(_NOT_ENTERED) or environment)


def _read(files: Iterable[Path], limit: int, what: str, remedy: str = "") -> dict[Path, bytes]:
    try:
        sizes = {file: file.stat().st_size for file in files}
        if sum(sizes.values()) > limit:
            raise InputError(
                f"{what} are larger than the limit of {limit >> 20:,} MiB for a cluster.", remedy
            )
        return {file: file.read_bytes() for file in sizes}
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}.") from None
