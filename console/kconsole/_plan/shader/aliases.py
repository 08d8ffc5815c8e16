"""Writes out a shader's type aliases, for Direct3D 12.

naga writes an HLSL helper for each alias through which a type is constructed, all under one name, and FXC
refuses the redefinition. So `x_value(...)` beside `y_value(...)` or `array(...)` would not compile.
"""

from __future__ import annotations

import re

from kconsole._wgsl.source import blanked

_ALIAS = re.compile(r"\balias\s+(\w+)\s*=([^;]*);")
_LOCAL = re.compile(r"\b(?:let|const|var\b(?:\s*<[^>]*>)?)\s*\b(\w+)|\b(\w+)\s*:")
_NAME = re.compile(r"(?:\balias\s+|[.@]\s*)?\w+")
"""What an `alias`, a dot or an `@` comes before is no use of a type."""


def without_aliases(wgsl: str) -> str:
    """The same shader, line for line, in which `Real` has become `vec4<f32>`.

    An alias stays where a variable, a parameter or a member has its name too.
    """
    code = blanked(wgsl)
    hidden = {variable or typed for variable, typed in _LOCAL.findall(code)}
    aliases = {name: " ".join(target.split()) for name, target in _ALIAS.findall(code) if name not in hidden}

    def written_out(name: str, through: frozenset[str]) -> str:
        if name not in aliases or name in through:  # A cycle is the compiler's to report.
            return name
        return _NAME.sub(lambda word: written_out(word[0], through | {name}), aliases[name])

    parts, done = [], 0
    for use in _NAME.finditer(code):
        if use[0] in aliases:
            parts += [wgsl[done : use.start()], written_out(use[0], frozenset())]
            done = use.end()
    return "".join(parts) + wgsl[done:]
