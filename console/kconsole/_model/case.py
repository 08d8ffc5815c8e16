"""A case, read and validated against its op."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kconsole._api.tensor import Tensor
from kconsole._model.onnx_model import ModelSummary

PROBE = "probe"
"""The preset whose cases are generated."""


@dataclass(frozen=True)
class Work:
    """What one run moves and computes."""

    bytes: float
    flops: float | None = None


@dataclass(frozen=True)
class CaseTensor:
    """A port of a case."""

    tensor: Tensor
    source: Any = None
    """How its elements are made. None: the op draws them, or its reference decides."""
    tolerance: float | None = None
    rel_tolerance: float | None = None
    allow_nan: bool = False
    structure: Any = None
    """What is done to an input's elements once they are made."""
    observed: Any = None
    """The source of what onnxruntime gave for an output."""


@dataclass(frozen=True, eq=False)
class SweepPoint:
    """Where a case lies in its sweep."""

    sweep: str
    """It tells this sweep from every other one of a run."""
    name: str
    """The name of the sweep's cases, with each `$` variable still in it."""
    values: Mapping[str, Any]
    """By variable, in the order in which the sweep gives them."""
    template: Mapping[str, Any] | None = None
    """For a given case: the case with its variables, as a file would hold it but for the `sweep` key."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """Plain data, so that it can travel to the worker."""

    id: str
    op: str
    """The op's full name."""
    name: str
    preset: str
    file: Path | None
    """None for a given case, and for one of the probe."""
    attrs: Mapping[str, Any]
    """The op's attributes, as plain data."""
    inputs: Mapping[str, CaseTensor]
    outputs: Mapping[str, CaseTensor]
    raw: Mapping[str, Any]
    """The case as a file holds it, with each `$ref` resolved."""
    tunables: Mapping[str, Any] = field(default_factory=dict)
    """Only those that the op has, with legal values."""
    space: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    """The `tunableSpace` of the case, else of its file, as written."""
    features: tuple[str, ...] = ()
    limits: Mapping[str, int] = field(default_factory=dict)
    skip: str | None = None
    """Why it runs on no device: `skipGpu`, or a dtype without a kernel."""
    primary: bool = False
    provenance: Mapping[str, str] = field(default_factory=dict)
    work: Work = Work(0)
    """As the op states it. The case's metrics go before it."""
    signature: Tensor | None = None
    """The tensor that the op shows for it in tables."""
    problem: str = ""
    """The call in words, which is the key of its saved tuning."""
    data_dependent: frozenset[str] = frozenset()
    """The outputs with an extent that follows from the inputs' values."""
    sweep: SweepPoint | None = None
    data_files: tuple[Path, ...] = ()
    """The `.npy` files that hold its elements, or the model and the inputs that they were captured from."""
    nodes: tuple[str, ...] = ()
    """The names of the nodes of a model that it stands for."""
    model: ModelSummary | None = None

    @property
    def is_probe(self) -> bool:
        """Such a case runs under every legal variant, untimed, and is degenerate on purpose."""
        return self.preset == PROBE

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return tuple(port.tensor for port in (*self.inputs.values(), *self.outputs.values()))
