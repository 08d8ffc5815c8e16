"""A case without a file, as the command line, a script or the console gives it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class GivenCase:
    """Nothing in it has been validated against an op."""

    shapes: Mapping[str, tuple[int | str, ...]] = field(default_factory=dict)
    """By port. Text is an expression of the names in `sweeps`."""
    dtype: str | None = None
    """For each port that allows it and has none of its own."""
    dtypes: Mapping[str, str] = field(default_factory=dict)
    attrs: Mapping[str, Any] = field(default_factory=dict)
    """Text is read as the attribute's type."""
    inputs: Mapping[str, Path | NDArray[Any]] = field(default_factory=dict)
    """By port: a `.npy` file, or an array."""
    sweeps: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    """There is one case for each combination of these values."""
