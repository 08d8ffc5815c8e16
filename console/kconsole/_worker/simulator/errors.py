"""Why a dispatch could not be simulated to its end."""

from __future__ import annotations

from kconsole._model.plan import Step
from kconsole._wgsl import WgslError
from kconsole._worker.simulator.events import Site


class SimulationError(Exception):
    """Its text begins with the author's file and line."""

    def __init__(self, message: str, step: Step, site: Site) -> None:
        super().__init__(message, step, site)
        self.message = message
        self.step = step
        self.site = site

    def __str__(self) -> str:
        origin = self.site.origin(self.step)
        return f"{f'{origin.file}:{origin.line}' if origin else self.step.template}: {self.message}"


class UnsupportedError(SimulationError):
    """The shader uses what the simulator lacks, such as a texture. It is never a pass."""


class InvalidShaderError(UnsupportedError):
    """The shader is not valid WGSL. The simulator finds faults of names and types, but not every fault."""


class Lacking(WgslError):
    """What the simulator's compiler raises at valid WGSL that it cannot run."""


class StepLimitError(SimulationError):
    """A batch ran more statements than the limit allows. The site is the loop or call that it was in."""
