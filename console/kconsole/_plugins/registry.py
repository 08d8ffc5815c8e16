"""Loads every plugin, each behind a guard, and gathers what they register."""

from __future__ import annotations

import dataclasses
import runpy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pluggy

from kconsole._api.op import Family, Op
from kconsole._model.notices import InputError, Notice, suggest
from kconsole._plugins.blame import blame

_hookspec = pluggy.HookspecMarker("kconsole")


class _Hooks:
    @_hookspec
    def kconsole_family(self) -> Family:
        """Return the plugin's ops, variants and cases."""
        raise NotImplementedError


@dataclass(frozen=True)
class Registry:
    ops: Mapping[str, Op]
    """By full name, with the variants of other plugins merged in."""
    case_roots: tuple[Path, ...]
    notices: tuple[Notice, ...]
    paths: tuple[Path, ...]
    """The plugins that were loaded by path."""

    def op(self, name: str) -> Op:
        """By its full name, or by the last part of it."""
        for full in (name, f"ai.onnx.{name}"):
            if full in self.ops:
                return self.ops[full]
        found = [op for full, op in self.ops.items() if full.endswith(f".{name}")]
        if len(found) > 1:
            raise InputError(f"op {name!r} could be any of {', '.join(op.name for op in found)}.")
        if not found:
            known = self.ops if "." in name else [full.rpartition(".")[2] for full in self.ops]
            raise InputError(f"unknown op {name!r}.{suggest(name, known)}", "`kconsole ops` lists them.")
        return found[0]


def _sources(paths: Sequence[Path]) -> Iterator[tuple[str, Callable[[], object]]]:
    for entry in metadata.entry_points(group="kconsole"):
        yield f"{entry.dist.name if entry.dist else '?'}:{entry.name}", entry.load
    for path in paths:
        yield str(path), lambda path=path: SimpleNamespace(**runpy.run_path(str(path)))  # type: ignore[misc]


def load_registry(paths: Sequence[Path] = ()) -> Registry:
    """The installed plugins, then those at `paths`."""
    manager = pluggy.PluginManager("kconsole")
    manager.add_hookspecs(_Hooks)
    families: list[Family] = []
    notices = []
    for name, load in _sources(paths):
        try:
            plugin = load()
            manager.register(plugin, name)
            hooks = [h for h in manager.hook.kconsole_family.get_hookimpls() if h.plugin is plugin]
            families.extend(f for h in hooks if isinstance(f := h.function(), Family))
        except Exception as error:
            notices.append(Notice("plugin", f"plugin {name} did not load: {blame(error, load)}"))
    ops = {op.name: op for family in families for op in family.ops}
    for family in families:
        for name, rivals in family.variants.items():
            ops[name] = dataclasses.replace(ops[name], variants=(*ops[name].variants, *rivals))
    roots = tuple(root for family in families for root in family.cases)
    return Registry(ops, roots, tuple(notices), tuple(paths))
