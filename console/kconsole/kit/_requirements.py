"""Checks the shapes of an op's inputs, and names the one at fault."""

from __future__ import annotations

from collections.abc import Mapping

from kconsole._api.tensor import Shape, Tensor
from kconsole._base.errors import Invalid


def require_shape(inputs: Mapping[str, Tensor], name: str, *allowed: Shape) -> None:
    """Raise `Invalid` unless the input is absent or has one of those shapes."""
    if name in inputs and inputs[name].shape not in allowed:
        wanted = " or ".join(str(list(shape)) for shape in dict.fromkeys(allowed))
        raise Invalid(f"inputs.{name}.shape", f"must be {wanted}, not {list(inputs[name].shape)}")


def shape_of_rank(inputs: Mapping[str, Tensor], name: str, least: int, most: int | None = None) -> Shape:
    """Return the input's shape. Raise `Invalid` unless its rank is from `least` to `most`, if any."""
    shape = inputs[name].shape
    if len(shape) < least or (most is not None and len(shape) > most):
        wanted = f"{least} or more" if most is None else least if least == most else f"{least} to {most}"
        raise Invalid(f"inputs.{name}.shape", f"must have rank {wanted}, not {len(shape)}")
    return shape
