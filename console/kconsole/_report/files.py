"""Writes the files of a run: `--json`, `--junit` and `--html`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kconsole._base.errors import InputError
from kconsole._model.case import Case
from kconsole._model.options import RunOptions, Target
from kconsole._report.junit import write_junit
from kconsole._report.matrix.page import write_matrix
from kconsole._report.result_file import write_results
from kconsole._report.sweep.page import write_page
from kconsole._run.outcome import Outcome

DEVICE = "{device}"
"""In a file's name, it stands for the name of each device, where they have names."""


@dataclass(frozen=True)
class FinishedRun:
    outcomes: Mapping[str, Outcome]
    """By device."""
    cases: Sequence[Case]
    target: Target
    options: RunOptions


def require_name_for_each(path: Path, form: str, devices: int) -> None:
    """Raises `InputError` where one file would have to hold the results of several devices."""
    if devices > 1 and form != ".html" and DEVICE not in str(path):
        remedy = f"Put {DEVICE} in its name, as in '{path.with_name(f'{path.stem}-{DEVICE}{path.suffix}')}'."
        raise InputError(f"{path}: each of the {devices} devices needs a file of its own.", remedy)


def file_of(path: Path, device: str) -> Path:
    """The file that a name stands for on one device."""
    return Path(str(path).replace(DEVICE, device)) if device else path


def write_files(files: Iterable[tuple[Path, str]], run: FinishedRun) -> None:
    """Each comes with the usual suffix of its format. Raises `InputError` once all have been tried."""
    faults = []
    for write in (write for path, form in files for write in _writers(path, form, run)):
        try:
            write()
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError("\n".join(faults))


def _writers(path: Path, form: str, run: FinishedRun) -> list[Callable[[], None]]:
    if len(run.outcomes) > 1 and DEVICE not in str(path):
        return [partial(_write_together, path, form, run)]
    return [partial(_write, file_of(path, name), form, run, its) for name, its in run.outcomes.items()]


def _write_together(path: Path, form: str, run: FinishedRun) -> None:
    require_name_for_each(path, form, len(run.outcomes))
    write_matrix(path, run.outcomes, run.cases)


def _write(path: Path, form: str, run: FinishedRun, outcome: Outcome) -> None:
    adapter, results, notices = outcome.adapter, outcome.results, outcome.notices
    if form == ".xml":
        write_junit(path, adapter, results, notices)
    elif form == ".html":
        write_page(path, outcome, run.cases)
    else:
        write_results(path, adapter, run.target, run.options, results, notices, outcome.interrupted)
