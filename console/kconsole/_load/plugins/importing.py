"""Imports one plugin and asks it for its family."""

from __future__ import annotations

import dataclasses
import inspect
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pluggy

from kconsole._api.op import Family
from kconsole._base.errors import Notice, PluginError
from kconsole._load.plugins.blame import describe, last_line, locate
from kconsole._load.plugins.contract import ContractError, check_family
from kconsole._load.plugins.guard import guarded
from kconsole._load.plugins.modules import import_plugin
from kconsole._load.plugins.sources import OPS_GROUP, PluginSource

_hookspec = pluggy.HookspecMarker("kconsole")


class _Hooks:
    @_hookspec
    def kconsole_family(self) -> Family:
        """Return the plugin's ops, variants and cases."""
        raise NotImplementedError


@dataclass(frozen=True)
class Plugin:
    """A plugin that was imported. One that did not load has an empty family."""

    source: PluginSource
    family: Family = dataclasses.field(default_factory=Family)
    hook: Callable[..., object] | None = None
    fault: Notice | None = None
    warning: Notice | None = None

    def rejected(self, error: ContractError) -> Plugin:
        where = _line_of(error.culprit) or _line_of(self.hook) or locate(self.hook)
        return _at_fault(self.source, f"{where}: {error}")


def load_plugin(source: PluginSource) -> Plugin:
    folder = Path().stat()  # Its name is lost if the plugin moves into a folder and removes that.
    try:
        with guarded(f"the import of {source.name} from {source.declared}", importing=True):
            plugin = _load(source)
            moved = not os.path.samestat(Path().stat(), folder)
    except PluginError as error:
        return _at_fault(source, str(error))
    if not moved:
        return plugin
    message = f"plugin {source.name} changed the working directory on import, and kconsole changed it back."
    warning = Notice("warning", message, "Let it find its files from `Path(__file__)`.")
    return dataclasses.replace(plugin, warning=warning)


def _at_fault(source: PluginSource, reason: str) -> Plugin:
    return Plugin(source, fault=Notice("plugin", f"plugin {source.name} did not load: {reason}"))


def _load(source: PluginSource) -> Plugin:
    manager = pluggy.PluginManager("kconsole")
    manager.add_hookspecs(_Hooks)
    plugin = Plugin(source)
    try:
        manager.register(holder := import_plugin(source), source.name)
        hooks = manager.hook.kconsole_family.get_hookimpls()
        if not hooks:
            bare = getattr(holder, "kconsole_family", None)
            where = _line_of(bare) or f"{getattr(holder, '__file__', source.declared)}:1"
            return _at_fault(
                source, f"{where}: it needs a function kconsole_family() under @kconsole.hookimpl"
            )
        plugin = Plugin(source, hook=hooks[0].function)
        family = check_family(next(iter(manager.hook.kconsole_family()), None))
        _check_listed(family, source)
        return dataclasses.replace(plugin, family=family)
    except ContractError as error:
        return plugin.rejected(error)
    except pluggy.PluginValidationError as error:
        where = _line_of(getattr(error.plugin, "kconsole_family", None)) or source.declared
        return _at_fault(source, f"{where}: kconsole_family() must be a plain function of no arguments")
    except BaseException as error:
        return _at_fault(source, f"{last_line(error, source.home) or source.declared}: {describe(error)}")


def _check_listed(family: Family, source: PluginSource) -> None:
    """A plugin that is imported on demand can hold only what its distribution lists."""
    if not source.ops:
        return
    if odd := sorted({op.name for op in family.ops}.symmetric_difference(source.ops)):
        raise ContractError(
            f"Family.ops and the entry points in {OPS_GROUP} disagree on {', '.join(odd)}. "
            "Bring the list up to date, and install the plugin again"
        )
    if family.variants:
        raise ContractError(f"Family.variants must be empty in a plugin that lists its ops in {OPS_GROUP}")


def _line_of(function: object) -> str | None:
    code = getattr(inspect.unwrap(function) if callable(function) else None, "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else None
