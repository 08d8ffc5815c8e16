"""Checks that the shapes of inputs broadcast, by NumPy's rules."""

from __future__ import annotations

from collections.abc import Mapping

from kconsole._api.tensor import Shape
from kconsole._base.errors import Invalid


def broadcast_shape(shapes: Mapping[str, Shape]) -> Shape:
    """Return the shape that these inputs broadcast to. Raise `Invalid` at the first that does not fit."""
    result: Shape = ()
    for name, shape in shapes.items():
        rank = max(len(result), len(shape))
        pairs = list(zip(*((1,) * (rank - len(s)) + s for s in (result, shape)), strict=True))
        if any(a != b and 1 not in (a, b) for a, b in pairs):
            raise Invalid(f"inputs.{name}.shape", f"{list(shape)} does not broadcast with {list(result)}")
        result = tuple(b if a == 1 else a for a, b in pairs)
    return result


def require_broadcast_to(name: str, shape: Shape, target: Shape) -> None:
    """Raise `Invalid` unless the input broadcasts to `target` and leaves that as it is."""
    if len(shape) > len(target) or any(
        a not in (1, b) for a, b in zip(shape[::-1], target[::-1], strict=False)
    ):
        raise Invalid(f"inputs.{name}.shape", f"{list(shape)} does not broadcast to {list(target)}")
