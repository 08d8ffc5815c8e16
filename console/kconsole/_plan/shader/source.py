"""Puts a pass's whole shader together: `enable` lines, declarations, and the author's template."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from kconsole._api.passes import Binding, Pass
from kconsole._api.problem import Device
from kconsole._model.adapter import Dialect
from kconsole._model.plan import Origin
from kconsole._plan.shader.templates import render

_DECLARATIONS = Path(__file__).with_name("declarations.wgsl.jinja")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_DIRECTIVE = re.compile(r"\s*(enable\s|requires\s|diagnostic\s*\()[^;]*;\s*(//.*)?")
_OUR_ENABLE = re.compile(r"\s*enable(\s*(f16|subgroups)\s*,?)+;.*")
_USES = {
    "shader-f16": re.compile(r"\b(?:f16|vec[234]h|mat[234]x[234]h|[0-9][0-9.]*h)\b"),
    "subgroups": re.compile(r"\b(?:subgroup|quad)[A-Z]\w*\s*\(|@builtin\s*\(\s*(?:num_)?subgroup"),
}
_SCALARS = {"float32": "f32", "float16": "f32", "int32": "i32", "int16": "i32", "int8": "i32"}


@dataclass(frozen=True)
class Source:
    wgsl: str
    origins: tuple[Origin | None, ...]
    code: str
    """Without its comments."""
    features: frozenset[str]
    """Those that it uses."""


@dataclass(frozen=True)
class _BindingView:
    """A binding as templates see it."""

    dtype: str
    width: int
    scalar: str
    access: str


def without_comments(wgsl: str) -> str:
    return _COMMENT.sub("", wgsl)


def _view(binding: Binding) -> _BindingView:
    dtype = binding.tensor.dtype
    return _BindingView(dtype, binding.width, _SCALARS.get(dtype, "u32"), binding.access)


@functools.lru_cache(maxsize=1024)
def _declarations(
    bindings: tuple[tuple[str, _BindingView], ...],
    uniforms: tuple[tuple[str, str], ...],
    workgroup_size: int,
    has_f16: bool,
    dialect: Dialect,
) -> list[str]:
    context = {"bindings": bindings, "uniforms": uniforms, "workgroup_size": workgroup_size}
    return [*render(_DECLARATIONS, {**context, "has_f16": has_f16, "dialect": dialect})[0], ""]


def build_source(
    step: Pass, uniforms: tuple[tuple[str, str], ...], device: Device, dialect: Dialect
) -> Source:
    """`uniforms` holds the name and WGSL type of each field of `params`."""
    bindings = {name: _view(binding) for name, binding in step.bindings.items()}
    context = {"bindings": bindings, "workgroup_size": step.workgroup_size, "features": device.features}
    body = list(zip(*render(Path(step.template), {**context, **step.constants}), strict=True))
    head = _declarations(
        tuple(bindings.items()), uniforms, step.workgroup_size, "shader-f16" in device.features, dialect
    )
    # WGSL wants directives first. The two that differ between compilers are the engine's to write.
    directives = [row for row in body if _DIRECTIVE.fullmatch(row[0]) and not _OUR_ENABLE.fullmatch(row[0])]
    rows = [
        *directives,
        *((line, None) for line in head),
        *(r for r in body if not _DIRECTIVE.fullmatch(r[0])),
    ]
    code = without_comments("\n".join(line for line, _ in rows))
    features = frozenset(name for name, use in _USES.items() if use.search(code))
    if "subgroups" in features and dialect == "tint":
        rows.insert(0, ("enable subgroups;", None))
    if "shader-f16" in features:
        rows.insert(0, ("enable f16;", None))
    return Source("".join(f"{line}\n" for line, _ in rows), tuple(o for _, o in rows), code, features)
