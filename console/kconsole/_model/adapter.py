"""The description of an adapter."""

from __future__ import annotations

from dataclasses import dataclass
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
