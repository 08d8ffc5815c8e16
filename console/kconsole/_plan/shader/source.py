"""Puts a pass's whole shader together: `enable` lines, declarations, and the author's template."""

from __future__ import annotations

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from kconsole._api.passes import Binding, Pass
from kconsole._api.problem import SUBGROUP_MATRIX
from kconsole._model.adapter import Adapter, Dialect
from kconsole._model.plan import Origin
from kconsole._plan.shader.aliases import without_aliases
from kconsole._plan.shader.templates import TemplateError, read_plain, render
from kconsole._wgsl import Directive, Module, WgslError, parse

SourceLine: TypeAlias = tuple[str, Origin | None]

_DECLARATIONS = Path(__file__).with_name("declarations.wgsl.jinja")
_EXTENSIONS = {
    "f16": "shader-f16",
    "subgroups": "subgroups",
    "chromium_experimental_subgroup_matrix": SUBGROUP_MATRIX,
}
"""The `enable` lines that stand for a feature of the device."""
_SCALARS = {"float32": "f32", "float16": "f32", "int32": "i32", "int16": "i32", "int8": "i32"}


@dataclass(frozen=True)
class Shader:
    wgsl: str
    origins: tuple[Origin | None, ...]
    features: frozenset[str]
    """Those that it needs of the device."""
    module: Module
    parsed: Sequence[SourceLine]
    """The lines that `module` counts in. They lack the `enable` lines that the engine adds."""

    def where(self, line: int | None, template: Path) -> str:
        """The author's file and line for a line of `module`."""
        return _where(self.parsed, line, template)


@dataclass(frozen=True)
class Params:
    """What the declarations of a template need to know, apart from its bindings."""

    fields: tuple[tuple[str, str, int | None], ...]
    """For each uniform its name, its scalar type, and its length if it is an array."""
    workgroup_size: int | tuple[int, int, int] | None
    dispatch: str
    """`count`, `grid` or `indirect`."""


@dataclass(frozen=True)
class _BindingView:
    """A binding as templates see it."""

    dtype: str
    width: int
    scalar: str
    access: str
    packed: bool


def _view(binding: Binding) -> _BindingView:
    tensor = binding.tensor
    scalar = "f16" if binding.native else _SCALARS.get(tensor.dtype, "u32")
    scalar = "vec2<u32>" if tensor.dtype == "int64" else scalar
    return _BindingView(tensor.dtype, binding.width, scalar, binding.access, tensor.itemsize == 1)


@functools.lru_cache(maxsize=1024)
def _declarations(
    bindings: tuple[tuple[str, _BindingView], ...], params: Params, has_f16: bool, dialect: Dialect
) -> list[SourceLine]:
    context = {"bindings": bindings, "params": params, "has_f16": has_f16, "dialect": dialect}
    return [(line, None) for line in (*render(_DECLARATIONS, context)[0], "")]


def _rendered(step: Pass, adapter: Adapter) -> list[SourceLine]:
    context = {
        "bindings": {name: _view(binding) for name, binding in step.bindings.items()},
        "workgroup_size": step.workgroup_size,
        "features": adapter.device.features,
    }
    return list(zip(*render(Path(step.template), {**context, **step.constants}), strict=True))


def template_shader(step: Pass, params: Params, adapter: Adapter) -> Shader:
    """The template under its declarations. The engine writes the `enable` lines that its code needs."""
    bindings = tuple((name, _view(binding)) for name, binding in step.bindings.items())
    head = _declarations(bindings, params, "shader-f16" in adapter.device.features, adapter.dialect)
    parsed = [*head, *_rendered(step, adapter)]
    module = _parse(parsed, step)
    wanted = list(_EXTENSIONS) if adapter.dialect == "tint" else ["f16"]
    enables: list[SourceLine] = [
        (f"enable {name};", None) for name in wanted if _EXTENSIONS[name] in module.features
    ]
    directives, rest = _without_directives(parsed, module.directives, drop=_EXTENSIONS)
    shader = _shader([*enables, *directives, *rest], module.features, module, parsed)
    if adapter.backend == "D3D12":
        return replace(shader, wgsl=without_aliases(shader.wgsl))
    return shader


def plain_shader(step: Pass, adapter: Adapter) -> Shader:
    """The shader as it is, but that wgpu, which refuses `enable subgroups`, does not get that line."""
    path = Path(step.template)
    lines = _rendered(step, adapter) if path.suffix == ".jinja" else list(zip(*read_plain(path), strict=True))
    module = _parse(lines, step)
    enabled = {name for d in module.directives if d.kind == "enable" for name in d.names}
    features = module.features | {_EXTENSIONS[name] for name in enabled & _EXTENSIONS.keys()}
    if adapter.dialect == "tint" or "subgroups" not in enabled:
        return _shader(lines, features, module, lines)
    directives, rest = _without_directives(lines, module.directives, drop=["subgroups"])
    return _shader([*directives, *rest], features, module, lines)


def _text(lines: Sequence[SourceLine]) -> str:
    return "".join(f"{line}\n" for line, _ in lines)


def _shader(
    lines: Sequence[SourceLine], features: frozenset[str], module: Module, parsed: Sequence[SourceLine]
) -> Shader:
    return Shader(_text(lines), tuple(origin for _, origin in lines), features, module, parsed)


def _where(lines: Sequence[SourceLine], line: int | None, template: Path) -> str:
    origin = lines[line - 1][1] if line and line <= len(lines) else None
    return f"{origin.file}:{origin.line}" if origin else str(template)


def _parse(lines: Sequence[SourceLine], step: Pass) -> Module:
    try:
        return parse(_text(lines))
    except WgslError as error:
        shown = lines[error.line - 1][0].strip() if error.line and error.line <= len(lines) else ""
        advice = ". A shader with its own declarations needs `plain=True`" * (
            not step.plain and "@binding" in shown
        )
        excerpt = f"\n    {shown[:200]}" if shown else ""
        where = _where(lines, error.line, step.template)
        raise TemplateError(f"{where}: {error.message}{advice}{excerpt}") from None


def _without_directives(
    lines: Sequence[SourceLine], directives: Sequence[Directive], drop: Collection[str]
) -> tuple[list[SourceLine], Sequence[SourceLine]]:
    """The directives, which WGSL wants first, without the extensions in `drop`; and the other lines."""
    if not directives:
        return [], lines
    text, moved, emptied = _text(lines), list[SourceLine](), set[int]()
    for directive in reversed(directives):
        written, number = text[directive.start : directive.stop], text.count("\n", 0, directive.start)
        text = text[: directive.start] + "\n" * written.count("\n") + text[directive.stop :]
        emptied.add(number)
        if directive.kind != "enable":
            moved[:0] = [(part, lines[number][1]) for part in written.split("\n")]
        elif names := [name for name in directive.names if name not in drop]:
            moved.insert(0, (f"enable {', '.join(names)};", lines[number][1]))
    rest = enumerate(zip(text.split("\n"), (origin for _, origin in lines), strict=False))
    return moved, [(line, origin) for number, (line, origin) in rest if line.strip() or number not in emptied]
