"""Loads every plugin, each behind a guard, and gathers what they register."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pluggy

from kconsole._api.op import Family, Op
from kconsole._base.errors import InputError, Notice, PluginError
from kconsole._base.text import suggest
from kconsole._load.plugins.blame import describe, last_line, locate
from kconsole._load.plugins.contract import ContractError, check_family, check_variants
from kconsole._load.plugins.modules import current_modules, import_plugin
from kconsole._load.plugins.sources import Source, find_sources
from kconsole._load.plugins.variants import variant_name

_hookspec = pluggy.HookspecMarker("kconsole")


class _Hooks:
    @_hookspec
    def kconsole_family(self) -> Family:
        """Return the plugin's ops, variants and cases."""
        raise NotImplementedError


@dataclass(frozen=True)
class Plugin:
    """A plugin that was found. One that did not load has an empty family."""

    source: Source
    family: Family = dataclasses.field(default_factory=Family)
    hook: Callable[..., object] | None = None
    fault: Notice | None = None

    @property
    def op_names(self) -> frozenset[str]:
        """The ops that it declares, or adds variants to."""
        return frozenset((*(op.name for op in self.family.ops), *self.family.variants))


@dataclass(frozen=True)
class Registry:
    ops: Mapping[str, Op]
    """By full name, with the variants of other plugins merged in."""
    case_roots: tuple[Path, ...]
    notices: tuple[Notice, ...]
    paths: tuple[Path, ...]
    """The plugins that were loaded by path."""
    plugins: tuple[Plugin, ...] = ()

    def op(self, name: str) -> Op:
        """By its full name, or by the last part of it."""
        for full in (name, f"ai.onnx.{name}"):
            if full in self.ops:
                return self.ops[full]
        found = [op for full, op in self.ops.items() if full.endswith(f".{name}")]
        if len(found) > 1:
            raise InputError(f"op {name!r} could be any of {', '.join(op.name for op in found)}.")
        if not found:
            raise InputError(
                f"unknown op {name[:200]!r}.{_nearest(name, self.ops)}", "`kconsole ops` lists them."
            )
        return found[0]


def load_registry(paths: Sequence[Path] = ()) -> Registry:
    """The installed plugins, then those at `paths`, as they are on disk now.

    A plugin at fault becomes a notice and registers nothing. Raises `InputError` where a path is no plugin.
    """
    importlib.invalidate_caches()
    manager = pluggy.PluginManager("kconsole")
    manager.add_hookspecs(_Hooks)
    sources = find_sources(paths)
    plugins, notices = {}, []

    def reject(source: Source, error: PluginError) -> None:
        notices.append(Notice("plugin", f"plugin {source.name} did not load: {error}"))
        plugins[source.name, source.declared] = Plugin(source, fault=notices[-1])

    # What a plugin prints must not end up in the JSON on standard output.
    with current_modules(sources), contextlib.redirect_stdout(sys.stderr):
        for source in sources:
            try:
                plugins[source.name, source.declared] = _load(source, manager)
            except PluginError as error:
                reject(source, error)
    ops: dict[str, Op] = {}
    for stage in (_add_ops, _add_variants):
        for plugin in list(plugins.values()):
            try:
                ops |= stage(plugin, ops, list(plugins.values()))
            except ContractError as error:
                reject(plugin.source, _explain(error, plugin.hook))
                if stage is _add_variants:
                    ops = {n: op for n, op in ops.items() if all(n != o.name for o in plugin.family.ops)}
    roots = []
    for plugin in plugins.values():
        for root in map(Path, plugin.family.cases):
            if root.exists():
                roots.append(root)
            else:
                fault = f"{locate(plugin.hook)}: Family.cases lists {root}, which does not exist"
                notices.append(Notice("plugin", f"plugin {plugin.source.name} has lost its cases: {fault}"))
    return Registry(
        ops, tuple(roots), tuple(notices), tuple(p.absolute() for p in paths), (*plugins.values(),)
    )


def _load(source: Source, manager: pluggy.PluginManager) -> Plugin:
    """Raises `PluginError`."""
    hook = None
    try:
        holder = import_plugin(source)
        if manager.has_plugin(source.name):
            manager.register(holder, f"{source.name} at {source.declared}")
        else:
            manager.register(holder, source.name)
        hook = next(
            (h.function for h in manager.hook.kconsole_family.get_hookimpls() if h.plugin is holder), None
        )
        if hook is None:
            bare = getattr(holder, "kconsole_family", None)
            where = _line_of(bare) or f"{getattr(holder, '__file__', source.declared)}:1"
            raise PluginError(f"{where}: it needs a function kconsole_family() under @kconsole.hookimpl")
        return Plugin(source, check_family(hook()), hook)
    except PluginError:
        raise
    except ContractError as error:
        raise _explain(error, hook) from None
    except pluggy.PluginValidationError as error:
        where = _line_of(getattr(error.plugin, "kconsole_family", None)) or source.declared
        raise PluginError(f"{where}: kconsole_family() must be a plain function of no arguments") from None
    except (Exception, SystemExit) as error:
        raise PluginError(f"{last_line(error, source.home) or source.declared}: {describe(error)}") from None


def _add_ops(plugin: Plugin, ops: Mapping[str, Op], plugins: Sequence[Plugin]) -> dict[str, Op]:
    for op in plugin.family.ops:
        if op.name in ops:
            owner = next(p for p in plugins if any(other is ops[op.name] for other in p.family.ops))
            raise ContractError(
                f"the op {op.name} already belongs to {owner.source.name}. "
                "Rename it, or add your kernels to that op with Family(variants=...)"
            )
    return {op.name: op for op in plugin.family.ops}


def _add_variants(plugin: Plugin, ops: Mapping[str, Op], plugins: Sequence[Plugin]) -> dict[str, Op]:
    for name, rivals in plugin.family.variants.items():
        if name not in ops:
            raise ContractError(f"Family.variants names the unknown op {name!r}.{_nearest(name, ops)}")
        check_variants(rivals, name, map(variant_name, ops[name].variants))
    for name, tunables in plugin.family.tunables.items():
        for own in (t for t in tunables if t not in ops[name].tunables):
            if any(other.name == own.name for other in ops[name].tunables):
                raise ContractError(f"Family.tunables: {name} already has another tunable named {own.name!r}")
    return {
        name: dataclasses.replace(
            ops[name],
            variants=(*ops[name].variants, *rivals),
            tunables=(
                *ops[name].tunables,
                *(t for t in plugin.family.tunables.get(name, ()) if t not in ops[name].tunables),
            ),
        )
        for name, rivals in plugin.family.variants.items()
    }


def _explain(error: ContractError, hook: object) -> PluginError:
    return PluginError(f"{_line_of(error.culprit) or _line_of(hook) or locate(hook)}: {error}")


def _line_of(function: object) -> str | None:
    code = getattr(inspect.unwrap(function) if callable(function) else None, "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else None


def _nearest(name: str, ops: Mapping[str, Op]) -> str:
    """Goes by the last part of the name: a shared domain would make any two ops look alike."""
    by_last = {full.rpartition(".")[2]: full for full in reversed(list(ops))}
    near = suggest(name.rpartition(".")[2], by_last)
    return next(
        (near.replace(repr(last), repr(full)) for last, full in by_last.items() if repr(last) in near), ""
    )
