"""What the plugins declare, as plain data. It is all that a front end knows of them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kconsole._api.op import Port, Tunable
from kconsole._base.errors import InputError, Notice
from kconsole._base.text import suggest
from kconsole._model.collection import collection_op


@dataclass(frozen=True)
class KernelInfo:
    path: Path
    shaders: tuple[Path, ...]
    tunables: tuple[str, ...]
    """The names that the op has for those of the file."""


@dataclass(frozen=True, kw_only=True)
class OpInfo:
    """An op without its code, with what other plugins have added to it."""

    name: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attrs: tuple[str, ...]
    variants: Mapping[str, str]
    """The summary of each, in the selector's order."""
    tunables: tuple[Tunable, ...]
    own_variants: tuple[str, ...] = ()
    """Those that the user brought: with `--plugin`, or as kernel files."""
    kernels: Mapping[str, KernelInfo] = field(default_factory=dict)
    """Those of them that are kernel files."""


@dataclass(frozen=True, kw_only=True)
class PluginInfo:
    name: str
    module: str
    home: Path | None
    """The folder of its top-level package, or its one file."""
    search: tuple[Path, ...]
    """For a plugin given by path: the folders that its imports may come from."""
    declared: str
    """The file that names it."""
    op_names: frozenset[str]
    """The ops that it declares, or adds variants to."""
    cases: tuple[Path, ...]
    fault: Notice | None


@dataclass(frozen=True, kw_only=True)
class Manifest:
    names: tuple[str, ...]
    """Of every op, also of those whose family was not needed."""
    ops: Mapping[str, OpInfo]
    """Those that are loaded, by full name."""
    plugins: tuple[PluginInfo, ...]
    case_roots: tuple[Path, ...]
    notices: tuple[Notice, ...]
    replaceable: frozenset[str] = frozenset()
    """The built-in ops that give way to a plugin's op of the same name."""

    def full_name(self, name: str) -> str:
        return full_name(name, self.names, self.replaceable)


def full_name(name: str, names: Collection[str], replaceable: Collection[str] = ()) -> str:
    """The op that a full name, or the last part of one, means. Raises `InputError`."""
    if firm := [full for full in names if f".{full}".endswith(f".{name}") and full not in replaceable]:
        names = [name] if name in names else firm
    for full in (name, f"ai.onnx.{name}"):
        if full in names:
            return full
    found = [full for full in names if full.endswith(f".{name}")]
    if len(found) > 1:
        raise InputError(f"op {name!r} could be any of {', '.join(found)}.")
    if not found and (absent := _absent(name, names)):
        remedy = "`kconsole ops` lists those that have one, and `kconsole new` starts a plugin."
        raise InputError(
            f"{absent} is an op of the webgpu-kernels collection that no plugin provides.", remedy
        )
    if not found:
        raise InputError(f"unknown op {name[:200]!r}.{nearest_op(name, names)}", "`kconsole ops` lists them.")
    return found[0]


def _absent(name: str, names: Collection[str]) -> str | None:
    known = collection_op(name)
    return None if known in names else known


def nearest_op(name: str, names: Collection[str]) -> str:
    """Goes by the last part of the name: a shared domain would make any two ops look alike."""
    if _absent(name, names):
        return " No plugin provides this op of the webgpu-kernels collection."
    by_last = {full.rpartition(".")[2]: full for full in reversed(list(names))}
    near = suggest(name.rpartition(".")[2], by_last)
    return next(
        (near.replace(repr(last), repr(full)) for last, full in by_last.items() if repr(last) in near), ""
    )
