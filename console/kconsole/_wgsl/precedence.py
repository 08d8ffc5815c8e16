"""Groups a flat run of binary operators. WGSL orders only some of them, and wants the rest in parentheses."""

from __future__ import annotations

from collections.abc import Sequence

from kconsole._wgsl.tree import Binary, Expression

_LOOSEST_FIRST = (
    ("||",),
    ("&&",),
    ("|",),
    ("^",),
    ("&",),
    ("<", ">", "<=", ">=", "==", "!="),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "%"),
)
_LEVELS = {operator: level for level, operators in enumerate(_LOOSEST_FIRST) for operator in operators}


def group(operators: Sequence[str], operands: Sequence[Expression]) -> Expression:
    """Where WGSL wants parentheses, naga does without them and follows C. So does this."""
    if not operators:
        return operands[0]
    loosest = min(map(_LEVELS.__getitem__, operators))
    cuts = [n for n, operator in enumerate(operators) if _LEVELS[operator] == loosest]
    parts = [
        group(operators[after + 1 : until], operands[after + 1 : until + 1])
        for after, until in zip([-1, *cuts], [*cuts, len(operators)], strict=True)
    ]
    return Binary(operands[0].line, tuple(operators[n] for n in cuts), tuple(parts))
