"""What is asked of an ONNX model, and what is known of one beside its cases."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray

SUFFIX = ".onnx"


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelOptions:
    path: Path
    dims: Mapping[str, int] = field(default_factory=dict)
    """The symbolic extents, by name."""
    inputs: Mapping[str, Path | NDArray[Any]] = field(default_factory=dict)
    """A `.npy` file, or an array. The other inputs are drawn."""
    fuse: bool = False
    """Whether to take the graph after onnxruntime's fusions."""
    float16: bool = False
    """Whether the float32 calls become float16."""


@dataclass(frozen=True)
class Unserved:
    """Nodes of one op that have no case, for one reason."""

    op: str
    reason: str
    nodes: tuple[str, ...]


@dataclass(frozen=True)
class HalfLoss:
    """What a node loses when its inputs and outputs are rounded to float16."""

    node: str
    op: str
    error: float
    """The norm of the change over that of the output. For integers, the share that changes."""
    overflow: str = ""
    """Which value is no longer finite, in words."""


@dataclass(frozen=True, kw_only=True)
class ModelSummary:
    """It accounts for each of the model's nodes once."""

    name: str
    served: int
    """These have a case."""
    folded: int = 0
    """These are constants and shape arithmetic."""
    free: int = 0
    """These only give their input another shape."""
    unserved: tuple[Unserved, ...] = ()
    losses: tuple[HalfLoss, ...] = ()
    """Each node that overflows in float16, then those that lose most."""

    @property
    def compute_nodes(self) -> int:
        return self.served + sum(len(group.nodes) for group in self.unserved)
