"""The sanitizer's part in a run: it amends each result, and tells which lines the probe never ran."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from kconsole._base.errors import KconsoleError, NoAdapter, Notice, OutOfMemory
from kconsole._model.case import Case
from kconsole._model.options import RunOptions
from kconsole._model.plan import Origin, Plan
from kconsole._model.results import Result, untimed
from kconsole._run.supervisor import Supervisor
from kconsole._worker.requests import Sanitize


class Sanitizing:
    """It does nothing where the options have no `lanes`."""

    def __init__(self, device: Supervisor, options: RunOptions, stopped: Callable[[], bool]) -> None:
        self._device, self._options, self._stopped = device, options, stopped
        self.coverage = Coverage()

    def amend(self, case: Case, serial: int, plan: Plan | None, result: Result) -> Result:
        """A crash of the device is sanitised too, as a stray write can be its cause."""
        lanes, timeout, stopped = self._options.lanes, self._options.timeout, self._stopped
        if not lanes or plan is None or result.cause not in (None, "crash"):
            return result
        try:
            self._device.import_op(case.op, timeout, stopped)
            request = Sanitize(case, serial, plan, result, lanes)
            result, lines = self._device.ask(request, timeout * len(lanes), whole=True, stopped=stopped)
        except NoAdapter:
            raise
        except KconsoleError as error:
            reason = "\n".join(filter(None, (result.reason, f"not sanitised: {error}")))
            if isinstance(error, OutOfMemory) and result.status == "skip":
                return result
            if result.status in ("fail", "error"):
                return replace(result, reason=reason)
            return replace(untimed(result), status="error", reason=reason, cause=error.cause)
        if case.is_probe and lines:
            self.coverage.cases.add((case.op, case.id))
            self.coverage.add(case.op, lines)
        return result


@dataclass
class Coverage:
    """Which lines the probe's sanitised cases ran."""

    cases: set[tuple[str, str]] = field(default_factory=set)
    """The op and the id of each."""
    lines: dict[str, dict[Origin, bool]] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Iterable[Coverage]) -> Coverage:
        whole = cls()
        for part in parts:
            whole.cases |= part.cases
            for op, lines in part.lines.items():
                whole.add(op, lines)
        return whole

    def add(self, op: str, lines: Mapping[Origin, bool]) -> None:
        known = self.lines.setdefault(op, {})
        known.update({origin: ran or known.get(origin, False) for origin, ran in lines.items()})

    def notices(self) -> Iterator[Notice]:
        """One for each op of which several cases ran. A single case is not meant to reach every line."""
        counts = Counter(op for op, _ in self.cases)
        for op, lines in ((op, lines) for op, lines in self.lines.items() if counts[op] > 1):
            missed: dict[str, list[str]] = defaultdict(list)
            for origin in sorted(origin for origin, ran in lines.items() if not ran):
                missed[origin.file].append(str(origin.line))
            summary = f"{op}: {counts[op]} sanitised cases ran {sum(lines.values())} of {len(lines)} lines."
            places = "".join(f"\n  {file}:{', '.join(numbers)}" for file, numbers in missed.items())
            yield Notice("info", f"{summary} These never ran:{places}" if missed else summary)
