"""Warns of code that is valid, and known to break."""

from __future__ import annotations

from collections.abc import Iterator

from kconsole._wgsl import tree
from kconsole._worker.sanitizer.log import Detector
from kconsole._worker.simulator.events import Dispatch, Mask, Site


def _inside(node: tree.Node) -> Iterator[tree.Node]:
    """The statements that lie in a statement, at any depth. A `for` runs its initialiser before the loop."""
    parts: tuple[tree.Node | None, ...] = ()
    match node:
        case tree.Block():
            parts = node.statements
        case tree.If():
            parts = (*(branch.body for branch in node.branches), node.otherwise)
        case tree.Switch():
            parts = tuple(case.body for case in node.cases)
        case tree.Loop():
            parts = node.body, node.continuing
        case tree.For() | tree.While():
            parts = (node.body,)
    for part in filter(None, parts):
        yield part
        if isinstance(part, tree.For) and part.initializer:
            yield part.initializer
        yield from _inside(part)


class LoopVariables(Detector):
    """It reads the code, so the loop need not run twice in this case."""

    def begin_dispatch(self, dispatch: Dispatch) -> None:
        loops = (node for node in dispatch.statements if isinstance(node, tree.Loop | tree.For | tree.While))
        variables = {node for loop in loops for node in _inside(loop) if isinstance(node, tree.Variable)}
        for node in sorted(variables, key=lambda node: (node.line, node.name)):
            if node.keyword == "var" and node.initializer is None:
                message = (
                    f"`var {node.name}` is in a loop and has no initialiser. WGSL says that it is zero in "
                    "each iteration, but some implementations keep its last value."
                )
                self.log.warn(dispatch.step, Site(node.line, ()), node.name, message)


class Overflows(Detector):
    """It is for a run whose expected outputs are all finite."""

    def overflow(self, site: Site, operation: str, mask: Mask) -> None:
        message = (
            f"a float16 overflows in `{operation}` on the way to a finite result. "
            "WGSL lets an implementation give any value there."
        )
        self.log.warn(self.dispatch.step, site, "overflow", message)
