"""Writes out the aliases in value constructors, for Direct3D 12.

naga writes an HLSL helper for each alias through which a type is constructed, all under one name, and FXC
refuses the redefinition. So `x_value(...)` beside `y_value(...)` or `array(...)` would not compile.
"""

from __future__ import annotations

import re

from kconsole._wgsl.source import blanked

_ALIAS = re.compile(r"\balias\s+(\w+)\s*=([^;]*);")
_CALLEE = re.compile(r"(?<![\w@])\w+(?=\s*\()")
_NAME = re.compile(r"\w+")


def without_aliased_constructors(wgsl: str) -> str:
    """The same shader, line for line, in which `Real(...)` has become `vec4<f32>(...)`."""
    code = blanked(wgsl)
    aliases = {name: " ".join(target.split()) for name, target in _ALIAS.findall(code)}

    def written_out(name: str, through: frozenset[str]) -> str:
        if name not in aliases or name in through:  # A cycle is the compiler's to report.
            return name
        return _NAME.sub(lambda word: written_out(word[0], through | {name}), aliases[name])

    parts, done = [], 0
    for callee in _CALLEE.finditer(code):
        if callee[0] in aliases:
            parts += [wgsl[done : callee.start()], written_out(callee[0], frozenset())]
            done = callee.end()
    return "".join(parts) + wgsl[done:]
