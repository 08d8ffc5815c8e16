"""Gathers what the plugins register. One that lists its ops is imported when the first of them is needed."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from kconsole._api.op import Op, Port, Tunable
from kconsole._base.errors import InputError, Notice, PluginError
from kconsole._base.text import masked
from kconsole._load.cases.attributes import declared_attributes
from kconsole._load.kernels.kernel_file import SUFFIX, read_document
from kconsole._load.kernels.variant import KernelVariant
from kconsole._load.plugins.blame import locate
from kconsole._load.plugins.contract import ContractError, check_variants
from kconsole._load.plugins.importing import Plugin, load_plugin
from kconsole._load.plugins.modules import current_modules
from kconsole._load.plugins.sources import PluginSource, find_sources
from kconsole._load.plugins.variants import variant_name, variant_summary
from kconsole._model.collection import RESERVED
from kconsole._model.manifest import KernelInfo, Manifest, OpInfo, PluginInfo, full_name, nearest_op
from kconsole._model.plan import EMPTY


class Registry:
    """A plugin at fault becomes a notice and registers nothing.

    Of two with one op, the first has it, unless that one is built in and the name is not reserved.
    """

    def __init__(self, sources: Sequence[PluginSource] = ()) -> None:
        self._sources = list(sources)
        self._plugins: dict[int, Plugin] = {}
        """Those that were imported, by their places in `_sources`."""
        self._owners: dict[str, int] = {}
        self._ops: dict[str, Op] = {}
        self.kernels: dict[KernelVariant, str] = {}
        """The full name of each one's op."""
        self._built_in = {name: p for p, s in enumerate(sources) if s.built_in for name in s.ops}
        for place, source in enumerate(sources):
            self._owners = dict.fromkeys(source.ops, place) | self._owners
        self._import(
            [p for p, s in enumerate(sources) if not s.ops or any(self._owners[name] != p for name in s.ops)]
        )

    @property
    def names(self) -> Collection[str]:
        """Of every op, whether or not its family has been imported."""
        return self._owners.keys()

    @property
    def replaceable(self) -> frozenset[str]:
        """The built-in ops that would give way to a plugin's."""
        return frozenset(self._built_in.keys() - RESERVED - self._replaced)

    @property
    def _replaced(self) -> set[str]:
        return {name for name, place in self._built_in.items() if self._owners.get(name, place) != place}

    @property
    def ops(self) -> Mapping[str, Op]:
        """All of them by full name, with other plugins' variants merged in. This imports every family."""
        self._import(range(len(self._sources)))
        return {op.name: self._ops[op.name] for plugin in self.plugins for op in plugin.family.ops}

    @property
    def plugins(self) -> list[Plugin]:
        """Those that have been imported."""
        return [self._plugins[place] for place in sorted(self._plugins)]

    @property
    def case_roots(self) -> tuple[Path, ...]:
        """Those of the plugins that have been imported, without the cases of an op that was replaced."""
        roots: list[Path] = []
        for plugin in self.plugins:
            gone = self._replaced.intersection(plugin.source.ops) if plugin.source.built_in else ()
            for root in (root for root in map(Path, plugin.family.cases) if root.exists()):
                roots += (
                    [each for each in sorted(root.iterdir()) if each.name not in gone] if gone else [root]
                )
        return tuple(roots)

    @property
    def notices(self) -> tuple[Notice, ...]:
        notices = [notice for p in self.plugins for notice in (p.fault, p.warning) if notice]
        for plugin in self.plugins:
            for root in (root for root in map(Path, plugin.family.cases) if not root.exists()):
                fault = f"{locate(plugin.hook)}: Family.cases lists {root}, which does not exist"
                notices.append(Notice("plugin", f"plugin {plugin.source.name} has lost its cases: {fault}"))
        for kernel, op in self.kernels.items():
            for name, tunable in (item for item in kernel.tunables.items() if item[0] != item[1].name):
                renamed = f"{op} has another tunable of that name, so --set knows this one as {tunable.name}"
                notices.append(Notice("info", f"{kernel.path}: tunables.{name}: {renamed}."))
        return tuple(notices)

    def full_name(self, name: str) -> str:
        return name if name in self.names else full_name(name, self.names, self.replaceable)

    def op(self, name: str) -> Op:
        """By its full name, or by the last part of it. Raises `InputError`."""
        self._import([self._owners[self.full_name(name)]])
        return self._ops[self.full_name(name)]

    def selected_op(self, name: str) -> Op:
        """As `op`, for `Problem.select`. Built-in variants rely on a built-in op, even a replaced one."""
        if name not in self._replaced:
            return self.op(name)
        self._import([place := self._built_in[name]])
        return next(op for op in self._plugins[place].family.ops if op.name == name)

    def named_op(self, name: str, source: str) -> Op:
        """As `op`, for a name that a user gave at `source`. A plugin that did not load may be the cause."""
        try:
            return self.op(name)
        except InputError as error:
            unknown = f"{source}: {error.notice.message}"
            if faults := "\n".join(str(plugin.fault) for plugin in self.plugins if plugin.fault):
                raise InputError(faults, unknown) from None
            raise InputError(unknown, error.notice.remedy) from None

    def own_variants(self, op: str) -> tuple[str, ...]:
        """Those of an op, by its full name, that come from plugins given by path, or from kernel files."""
        names: list[str] = []
        for plugin in (plugin for plugin in self.plugins if plugin.source.search and not plugin.fault):
            declared = {each.name: each.variants for each in plugin.family.ops}
            names += map(variant_name, (*declared.get(op, ()), *plugin.family.variants.get(op, ())))
        return (*names, *(kernel.name for kernel, its in self.kernels.items() if its == op))

    def add(self, plugin: Plugin) -> None:
        """Register a plugin that is already imported."""
        self._sources.append(plugin.source)
        self._register({len(self._sources) - 1: plugin})

    def add_kernel(self, path: Path) -> None:
        """Make a kernel file the last variant of its op. Raises `InputError` unless that op is known."""
        document = read_document(path)
        op = self.named_op(document.op, f"{path}: op")
        stem, taken = masked(path.name[: -len(SUFFIX)]), {"", "all", EMPTY, *map(variant_name, op.variants)}
        namesake = any(kernel.name == stem for kernel in self.kernels)
        names = (stem, masked(f"{path.parent.name}/{stem}") if namesake else f"{stem}.wgsl", str(path))
        kernel = KernelVariant(document, op, next(name for name in names if name not in taken))
        self.kernels[kernel] = op.name
        self._ops[op.name] = dataclasses.replace(
            op, variants=(*op.variants, kernel), tunables=(*op.tunables, *kernel.tunables.values())
        )

    def manifest(self) -> Manifest:
        return Manifest(
            names=tuple(self.names),
            ops={name: _describe_op(op, self.own_variants(name)) for name, op in self._ops.items()},
            plugins=tuple(map(_describe_plugin, self.plugins)),
            case_roots=self.case_roots,
            notices=self.notices,
            replaceable=self.replaceable,
        )

    def _import(self, places: Iterable[int]) -> None:
        if sources := {place: self._sources[place] for place in places if place not in self._plugins}:
            with current_modules(list(sources.values())):
                plugins = {place: load_plugin(source) for place, source in sources.items()}
            # Annotations need their module, which the import of another family drops once a file is saved.
            for op in (op for plugin in plugins.values() for op in plugin.family.ops):
                with contextlib.suppress(PluginError):  # Each of its cases reports that.
                    declared_attributes(op)
            self._register(plugins)

    def _register(self, plugins: Mapping[int, Plugin]) -> None:
        self._plugins |= plugins
        for stage in (self._add_ops, self._add_variants):
            for place in plugins:
                try:
                    stage(place)
                except ContractError as error:
                    self._plugins[place] = self._plugins[place].rejected(error)
                if self._plugins[place].fault:
                    self._forget(place)

    def _forget(self, place: int) -> None:
        """Each built-in op that it had replaced comes back."""
        lost = {name for name, owner in self._owners.items() if owner == place}
        homes = {name: self._built_in[name] for name in lost & self._replaced}
        self._owners = {name: owner for name, owner in self._owners.items() if name not in lost} | homes
        self._ops = {name: op for name, op in self._ops.items() if name not in lost}
        self._ops |= {op.name: op for plugin in self.plugins for op in plugin.family.ops if op.name in homes}

    def _add_ops(self, place: int) -> None:
        plugin = self._plugins[place]
        for op in plugin.family.ops:
            if plugin.source.built_in and op.name in self._replaced:
                continue
            if not plugin.source.built_in and op.name in self.replaceable:
                self._owners[op.name] = place
            if (owner := self._owners.setdefault(op.name, place)) != place:
                raise ContractError(
                    f"the op {op.name} already belongs to {self._sources[owner].name}. "
                    "Rename it, or add your kernels to that op with Family(variants=...)"
                )
            self._ops[op.name] = op

    def _add_variants(self, place: int) -> None:
        family, merged = self._plugins[place].family, {}
        self._import([self._owners[name] for name in family.variants if name in self._owners])
        for name, rivals in family.variants.items():
            if name not in self._ops:
                raise ContractError(
                    f"Family.variants names the unknown op {name!r}.{nearest_op(name, self.names)}"
                )
            op = self._ops[name]
            check_variants(rivals, name, map(variant_name, op.variants))
            added = [tunable for tunable in family.tunables.get(name, ()) if tunable not in op.tunables]
            if taken := sorted({t.name for t in added} & {t.name for t in op.tunables}):
                raise ContractError(f"Family.tunables: {name} already has another tunable named {taken[0]!r}")
            merged[name] = dataclasses.replace(
                op, variants=(*op.variants, *rivals), tunables=(*op.tunables, *added)
            )
        self._ops |= merged


def load_registry(paths: Sequence[Path] = (), kernels: Sequence[Path] = ()) -> Registry:
    """The installed plugins, then those at `paths`, then the kernel files, as they are on disk now.

    Raises `InputError` where a path is no plugin, or a kernel file has no known op.
    """
    importlib.invalidate_caches()
    registry = Registry(find_sources(paths))
    for kernel in kernels:
        registry.add_kernel(kernel)
    return registry


def _plain_port(port: Port) -> Port:
    """Without the plugin's own types, and without the specials, which only a worker needs."""
    flags: dict[str, Any] = {name: bool(getattr(port, name)) for name in ("optional", "host", "packed")}
    return Port(port.name, tuple(port.dtypes), like=port.like, shares=port.shares, specials=(), **flags)


def _plain_tunable(tunable: Tunable) -> Tunable:
    legal, search = (
        values if type(values) is range else tuple(values) for values in (tunable.legal, tunable.search)
    )
    return Tunable(tunable.name, tunable.default, legal, search, str(tunable.doc))


def _describe_op(op: Op, own: tuple[str, ...]) -> OpInfo:
    return OpInfo(
        name=op.name,
        inputs=tuple(map(_plain_port, op.inputs)),
        outputs=tuple(map(_plain_port, op.outputs)),
        attrs=tuple(field.name for field in dataclasses.fields(op.attrs)),
        variants={variant_name(variant): variant_summary(variant) for variant in op.variants},
        tunables=tuple(map(_plain_tunable, op.tunables)),
        own_variants=own,
        kernels={
            kernel.name: KernelInfo(
                kernel.path, kernel.shaders, tuple(t.name for t in kernel.tunables.values())
            )
            for kernel in op.variants
            if isinstance(kernel, KernelVariant)
        },
    )


def _describe_plugin(plugin: Plugin) -> PluginInfo:
    source, family = plugin.source, plugin.family
    return PluginInfo(
        name=source.name,
        module=source.module,
        home=source.home,
        search=source.search,
        declared=source.declared,
        op_names=frozenset((*(op.name for op in family.ops), *family.variants)),
        cases=tuple(map(Path, family.cases)),
        fault=plugin.fault,
    )
