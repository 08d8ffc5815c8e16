"""One program's buffers, set up for a trial and inspected after a run."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kconsole._device.interface import Program
from kconsole._judge import findings, layout, poison
from kconsole._judge.comparison import Comparison, compare, repeats
from kconsole._judge.findings import Finding
from kconsole._judge.regions import regions
from kconsole._judge.trial import Expected, Trial
from kconsole._model.plan import Buffer, Plan
from kconsole._model.results import Check


@dataclass(frozen=True)
class Outcome:
    """It is a pass where nothing was found."""

    checks: tuple[Check, ...]
    found: tuple[Finding, ...]


@dataclass(frozen=True)
class Rig:
    program: Program
    plan: Plan
    trial: Trial
    passed: dict[Expected, Comparison]
    """The latest passing comparison of each output: the same bits need no second one."""

    def buffers(self, role: str) -> list[Buffer]:
        return [buffer for buffer in self.plan.buffers if buffer.role == role]

    def reset(self) -> None:
        """Upload the inputs, and poison everything else."""
        self.upload((poison.PADDING,))
        self.spoil_outputs()
        for buffer in self.buffers("scratch"):
            self.program.fill(buffer.name, poison.SCRATCH)

    def upload(self, padding: tuple[int, ...]) -> None:
        for buffer in self.buffers("input"):
            poison.upload(self.program, buffer, self.trial.inputs[buffer.name], padding)

    def spoil_outputs(self) -> None:
        for expected in self.trial.outputs.values():
            poison.spoil_output(self.program, expected.tensor, expected.want, expected.ambiguous)

    def run(self) -> Outcome:
        self.program.run()
        return self.inspect()

    def inspect(self, copy: int = 0) -> Outcome:
        """Check every output, every guard, and each input that a pass could write."""
        checks: list[Check] = []
        found: list[Finding] = []
        for expected in self.trial.outputs.values():
            comparison = self._compare(expected, copy)
            checks.append(comparison.check)
            if comparison.wrong is not None:
                found += findings.wrong_elements(comparison, comparison.wrong, expected.rule)
                found += regions(comparison.wrong, expected.tensor, self.plan)
        writable = {slot.buffer for step in self.plan.steps for slot in step.slots if slot.writable}
        for buffer in self.plan.buffers:
            if buffer.name in writable:
                found += self._trespasses(buffer, copy)
        return Outcome(tuple(checks), tuple(found))

    def fingerprint(self) -> list[int]:
        """Equal for runs that left the same outputs."""
        return [
            zlib.crc32(layout.read(self.program, buffer.tensor, start, stop).data)
            for buffer in self.buffers("output")
            for start, stop in layout.chunks(buffer.tensor)
        ]

    def _compare(self, expected: Expected, copy: int) -> Comparison:
        earlier = self.passed.pop(expected, None)
        if earlier and repeats(self.program, expected, earlier, copy):
            comparison = earlier
        else:
            del earlier
            comparison = compare(self.program, expected, self.trial.label, copy)
        if comparison.wrong is None:
            self.passed[expected] = comparison
        return comparison

    def _trespasses(self, buffer: Buffer, copy: int) -> Iterator[Finding]:
        strays = poison.strays(self.program, buffer, copy)
        if strays.size:
            yield findings.stray_writes(buffer, strays)
        if buffer.role != "input":
            return
        tensor, count, first = buffer.tensor, 0, buffer.tensor.size
        for start, stop in layout.chunks(tensor):
            before = layout.stored(self.trial.inputs[tensor.name], tensor.dtype, start, stop)
            changed = layout.bits(layout.read(self.program, tensor, start, stop, copy)) != layout.bits(before)
            if changed.any():
                count += int(np.count_nonzero(changed))
                first = min(first, start + int(changed.argmax()))
        if count:
            yield findings.changed_input(buffer, count, first)
