"""Notes which of the author's lines ran."""

from __future__ import annotations

from kconsole._model.plan import Origin
from kconsole._wgsl import tree
from kconsole._worker.simulator.events import Dispatch, Mask, Site
from kconsole._worker.simulator.observer import Observer


class Coverage(Observer):
    def __init__(self) -> None:
        self.lines: dict[Origin, bool] = {}
        """For each line that holds a statement, whether one on it has run."""

    def begin_dispatch(self, dispatch: Dispatch) -> None:
        self._origins = dispatch.step.origins
        for node in dispatch.statements:
            if origin := self._origins[node.line - 1]:
                self.lines.setdefault(origin, False)

    def statement(self, site: Site, node: tree.Statement, mask: Mask) -> None:
        if origin := self._origins[node.line - 1]:
            self.lines[origin] = True
