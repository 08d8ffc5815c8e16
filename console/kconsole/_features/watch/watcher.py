"""Waits for a save, and brings the session up to date."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import watchfiles

from kconsole._base.errors import InputError, KconsoleError, Notice
from kconsole._features.session import Session
from kconsole._features.watch import affected
from kconsole._features.watch.files import Role, watched_files
from kconsole._load.plugins.modules import stamp
from kconsole._load.project import FILE_NAME, load_project
from kconsole._model.case import Case
from kconsole._model.options import Overrides

_QUIET_MS = 30
"""An editor's save is several writes. They count as one once there is a pause this long."""
_RESCAN_MS = 500


class Watcher:
    """Sees every save from its construction on, also those made while the cases run.

    The system's events only wake it. What was saved is told by the files' stamps, so nothing is lost
    between two waits, or on a mount that sends no events.
    """

    def __init__(self, session: Session) -> None:
        self.session = session
        self.overrides: Sequence[Overrides] = ()
        """The tunables in force, which can decide which templates a case uses."""
        self.more_cases: Callable[[], Sequence[Case]] = tuple
        """Those that a front end runs beside the session's."""
        self.saved: tuple[Path, ...] = ()
        """The files behind the last change."""
        self.notices: tuple[Notice, ...] = ()
        """What is wrong since the last change: the session's notices, or why it could not be reloaded."""
        self._scanned_ns = time.time_ns()
        self._files = watched_files(session)
        self._stamps = {file: stamp(file) for file in self._files}
        self._unapplied: dict[Path, Role] = {}
        self._project = Overrides(source=FILE_NAME)
        with contextlib.suppress(InputError):  # The front end says so when it reads the file.
            self._project = load_project(Path.cwd(), session.manifest)

    def changes(self, stop: threading.Event) -> Iterator[tuple[Case, ...]]:
        """Blocks until `stop` is set, and yields the cases that each save affects, which may be none."""
        while not stop.is_set():
            if saved := self._scan():
                yield self._apply(saved)
            else:
                self._wait(stop)

    def _wait(self, stop: threading.Event) -> None:
        folders = {file.parent for file in self._files}
        events = watchfiles.watch(
            *filter(Path.is_dir, folders),
            watch_filter=lambda change, path: Path(path) in self._files,
            step=_QUIET_MS,
            debounce=10 * _QUIET_MS,
            stop_event=stop,
            rust_timeout=_RESCAN_MS,
            yield_on_timeout=True,
            recursive=False,
        )
        try:
            with contextlib.closing(events):
                next(events, None)
        except OSError:  # A folder has just gone, or the system has no watches to spare.
            stop.wait(_RESCAN_MS / 1000)

    def _scan(self) -> dict[Path, Role]:
        since, self._scanned_ns = self._scanned_ns, time.time_ns()
        files = watched_files(self.session)
        stamps = {file: stamp(file) for file in files}
        saved = {file: role for file, role in self._files.items() if file not in files and not file.exists()}
        for file, now in stamps.items():
            if file in self._stamps:
                if now != self._stamps[file]:
                    saved[file] = files[file]
            # A file that is new to the list is not always new: a run may just have read it.
            elif now and (now[0] >= since or (files[file] == "cases" and self.session.selection.case_paths)):
                saved[file] = files[file]
        self._files, self._stamps = files, stamps
        return saved

    def _apply(self, saved: Mapping[Path, Role]) -> tuple[Case, ...]:
        self.saved, self.session.drafts = tuple(saved), []
        self._unapplied |= saved
        try:
            cases = self._update(self._unapplied)
        except KconsoleError as error:
            self.notices = (error.notice,)
            return ()
        self._unapplied, self.notices = {}, self.session.notices
        return cases

    def _update(self, saved: Mapping[Path, Role]) -> tuple[Case, ...]:
        session = self.session
        shaders, python, case_files = (
            [f for f in saved if saved[f] == r] for r in ("shader", "python", "cases")
        )
        before, manifest, engine = session.cases(), session.manifest, session.engine
        if python or case_files or "kernel" in saved.values():
            # For a shader alone the worker keeps its inputs and its reference.
            session.reload()
        cases = session.cases()
        ids = affected.by_case_files(case_files, before, cases)
        cases = (*cases, *(case for case in self.more_cases() if case.op in session.manifest.ops))
        ops = affected.by_python(python, (manifest, session.manifest))
        ops |= affected.by_kernels(saved, session.manifest)
        ids |= {case.id for case in cases if case.op in ops or session.composed(case.op) & ops}
        project = load_project(Path.cwd(), session.manifest)
        ids |= affected.by_project(self._project, project, cases)
        if shaders and len(ids) == len(cases):
            engine.reload_templates()
        elif shaders:
            engine.reload_templates()
            engine.abandon_plan()
            known = frozenset((*shaders, *(file for file, role in self._files.items() if role == "shader")))
            for pool in session.devices.pools().values():
                ids |= engine.ask(
                    affected.ByShaders(tuple(shaders), known, cases, pool.adapter(), (*self.overrides,))
                )
        self._project = project
        return tuple(case for case in cases if case.id in ids)
