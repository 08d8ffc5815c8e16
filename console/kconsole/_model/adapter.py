"""The description of an adapter."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kconsole._api.problem import Device

Dialect: TypeAlias = Literal["naga", "tint"]

SIMULATED = "NumPy"
"""The simulator's `backend`."""
DAWN = "Dawn"
"""The `backend` of Chromium, and the first word of that of Dawn's own adapters."""


@dataclass(frozen=True, kw_only=True)
class Adapter:
    name: str
    backend: str
    type: str
    """`DiscreteGPU`, `IntegratedGPU`, `CPU` or `Unknown`."""
    driver: str
    device: Device
    """The features and limits that were granted, after any profile."""
    dialect: Dialect = "naga"
    """Its shader compiler."""
    index: int = field(default=0, compare=False)
    """Its place among the adapters of its machine that have its label. Identical GPUs are equal."""
    gpus: int = field(default=1, compare=False)
    """How many identical ones the jobs take in turn."""

    def is_same_gpu(self, other: Adapter) -> bool:
        return self == other and self.index == other.index

    @property
    def software(self) -> bool:
        return self.type == "CPU"

    @property
    def simulated(self) -> bool:
        """Whether it is kconsole's own simulator, which checks and never times."""
        return self.backend == SIMULATED

    @property
    def label(self) -> str:
        return f"{self.name} via {self.backend}" + (" (software)" if self.software else "")

    @property
    def text(self) -> str:
        """What `--adapter` takes for it."""
        word = {SIMULATED: "simulator", DAWN: "chromium"}.get(self.backend)
        return word or self.label + f":{self.index}" * bool(self.index)

    @property
    def title(self) -> str:
        """Its label and its driver."""
        return f"{self.label}{f':{self.index}' * bool(self.index)}, {self.driver}".rstrip(", ")
