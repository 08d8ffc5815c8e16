"""A run as a comparison sees it: read from a result file, or made from live results."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from kconsole._base.errors import InputError
from kconsole._base.files import read_json
from kconsole._model.adapter import Adapter
from kconsole._model.results import Result, Status

FORMAT = 1
REMEDY = "`kconsole --headless --json FILE` writes a result file."

Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
Microseconds = Annotated[float, msgspec.Meta(ge=1e-9, le=1e15)]


class Machine(msgspec.Struct, frozen=True, kw_only=True):
    name: str = "an unknown device"
    backend: str | None = None
    type: str | None = None
    driver: str | None = None

    @property
    def software(self) -> bool:
        return self.type == "CPU"

    @property
    def label(self) -> str:
        backend = f" via {self.backend}" if self.backend else ""
        return self.name + backend + (" (software)" if self.software else "")


class RecordedResult(msgspec.Struct, frozen=True, kw_only=True):
    """One result. Keys that a comparison does not use are ignored."""

    id: str
    status: Status
    op: str | None = None
    reason: str | None = None
    variant: str | None = None
    time_us: Microseconds | None = None
    samples_us: tuple[Microseconds, ...] | None = None
    copy_us: Microseconds | None = None
    copy_samples_us: tuple[Microseconds, ...] | None = None
    arithmetic_us: Microseconds | None = None
    bytes: Amount | None = None
    clock: str | None = None
    count: Annotated[int, msgspec.Meta(ge=0, le=2**53)] = 0
    """The nodes of a model that it stands for."""
    against: str | None = None

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "error")

    @property
    def time(self) -> float | None:
        """Microseconds a run. A wrong result has no speed, whatever its file says."""
        return self.time_us if self.status == "pass" else None

    @property
    def of_ceiling(self) -> float | None:
        ceiling = max(self.copy_us or 0, self.arithmetic_us or 0)
        return ceiling / self.time if ceiling and self.time else None

    @property
    def gbps(self) -> float | None:
        return self.bytes / self.time / 1e3 if self.bytes and self.time else None


class RecordedRun(msgspec.Struct, frozen=True, kw_only=True):
    results: tuple[RecordedResult, ...]
    device: Machine | None = None
    cache: str | None = None
    profile: str | None = None
    interrupted: bool = False
    label: str = ""
    """What reports call it."""

    @property
    def machine(self) -> Machine:
        return self.device or Machine()

    @property
    def summed(self) -> dict[str, RecordedResult]:
        """By id, the results that make up a model's sum."""
        timed = (entry for entry in self.results if entry.count and entry.time and not entry.against)
        return {entry.id: entry for entry in sorted(timed, key=lambda entry: -(entry.time or 0))}


def read_run(path: Path) -> RecordedRun:
    """Raises `InputError` at anything but a result file of a known format."""
    document = read_json(path)
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is int and version > FORMAT:
        raise InputError(
            f"{path}: these results have format {version}, and this kconsole reads format {FORMAT}.",
            "Upgrade kconsole.",
        )
    if type(version) is not int or version != FORMAT:
        raise InputError(f'{path}: not a result file: it lacks "format": {FORMAT}.', REMEDY)
    try:
        run = msgspec.convert({**document, "label": str(path)}, RecordedRun)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: damaged result file: {error}.", REMEDY) from None
    seen = set()
    for entry in run.results:
        if (entry.id, entry.variant) in seen:
            raise InputError(f"{path}: damaged result file: it has one result of {entry.id} twice.", REMEDY)
        seen.add((entry.id, entry.variant))
    return run


def run_of(
    adapter: Adapter, results: Iterable[Result], *, cache: str = "cold", profile: str | None = None
) -> RecordedRun:
    """What `read_run` would give if these results were written to a file."""
    entries = (
        RecordedResult(
            id=result.id,
            status=result.status,
            op=result.op,
            reason=result.reason,
            variant=result.variant,
            time_us=result.time_us,
            samples_us=result.timing.samples_us if result.timing else None,
            copy_us=result.copy.median_us if result.copy else None,
            copy_samples_us=result.copy.samples_us if result.copy else None,
            arithmetic_us=result.arithmetic.median_us if result.arithmetic else None,
            bytes=result.bytes,
            clock=result.timing.clock if result.timing else None,
            count=result.count,
            against=result.against,
        )
        for result in results
    )
    machine = Machine(name=adapter.name, backend=adapter.backend, type=adapter.type, driver=adapter.driver)
    return RecordedRun(results=tuple(entries), device=machine, cache=cache, profile=profile, label="this run")
