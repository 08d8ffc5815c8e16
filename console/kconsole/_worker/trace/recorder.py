"""Records the lines that one invocation runs, with their values. The engine's own functions stay closed."""

from __future__ import annotations

from typing import Any

import numpy as np

from kconsole._model.plan import Plan
from kconsole._wgsl import tree
from kconsole._worker.sanitizer import places
from kconsole._worker.simulator.events import (
    Access,
    Batch,
    Bound,
    Data,
    Dispatch,
    Indices,
    Mask,
    OutOfRange,
    Site,
    Variable,
    value_at,
)
from kconsole._worker.simulator.observer import AnyLoop, Observer
from kconsole._worker.trace.rows import MAX_VALUES, Loop, Mark, Row
from kconsole._worker.trace.spelling import is_finite, spelt
from kconsole._worker.trace.writers import Bytes

_GAVE = " gave "


class Recorder(Observer):
    def __init__(self, plan: Plan, target: Bytes, invocation: int, iterations: int) -> None:
        """`invocation` is as in `Batch.ids`. The first `iterations` of each loop are kept."""
        self.root = Row("call")
        self._plan, self._target, self.invocation, self._iterations = plan, target, invocation, iterations
        self._open = [self.root]
        self._loops: list[tuple[AnyLoop, Loop]] = []
        self._heading: list[Row] = []
        """For each loop whose header is running, the iteration that may follow."""
        self._authors: dict[Variable, Indices] = {}
        """For every two bytes of its workgroup's memory, the invocation that wrote them last."""
        self._stored = False

    def begin_dispatch(self, dispatch: Dispatch) -> None:
        self.dispatch, self._step = dispatch, dispatch.step
        self._lines = dispatch.step.wgsl.splitlines()

    def begin_batch(self, batch: Batch) -> None:
        found = np.flatnonzero(batch.ids == self.invocation)
        self._place = int(found[0]) if found.size else -1
        start = self._place - self._place % batch.size
        self._workgroup = slice(start, start + batch.size)

    def _runs(self, mask: Mask) -> bool:
        return self._place >= 0 and bool(mask[self._place])

    def _shows(self, line: int, mask: Mask) -> bool:
        return self._runs(mask) and self._step.origins[line - 1] is not None

    def _own(self, data: Data) -> Any:
        return data[self._place if len(data) > 1 else 0]

    def _row(self, site: Site) -> Row:
        holder, line = self._open[-1], site.author_line(self._step)
        if self._heading and holder is self._heading[-1]:
            return holder
        if not holder.children or holder.children[-1].line != line:
            holder.children.append(Row("line", self._lines[line - 1].strip(), line, site.origin(self._step)))
        return holder.children[-1]

    def _mark(self, row: Row, mark: Mark) -> None:
        for each in (*self._open, row):
            each.marks.add(mark)

    def _note(self, row: Row, before: str, value: Any, after: str = "") -> None:
        """A call's result is left out where the value before or after it says the same."""
        text, last = spelt(value), "".join(row.values[-1:])
        if last.endswith(f"{_GAVE}{text}"):
            row.values.pop()
        if not (before.endswith(_GAVE) and last.endswith(f": {text}")):
            row.note(f"{before}{text}{after}")
        if not is_finite(value):
            self._mark(row, "not finite")

    def _fault(self, site: Site, text: str) -> None:
        self._mark(row := self._row(site), "fault")
        if text not in row.faults and len(row.faults) < MAX_VALUES:
            row.faults.append(text)

    def statement(self, site: Site, node: tree.Statement, mask: Mask) -> None:
        if not self._shows(site.line, mask):
            return
        if self._loops and node is getattr(self._loops[-1][0], "update", None):
            self._heading.append(Row("iteration"))
            self._open[-1] = self._heading[-1]
        self._row(site)

    def bound(self, bound: Bound) -> None:
        if not self._runs(bound.mask):
            return
        stored, self._stored = self._stored and bound.kind == "assignment", False
        is_authors = self._shows(bound.site.line, bound.mask)
        if stored or not (is_authors or bound.kind == "return"):
            return
        value = value_at(bound.type, bound.data, self._place)
        if bound.kind == "return":
            self._returned = bound.name, value
            return
        path = "".join(f".{part}" if isinstance(part, str) else f"[{self._own(part)}]" for part in bound.path)
        row = self._open[-1] if bound.kind == "parameter" else self._row(bound.site)
        self._note(row, f"{bound.name}{path} = ", value)

    def access(self, access: Access) -> None:
        if self._place < 0:
            return
        author = self._author(access) if access.variable.space == "workgroup" else ""
        if not self._runs(access.mask):
            return
        row, value = self._row(access.site), value_at(access.type, access.data, self._place)
        where = places.element(self._plan, access.variable, int(access.offsets[self._place]))
        self._stored = access.kind == "write" and not access.atomic
        verb = access.atomic or ("wrote" if self._stored else "read")
        if access.variable.space != "uniform":
            self._note(row, f"{verb} {where}: ", value, author)
        elif (text := f"{where}: {spelt(value)}") not in row.values:
            row.note(text)
        if (hit := self._target.writers(access)) is not None and hit[self._place]:
            self._mark(row, "writes")

    def _author(self, access: Access) -> str:
        """Keeps track of who writes workgroup memory, and says whose value a read gets."""
        if (authors := self._authors.get(access.variable)) is None:
            authors = self._authors[access.variable] = np.full(access.variable.nbytes // 2, -1)
        if access.kind != "read":
            writers = np.flatnonzero(access.mask[self._workgroup])
            starts = access.offsets[self._workgroup][writers, None] // 2
            authors[starts + np.arange(access.type.size // 2)] = writers[:, None]
        elif self._runs(access.mask):
            if (author := int(authors[access.offsets[self._place] // 2])) < 0:
                return ", which nothing wrote"
            if author != self._place - self._workgroup.start:
                return f" from invocation {author}"
        return ""

    def out_of_range(self, fault: OutOfRange) -> None:
        if self._runs(fault.mask):
            name = fault.variable.name if fault.variable else str(fault.indexed)
            outcome = "reads zero" if fault.kind == "read" else "drops the write"
            text = f"index {self._own(fault.indices)} is outside {name}, so the simulator {outcome}"
            self._fault(fault.site, text)

    def overflow(self, site: Site, operation: str, mask: Mask) -> None:
        if self._runs(mask):
            self._fault(site, f"'{operation}' overflows float16")

    def subgroup(self, site: Site, name: str, mask: Mask, undefined: Mask | None) -> None:
        if undefined is not None and self._runs(undefined):
            self._row(site).note(f"{name} read a lane that is inactive or absent")

    def branch(self, site: Site, node: tree.Node, mask: Mask, taken: Mask) -> None:
        if isinstance(node, tree.Branch) and self._shows(site.line, mask):
            self._row(site).note("taken" if taken[self._place] else "not taken")
        elif isinstance(node, tree.Case) and self._shows(site.line, taken):
            self._row(site).note("taken")

    def iteration(self, site: Site, loop: AnyLoop, number: int, mask: Mask) -> None:
        if not self._shows(site.line, mask):
            return
        if number == 0:
            self._loops.append((loop, Loop(self._row(site), self._iterations)))
            self._open += [self._loops[-1][1].row, Row("iteration")]
        elif self._heading and self._open[-1] is self._heading[-1]:
            self._heading.pop()
        else:
            self._open[-1] = Row("iteration")
        self._loops[-1][1].begin(self._open[-1])

    def end_loop(self, site: Site, loop: AnyLoop, mask: Mask) -> None:
        if not self._shows(site.line, mask):
            return
        if not self._loops or self._loops[-1][0] is not loop:
            self._row(site).note("no iteration")
            return
        last, row, count = self._open.pop(), self._open.pop(), self._loops.pop()[1].count
        row.note(f"{count:,} iteration{'s' * (count > 1)}")
        if self._heading and last is self._heading[-1]:
            self._heading.pop()
            row.note("ends at " + ", ".join(last.values))
            row.faults += last.faults

    def call(self, site: Site, function: tree.Function, mask: Mask) -> None:
        if self._shows(function.line, mask):
            row, called = self._row(site), Row("call", function.name)
            row.children.append(called)
            self._open += [row, called]

    def end_call(self, site: Site, function: tree.Function, mask: Mask) -> None:
        if self._shows(function.line, mask):
            del self._open[-2:]
        if function.result and self._shows(site.line, mask):
            self._note(self._row(site), self._returned[0] + _GAVE, self._returned[1])
