"""Imports a plugin's modules, and imports them afresh once one of their files has changed."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from kconsole._load.plugins.sources import PluginSource

_MARK = "__kconsole_import__"


@dataclass(frozen=True)
class _Import:
    """Left on a plugin's module, so that what is known of it lasts exactly as long as it does."""

    distribution: str
    started_ns: int
    stamp: tuple[int, ...] | None


def stamp(file: Path) -> tuple[int, ...] | None:
    """Differs once a file has been saved. The first item is when that was."""
    try:
        status = file.stat()
    except OSError:
        return None
    return max(status.st_mtime_ns, status.st_ctime_ns), status.st_mtime_ns, status.st_size, status.st_ino


def distribution_of(module: str) -> str:
    package = module.partition(".")[0]
    mark = _mark(sys.modules.get(module)) or _mark(sys.modules.get(package))
    return mark.distribution if mark else package


@contextlib.contextmanager
def current_modules(sources: Sequence[PluginSource]) -> Iterator[None]:
    """Within this, `import_plugin` gives the code that is on disk now."""
    packages = {source.package: source for source in sources if source.package != "kconsole"}
    started = time.time_ns()
    stale = [m for source in packages.values() if _is_stale(source) for m in _modules(source).items()]
    for name, module in stale:
        sys.modules.pop(name, None)
        # Bytecode is checked by size and whole seconds, so a quick second edit would go unseen.
        if (cached := getattr(module, "__cached__", None)) and _has_changed(module, 0):
            with contextlib.suppress(OSError):
                Path(cached).unlink()
    try:
        yield
    finally:
        for source in packages.values():
            for module in _modules(source).values():
                if not _mark(module):
                    now = stamp(_file(module))
                    settled = now if now and now[0] < started else None  # Else it was saved mid-import.
                    setattr(module, _MARK, _Import(source.distribution, started, settled))


def import_plugin(source: PluginSource) -> object:
    """The object that holds the plugin's hook. Raises whatever its import raises."""
    if not source.search:
        module = importlib.import_module(source.module)
    else:
        sys.path.extend(str(folder) for folder in source.search if str(folder) not in sys.path)
        kept, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            if source.package not in sys.modules:
                _execute(source)
            module = importlib.import_module(source.module)
        finally:
            sys.dont_write_bytecode = kept
    return functools.reduce(getattr, source.attribute.split(".") if source.attribute else (), module)


def _execute(source: PluginSource) -> None:
    """Import the top-level package from the plugin's own folder, whatever else is installed."""
    if source.spec is None:
        raise ModuleNotFoundError(f"no module {source.package!r} in {' or '.join(map(str, source.search))}")
    module = sys.modules[source.package] = importlib.util.module_from_spec(source.spec)
    try:
        assert source.spec.loader
        source.spec.loader.exec_module(module)
    except BaseException:
        sys.modules.pop(source.package, None)
        raise


def _modules(source: PluginSource) -> dict[str, ModuleType]:
    """Its package's Python modules and, for a plugin given by path, those imported from beside it."""
    found = {}
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if top == source.package:
            if isinstance(module, ModuleType) and _file(module).suffix in (".py", ""):
                found[name] = module
        elif source.search and top not in ("kconsole", "__main__") and isinstance(module, ModuleType):
            file = vars(module).get("__file__") or ""
            prefixes = tuple(f"{folder}{sep}{top}" for folder in source.search for sep in "/\\")
            if file.endswith(".py") and file.startswith(prefixes):
                found[name] = module
    return found


def _is_stale(source: PluginSource) -> bool:
    modules = _modules(source)
    top = modules.get(source.package)
    if top is None:
        return any(_mark(module) for module in modules.values())  # Left by an import that failed.
    if source.spec and source.spec.origin and _file(top).resolve() != Path(source.spec.origin).resolve():
        return True
    mark = _mark(top)
    return mark is not None and any(_has_changed(module, mark.started_ns) for module in modules.values())


def _has_changed(module: ModuleType, since_ns: int) -> bool:
    """A module that was imported later, by a reference for instance, has only the time to go by."""
    if not _file(module).name:
        return False
    mark, now = _mark(module), stamp(_file(module))
    return now is None or (now != mark.stamp if mark else now[0] >= since_ns)


def _mark(module: ModuleType | None) -> _Import | None:
    return getattr(module, "__dict__", {}).get(_MARK)


def _file(module: ModuleType) -> Path:
    return Path(vars(module).get("__file__") or "")
