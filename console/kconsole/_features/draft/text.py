"""Writes the text of a draft."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import tomlkit

from kconsole._api.op import Op
from kconsole._api.tensor import SCALAR_DTYPES
from kconsole._features.draft import guesses
from kconsole._features.draft.bindings import holds_parameters, pair_bindings
from kconsole._features.draft.entries import Entry, guessed, unknown
from kconsole._features.draft.guesses import Layout
from kconsole._features.draft.usage import Usage, usage_of
from kconsole._load.kernels.kernel_file import FORMAT, OPEN
from kconsole._load.kernels.shaders import PlainShader, blamed, scalars
from kconsole._wgsl import Resource, tree
from kconsole._wgsl.source import blanked
from kconsole._wgsl.types import Scalar, Vector, runtime_array

_HEADER = f"""\
# How kconsole launches the shader. Replace each "{OPEN}". Check each guess, and then delete its comment.
# A string is an expression of shapes, ranks, dtypes, attrs and tunables, with numel(shape), dim(shape, axis),
# rows(shape, axis), ceilDiv(a, b), min, max and arithmetic."""
_SIZES = {1: (64, 32, 128, 256), 2: (8, 4, 16), 3: (4, 2, 8)}
"""The extents that are worth a try, by the number of a workgroup's axes."""


def _lines(keys: Sequence[str], entry: Entry) -> Iterator[str]:
    yield from textwrap.wrap(entry.comment, 110, subsequent_indent="# ", break_long_words=False)
    yield f"{tomlkit.key(keys).as_string()} = {tomlkit.item(entry.value).as_string()}"


def _width(resource: Resource) -> int:
    tail = runtime_array(resource.type)
    return tail[1].element.count if tail and isinstance(tail[1].element, Vector) else 1


def _tunables(shader: PlainShader, usages: Sequence[Usage]) -> dict[str, list[int]]:
    """The overrides that are extents of a workgroup. `tune` drops each value that gives a wrong result."""
    tunables = {}
    for usage in usages:
        for name in (name for name in usage.workgroup_size if isinstance(name, str)):
            sizes, override = _SIZES[len(usage.workgroup_size)], shader.module.overrides[name]
            required = {key: sizes[0] for key, other in shader.module.overrides.items() if other.required}
            with blamed(shader.path):
                default = shader.module.evaluator(required).integer(tree.Identifier(override.line, name))
            tunables[name] = list(dict.fromkeys((default, *sizes)))
    return tunables


def _when(layout: Layout, bound: Mapping[str, Resource], passes: Sequence[str]) -> Entry | None:
    dtypes = {
        port: SCALAR_DTYPES.get(next(scalars(resource.type), ""), "") for port, resource in bound.items()
    }
    floats = [f"dtypes.{port} == '{dtype}'" for port, dtype in dtypes.items() if dtype.startswith("float")]
    covered = guesses.conditions(layout)
    told = " ".join(line for line in (*covered, *passes) if not line.startswith("#"))
    defaults = guesses.defaults(layout.op, re.findall(r"attrs\.(\w+)", told))
    text = " and ".join([*floats[:1], *covered, *defaults])
    reasons = ["the cases that the grid below covers"] * bool(covered)
    reasons += ["the default of each attribute that the shader is not given"] * bool(defaults)
    return guessed(text, f"{', and '.join(reasons)}.") if reasons else Entry(text) if text else None


def _pass(
    shader: PlainShader, usage: Usage, layout: Layout, bindings: Mapping[str, Entry], tunables: Sequence[str]
) -> Iterator[str]:
    yield from _lines(["shader"], Entry(shader.path.name))
    several = len(shader.module.entry_points) > 1
    why = "each entry point is a pass, in the order of the shader."
    yield from _lines(["entry"], guessed(usage.entry, why) if several else Entry(usage.entry))
    yield from _lines(["workgroups"], guesses.grid(usage, layout))
    for resource in (resource for resource in usage.resources if not holds_parameters(resource)):
        yield from _lines(["bindings", resource.name], bindings[resource.name])
    for name in usage.overrides:
        type_ = Scalar((override := shader.module.overrides[name]).scalar)
        entry = Entry(f"tunables.{name}") if name in tunables else guesses.scalar(name, type_, layout)
        if entry or override.required:
            yield from _lines(["overrides", name], entry or guesses.wanted(type_, layout))
        else:
            yield f"# overrides.{name} keeps its default."
    for resource in filter(holds_parameters, usage.resources):
        fields = list(guesses.uniforms((resource.name,), resource.type, layout, blanked(shader.text)))
        for keys, entry in fields or [((resource.name,), Entry(tomlkit.inline_table()))]:
            yield from _lines(["uniforms", *keys], entry)


def draft_text(shader: PlainShader, op: Op) -> str:
    """Raises `BadShader`."""
    usages = [usage_of(shader, entry) for entry in shader.module.entry_points]
    bindings, scratch = pair_bindings(usages, op)
    bound = {entry.value: shader.module.resources[name] for name, entry in bindings.items()}
    ports = {port.name: bound[port.name] for port in (*op.inputs, *op.outputs) if port.name in bound}
    layout = Layout(
        kind=guesses.layout_kind(usages),
        op=op,
        inputs=[port.name for port in op.inputs if port.name in bound],
        width=max(map(_width, ports.values()), default=1),
    )
    tunables, passes = _tunables(shader, usages), list[str]()
    for usage in usages:
        passes += ["", "[[passes]]", *_pass(shader, usage, layout, bindings, list(tunables))]
    lines = [_HEADER, f"format = {FORMAT}", *_lines(["op"], Entry(op.name))]
    if when := _when(layout, ports, passes):
        lines += _lines(["when"], when)
    if tunables:
        lines += ["", "[tunables]  # The first value is the default, and `kconsole tune` tries the others."]
        lines += (line for name, values in tunables.items() for line in _lines([name], Entry(values)))
    lines += ["", "[scratch]"] * bool(scratch)
    for name, resource in scratch.items():
        lines += _lines([name, "dtype"], Entry(SCALAR_DTYPES.get(next(scalars(resource.type), ""), "uint32")))
        example = f'["rows({layout.source}, -1)", 2]'
        lines += _lines(
            [name, "shape"], unknown(f"its extents, in elements of that dtype, such as {example}.")
        )
    return "\n".join([*lines, *passes]) + "\n"
