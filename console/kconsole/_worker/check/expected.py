"""The values and the rule that an output is held against."""

from __future__ import annotations

from dataclasses import dataclass

from kconsole._api.tensor import Array, Tensor
from kconsole._worker.check.rule import Rule


@dataclass(frozen=True, eq=False)
class Expected:
    """What one output must hold."""

    tensor: Tensor
    want: Array
    """In the tensor's dtype and shape; possibly a broadcast view."""
    rule: Rule
    ambiguous: bool
    """Whether the usual poison would be a right answer for some element."""
    before: Array | None = None
    """The input that it overwrites, if it is written in place."""
