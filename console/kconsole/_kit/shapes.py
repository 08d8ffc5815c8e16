"""Checks the shape of an input against what the op's other inputs and its attributes make it."""

from __future__ import annotations

from collections.abc import Mapping

from kconsole._api.tensor import Shape, Tensor
from kconsole._base.errors import Invalid


def require_shape(inputs: Mapping[str, Tensor], name: str, *shapes: Shape) -> None:
    """Refuse an input that is present with none of those shapes. The message names the first."""
    if name in inputs and inputs[name].shape not in shapes:
        raise Invalid(f"inputs.{name}.shape", f"must be {list(shapes[0])}, not {list(inputs[name].shape)}")
