"""The files that a command's flags ask for."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

from kconsole._base.errors import NoAdapter
from kconsole._cli import options as shared
from kconsole._features.session import Session
from kconsole._model.options import RunOptions
from kconsole._report.files import DEVICE, FinishedRun, require_name_for_each, write_files
from kconsole._run.outcome import Outcome


@contextlib.contextmanager
def ready_session(flags: shared.Flags) -> Iterator[Session]:
    """With its devices found and its cases made.

    Where that is cut short the files are written too, so that an earlier run's do not pass for this one's.
    """
    with contextlib.ExitStack() as stack:
        try:
            session = stack.enter_context(shared.open_session(flags))
            devices = len(session.devices.pools())
            for path, form in shared.reports_of(flags):
                require_name_for_each(path, form, devices)
            session.cases()
        except KeyboardInterrupt:
            _write_empty(flags, Outcome(interrupted=True))
            raise
        except NoAdapter as error:
            _write_empty(flags, Outcome(notices=[error.notice]))
            raise
        yield session


def _write_empty(flags: shared.Flags, outcome: Outcome) -> None:
    target = shared.target_of(flags)
    named = shared.placement_of(flags).names_devices(target)
    files = [(path, form) for path, form in shared.reports_of(flags) if not (named and DEVICE in str(path))]
    write_files(files, FinishedRun({"": outcome}, (), target, RunOptions(cache=flags["cache"])))


def write_reports(
    flags: shared.Flags, session: Session, options: RunOptions, outcomes: Mapping[str, Outcome]
) -> None:
    run = FinishedRun(outcomes, session.cases(), shared.target_of(flags), options)
    write_files(shared.reports_of(flags), run)
