"""Finds barriers that only some invocations of a workgroup reach, and the like for subgroup matrices."""

from __future__ import annotations

from kconsole._worker.sanitizer import places
from kconsole._worker.sanitizer.log import Detector
from kconsole._worker.simulator.events import Mask, Site


class Divergence(Detector):
    def barrier(self, site: Site, name: str, mask: Mask) -> None:
        if name == "subgroupBarrier" or mask.all():
            return
        dispatch, batch = self.dispatch, self.batch
        reached = mask.reshape(-1, batch.size)
        split = reached.any(axis=1) & ~reached.all(axis=1)
        if not split.any():
            return

        def describe() -> str:
            group = int(split.argmax())
            absent = places.local_invocation(dispatch, int(reached[group].argmin()))
            return (
                f"only {reached[group].sum()} of the {batch.size} invocations of "
                f"{places.workgroup(dispatch, int(batch.workgroups[group]))} reach this {name}() together. "
                f"The first that does not is {absent}."
            )

        self.log.find("divergence", dispatch, site, name, describe)

    def subgroup(self, site: Site, name: str, mask: Mask, undefined: Mask | None) -> None:
        if undefined is None or not name.startswith("subgroupMatrix"):
            return

        def describe() -> str:
            who = places.invocation(self.dispatch, int(self.batch.ids[undefined.argmax()]))
            return f"the subgroup of {who} does not reach this {name}() together, with the same arguments."

        self.log.find("divergence", self.dispatch, site, name, describe)
