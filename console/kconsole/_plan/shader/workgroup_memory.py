"""Adds up a shader's workgroup memory, because some drivers do not enforce the limit."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable

from kconsole._api.tensor import ceil_div

_VARIABLE = re.compile(r"var\s*<\s*workgroup\s*>\s*\w+\s*:\s*([^;]+);")
_NAMED = re.compile(r"\b(?:const|alias|override)\s+(\w+)\s*(?::\s*\w+\s*)?=\s*([^;]+);")
_STRUCT = re.compile(r"\bstruct\s+(\w+)\s*\{([^}]*)\}")
_MEMBER = re.compile(r"\w+\s*:\s*(.+?)\s*(?=,\s*(?:\w+\s*:|$)|$)", re.DOTALL)
_VECTOR = re.compile(r"(?:vec|mat([234])x)([234])(?:([fiuh])|\s*<(.+)>)")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
}


def _round_up(size: int, alignment: int) -> int:
    return ceil_div(size, alignment) * alignment


class _Module:
    def __init__(self, code: str) -> None:
        self.named = dict(_NAMED.findall(code))
        self.structs = dict(_STRUCT.findall(code))

    def number(self, text: str) -> int:
        return self._evaluate(
            ast.parse(re.sub(r"\b(\d+)[ui]\b", r"\1", " ".join(text.split())), mode="eval").body
        )

    def _evaluate(self, node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int(value)):
                return value
            case ast.Name(id=name):
                return self.number(self.named[name])
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](self._evaluate(left), self._evaluate(right))
            case ast.Call(ast.Name(id="min" | "max" | "u32" | "i32" as name), args):
                return (min if name == "min" else max)(self._evaluate(arg) for arg in args)
        raise ValueError(node)

    def layout(self, type_: str) -> tuple[int, int]:
        """Size and alignment, by WGSL's rules."""
        type_ = type_.strip()
        if type_ in self.named:
            return self.layout(self.named[type_])
        if type_ in self.structs:
            end, widest = 0, 1
            for member in _MEMBER.findall(self.structs[type_].strip()):
                size, alignment = self.layout(member)
                end, widest = _round_up(end, alignment) + size, max(widest, alignment)
            return _round_up(end, widest), widest
        if array := re.fullmatch(r"array\s*<\s*(\w+\s*(?:<.*>)?)\s*,(.+)>", type_, re.DOTALL):
            size, alignment = self.layout(array[1])
            return _round_up(size, alignment) * self.number(array[2]), alignment
        if vector := _VECTOR.fullmatch(type_):
            scalar = self.layout(vector[4])[0] if vector[4] else 2 if vector[3] == "h" else 4
            alignment = scalar * (2 if vector[2] == "2" else 4)
            return alignment * int(vector[1]) if vector[1] else scalar * int(vector[2]), alignment
        return (2, 2) if type_ == "f16" else (4, 4)


def workgroup_bytes(code: str) -> int:
    """What the `var<workgroup>` declarations of WGSL without comments take, as WebGPU counts it.

    A declaration whose length is more than integer arithmetic on constants is left to the driver.
    """
    total = 0
    if types := _VARIABLE.findall(code):
        module = _Module(code)
        for type_ in types:
            try:
                total += _round_up(module.layout(type_)[0], 16)
            except (KeyError, ValueError, SyntaxError, ZeroDivisionError, RecursionError):
                continue
    return total
