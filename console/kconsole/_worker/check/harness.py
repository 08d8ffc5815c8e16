"""One program's buffers, set up for a dataset and inspected after a run."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from kconsole._api.tensor import Array, stored_dtype
from kconsole._model.plan import Buffer, Plan
from kconsole._model.results import Check
from kconsole._worker.check import findings, layout, poison
from kconsole._worker.check.comparison import OutputComparison, compare, repeats
from kconsole._worker.check.dataset import Dataset
from kconsole._worker.check.expected import Expected
from kconsole._worker.check.findings import Finding
from kconsole._worker.check.poison import Filling
from kconsole._worker.check.regions import regions
from kconsole._worker.device.interface import Program

Memory: TypeAlias = Literal["output", "scratch", "padding"]
"""What a kernel must not read before it has written it. Padding lies behind the inputs."""


@dataclass(frozen=True)
class Inspection:
    """It is a pass where nothing was found."""

    checks: tuple[Check, ...]
    found: tuple[Finding, ...]

    def adding(self, *found: Finding) -> Inspection:
        return Inspection(self.checks, self.found + found)


@dataclass(frozen=True)
class Harness:
    program: Program
    plan: Plan
    dataset: Dataset
    passed: dict[Expected, OutputComparison]
    """The latest passing comparison of each output: the same bits need no second one."""

    def buffers(self, role: str) -> list[Buffer]:
        return [buffer for buffer in self.plan.buffers if buffer.role == role]

    def reset(self) -> None:
        """Upload the inputs and tables, and poison everything else."""
        for buffer, elements in self._constants():
            poison.write_elements(self.program, buffer.tensor, elements, poison.PADDING)
            poison.pad(self.program, buffer, elements, poison.word_for(poison.PADDING, buffer.tensor))
        self.poison_outputs()
        for buffer in self.buffers("scratch"):
            poison.fill(self.program, buffer.tensor, poison.SCRATCH)

    def poison_outputs(self) -> None:
        for expected in self.dataset.outputs.values():
            if expected.before is None:
                poison.poison_output(self.program, expected.tensor, expected.want, expected.ambiguous)

    def fill(self, memory: Memory, filling: Filling) -> None:
        """Put other contents in place of a poison. The guards that `inspect` reads keep theirs."""
        if memory != "padding":
            for buffer in self.buffers(memory):
                poison.fill_elements(self.program, buffer, filling)
            return
        writable = self.plan.writable
        for buffer, elements in self._constants():
            if buffer.name not in writable:
                poison.pad(self.program, buffer, elements, poison.word_of(filling, buffer.tensor))

    def _constants(self) -> Iterator[tuple[Buffer, Array]]:
        """The inputs and tables, with their elements."""
        for buffer in self.buffers("input"):
            yield buffer, self.dataset.inputs[buffer.name]
        for buffer in self.buffers("table"):
            yield buffer, np.frombuffer(buffer.tensor.data or b"", stored_dtype(buffer.tensor))

    def restore(self) -> None:
        """Upload again the elements of the inputs that a run overwrites. Their guards stay as they are."""
        for buffer in (buffer for buffer in self.plan.buffers if buffer.output):
            poison.write_elements(
                self.program, buffer.tensor, self.dataset.inputs[buffer.name], poison.PADDING
            )

    def launch(self, *, prepare: bool = True) -> None:
        """One run from the dataset's inputs. Without `prepare`, it counts on the preparation of the last."""
        self.restore()
        if prepare:
            self.program.run(prepare=True)
        self.program.run()

    def run(self, *, prepare: bool = True) -> Inspection:
        self.launch(prepare=prepare)
        return self.inspect()

    def inspect(self, copy: int = 0) -> Inspection:
        """Check every output, every guard, and each input that a pass could write."""
        checks: list[Check] = []
        found: list[Finding] = []
        for expected in self.dataset.outputs.values():
            comparison = self._compare(expected, copy)
            checks.append(comparison.check)
            if comparison.wrong is not None:
                found += findings.wrong_elements(comparison, comparison.wrong, expected.rule)
                found += regions(comparison.wrong, expected.tensor, self.plan)
        writable = self.plan.writable
        for buffer in self.plan.buffers:
            if buffer.name in writable:
                found += self._stray_writes(buffer, copy)
        return Inspection(tuple(checks), tuple(found))

    def fingerprint(self) -> list[int]:
        """Equal for runs that left the same outputs."""
        return [
            zlib.crc32(layout.read(self.program, expected.tensor, start, stop).data)
            for expected in self.dataset.outputs.values()
            for start, stop in layout.chunks(expected.tensor)
        ]

    def _compare(self, expected: Expected, copy: int) -> OutputComparison:
        earlier = self.passed.pop(expected, None)
        if earlier and repeats(self.program, expected, earlier, copy):
            comparison = earlier
        else:
            del earlier
            comparison = compare(self.program, expected, self.dataset.label, copy)
        if comparison.wrong is None:
            self.passed[expected] = comparison
        return comparison

    def _stray_writes(self, buffer: Buffer, copy: int) -> Iterator[Finding]:
        strays = poison.strays(self.program, buffer, copy)
        if strays.size:
            yield findings.stray_writes(buffer, strays)
        if buffer.role != "input" or buffer.output:
            return
        tensor, count, first = buffer.tensor, 0, buffer.tensor.size
        for start, stop in layout.chunks(tensor):
            before = layout.stored(self.dataset.inputs[tensor.name], tensor, start, stop)
            changed = layout.bits(layout.read(self.program, tensor, start, stop, copy)) != layout.bits(before)
            if changed.any():
                count += int(np.count_nonzero(changed))
                first = min(first, start + int(changed.argmax()))
        if count:
            yield findings.changed_input(buffer, count, first)
