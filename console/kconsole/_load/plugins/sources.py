"""Where plugins come from: entry points, project folders and single files."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from kconsole._base.errors import InputError
from kconsole._base.files import read_toml

GROUP = "kconsole"
OPS_GROUP = "kconsole.ops"
"""Entry points from an op's name to its plugin's module, which is then imported only when it is needed."""
_RESERVED = frozenset({"kconsole", "numpy", *sys.stdlib_module_names})


@dataclass(frozen=True, kw_only=True)
class PluginSource:
    """Where a plugin is, before it is imported."""

    distribution: str
    entry: str
    module: str
    attribute: str | None = None
    spec: ModuleSpec | None
    """Of the top-level package or module. None where there is none of that name."""
    declared: str
    """The file that names the plugin."""
    search: tuple[Path, ...] = ()
    """For a plugin given by path: the folders that its imports may come from."""
    ops: tuple[str, ...] = ()
    """The ops that its distribution lists for it. With any, it is imported when one of them is needed."""

    @property
    def name(self) -> str:
        return f"{self.distribution}:{self.entry}"

    @property
    def built_in(self) -> bool:
        return self.distribution == "kconsole"

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def home(self) -> Path | None:
        """The folder of its top-level package, or its one file."""
        if self.spec is None:
            return None
        place = next(iter(self.spec.submodule_search_locations or ()), self.spec.origin)
        return Path(place) if place else None


def find_sources(paths: Sequence[Path]) -> list[PluginSource]:
    """The built-in plugins, the other installed ones, then those at `paths`, which replace their installs."""
    local = {(s.module, s.attribute): s for path in paths for s in _at(path)}.values()
    replaced = {canonical(source.distribution) for source in local if source.declared.endswith(".toml")}
    modules, files = {source.module for source in local}, {source.declared for source in local}
    installed = [
        source
        for source in _installed()
        if not (
            canonical(source.distribution) in replaced
            or source.module in modules
            or str(source.home) in files
        )
    ]
    return [*sorted(installed, key=lambda s: (not s.built_in, s.distribution)), *local]


def _installed() -> Iterator[PluginSource]:
    names: dict[Any, str] = {}  # Reading a distribution's name parses all of its metadata.
    entries = metadata.entry_points()
    listed: dict[str, list[str]] = {}
    for entry in entries.select(group=OPS_GROUP):
        listed.setdefault(entry.value, []).append(entry.name)
    for entry in entries.select(group=GROUP):
        if entry.dist not in names:
            names[entry.dist] = entry.dist.name if entry.dist else "?"
        module, attribute = _target(entry.value)
        yield PluginSource(
            distribution=names[entry.dist],
            entry=entry.name,
            module=module,
            attribute=attribute,
            spec=_installed_spec(module.partition(".")[0]),
            declared=f"its entry point {entry.name} = {entry.value}",
            ops=tuple(listed.get(entry.value, ())),
        )


def _installed_spec(package: str) -> ModuleSpec | None:
    """Asks the finders themselves, because `sys.modules` may hold a namesake that was given by path."""
    specs = (finder.find_spec(package, None) for finder in sys.meta_path if package.isidentifier())
    return next(filter(None, specs), None)


def _at(given: Path) -> list[PluginSource]:
    path = Path(os.path.realpath(given))
    if path.name in ("pyproject.toml", "__init__.py") and path.is_file():
        path = path.parent
    if (path / "pyproject.toml").is_file():
        return _project(path / "pyproject.toml")
    if (path / "__init__.py").is_file() or (path.suffix == ".py" and path.is_file()):
        return [_module(path)]
    fault = "is neither a .py file nor a folder with a pyproject.toml" if path.exists() else "does not exist"
    raise InputError(f"--plugin {given}: {fault}.", "`kconsole new FOLDER` writes a plugin project.")


def _module(path: Path) -> PluginSource:
    """A file or a package. Inside a package it keeps its dotted name, so relative imports work."""
    top = path
    while (top.parent / "__init__.py").is_file():
        top = top.parent
    if top.is_dir():
        module = ".".join(path.with_suffix("").relative_to(top.parent).parts)
        spec = _local_spec(top.name, [top.parent])
    else:  # A lone file may be called anything, `random.py` too.
        module = f"kconsole_plugin_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
        spec = importlib.util.spec_from_file_location(module, path)
    return PluginSource(
        distribution=top.name,
        entry=path.stem,
        module=module,
        spec=spec,
        declared=str(path),
        search=(top.parent,),
    )


def _project(file: Path) -> list[PluginSource]:
    document = read_toml(file)
    entries = _dig(document, "project", "entry-points", GROUP)
    if not (entries and isinstance(entries, dict) and all(isinstance(v, str) for v in entries.values())):
        remedy = f'Name its module under [project.entry-points.{GROUP}], as in my_op = "kconsole_my_op".'
        raise InputError(f"{file}: declares no kconsole plugin.", remedy)
    search = _import_roots(file.parent, document)
    return [
        PluginSource(
            distribution=str(_dig(document, "project", "name") or file.parent.name),
            entry=entry,
            module=module,
            attribute=attribute,
            spec=_local_spec(module.partition(".")[0], search),
            declared=str(file),
            search=search,
        )
        for entry, value in entries.items()
        for module, attribute in [_target(value)]
    ]


def _import_roots(folder: Path, document: dict[str, Any]) -> tuple[Path, ...]:
    """The flat and `src` layouts, and any other that hatchling or setuptools is told of."""

    def listed(*keys: str) -> list[str]:
        value = _dig(document, "tool", *keys)
        return [v for v in (value if isinstance(value, list) else [value]) if isinstance(v, str)]

    roots = [(folder / p).parent for p in listed("hatch", "build", "targets", "wheel", "packages")]
    roots += [folder / p for p in listed("setuptools", "package-dir", "")]
    roots += [folder / p for p in listed("setuptools", "packages", "find", "where")]
    return tuple(dict.fromkeys(root for root in roots or (folder / "src", folder) if root.is_dir()))


def _local_spec(package: str, search: Sequence[Path]) -> ModuleSpec | None:
    if package in _RESERVED:
        raise InputError(f"--plugin: a package named {package!r} would hide the real one. Rename it.")
    return PathFinder.find_spec(package, [str(folder) for folder in search])


def _target(value: str) -> tuple[str, str | None]:
    """The module and the attribute of `module:attribute [extras]`."""
    module, _, attribute = value.partition("[")[0].partition(":")
    return module.strip(), attribute.strip() or None


def _dig(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def canonical(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()
