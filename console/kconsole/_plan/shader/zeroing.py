"""Zeroes an entry point's workgroup memory. WGSL promises that, and wgpu switches it off."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kconsole._api.tensor import ceil_div
from kconsole._model.plan import Insertion
from kconsole._plan.shader.templates import render
from kconsole._wgsl import EntryPoint, Module, Type, tree
from kconsole._wgsl.source import blanked
from kconsole._wgsl.types import Array, Atomic, Matrix, Struct, Vector

_TEMPLATE = Path(__file__).with_name("zeroing.wgsl.jinja")
_INDEX = "local_invocation_index"


class _Loop(NamedTuple):
    """The invocations share out the runs of a statement, which numbers them `kc_i`."""

    runs: int
    statement: str


def _loops(type_: Type, path: str, counts: tuple[int, ...] = ()) -> Iterator[_Loop]:
    """One for each scalar, vector or atomic in a type. `path` has a `{}` for each array on the way to it."""
    if isinstance(type_, Struct):
        for member in type_.members:
            yield from _loops(member.type, f"{path}.{member.name}", counts)
    elif isinstance(type_, Array | Matrix):
        yield from _loops(type_.element, f"{path}[{{}}]", (*counts, type_.count or 1))
    else:
        indices = (f"kc_i / {math.prod(counts[n + 1 :])}u % {count}u" for n, count in enumerate(counts))
        place = path.format(*indices) if len(counts) > 1 else path.format("kc_i")
        scalar = type_.element if isinstance(type_, Vector | Atomic) else type_
        zero = f"{type_}({scalar}(0))" if isinstance(type_, Vector) else f"{scalar}(0)"
        statement = f"atomicStore(&{place}, {zero})" if isinstance(type_, Atomic) else f"{place} = {zero}"
        yield _Loop(math.prod(counts), statement)


def _is_index(attributes: Sequence[tree.Attribute]) -> bool:
    builtin = tree.attribute(tuple(attributes), "builtin")
    return builtin is not None and any(getattr(word, "name", "") == _INDEX for word in builtin.arguments)


def _own_index(module: Module, name: str) -> str | None:
    """Where the entry point has its invocation's index already. It may not ask for that twice."""
    function = module.head(name)
    assert isinstance(function, tree.Function)
    for parameter in function.parameters:
        if _is_index(parameter.attributes):
            return parameter.name
        declared, seen = parameter.type.name, set()
        while declared in module.names and declared not in seen:
            seen.add(declared)
            match module.head(declared):
                case tree.Alias(type=target):
                    declared = target.name
                case tree.Struct(members=members):
                    for member in (member for member in members if _is_index(member.attributes)):
                        return f"{parameter.name}.{member.name}"
    return None


@functools.lru_cache(maxsize=1024)
def zeroing(wgsl: str, module: Module, name: str, entry: EntryPoint) -> tuple[tuple[Insertion, ...], int]:
    """What to insert, and the loop iterations that it adds to an invocation. No line changes its number."""
    loops = [loop for variable, type_ in entry.workgroup_variables for loop in _loops(type_, variable)]
    if not loops:
        return (), 0
    code, invocations = blanked(wgsl), math.prod(entry.workgroup_size)
    header = re.search(rf"\bfn\s+{re.escape(name)}\s*\(", code)
    assert header
    index = _own_index(module, name)
    lines, _ = render(_TEMPLATE, {"loops": loops, "invocations": invocations})
    insertions = (
        Insertion(header.end(), "" if index else f"@builtin({_INDEX}) kc_index: u32, "),
        Insertion(code.index("{", header.end()) + 1, f" kc_zero_workgroup({index or 'kc_index'});"),
        Insertion(len(wgsl), "".join(f"\n{line}" for line in lines)),
    )
    return insertions, sum(ceil_div(loop.runs, invocations) for loop in loops if loop.runs > invocations)
