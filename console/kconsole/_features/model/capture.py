"""Has the loader run a model and write its cases."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from kconsole._base.errors import InputError, Notice, WorkerLost
from kconsole._base.text import masked
from kconsole._load.cases.catalog import Catalog
from kconsole._model.onnx_model import ModelOptions, ModelSummary
from kconsole._model.options import Selection
from kconsole._run.engine import Engine
from kconsole._worker.requests import Request
from kconsole._worker.service import Service

EXTRA = "Install kconsole with its `onnx` extra, as in: pip install '.[onnx]'"


@dataclass(frozen=True)
class CaptureModel(Request[tuple[ModelSummary, int]]):
    """Its progress is a line of text."""

    options: ModelOptions
    folder: Path
    with_data: bool

    def serve(self, service: Service) -> tuple[ModelSummary, int]:
        try:
            from kconsole._load.onnx.capture import capture
            from kconsole._load.onnx.folder import CaseFolder
        except ImportError as error:
            raise InputError(
                f"{self.options.path}: a model needs onnx and onnxruntime: {error}.", EXTRA
            ) from None
        folder = CaseFolder(self.folder, self.options.path.stem, with_data=self.with_data)
        return capture(self.options, service.registry, folder, service.report)


def write_cases(
    engine: Engine, request: CaptureModel, progress: Callable[[str], None]
) -> tuple[ModelSummary, int]:
    """The summary, and the number of cases. Raises `InputError`, also where the model has none."""
    path = request.options.path
    progress(f"reading {masked(path.name)}")
    try:
        summary, count = engine.ask(request, lambda text: progress(str(text)))
    except WorkerLost as error:
        raise InputError(f"{path}: did not run: {error}.") from None
    if not count:
        groups = (f"{len(group.nodes):,} of {group.op}: {group.reason}." for group in summary.unserved)
        raise InputError(f"{path}: none of its nodes gives a case.", "\n".join(groups))
    return summary, count


class CapturedModel:
    """The cases of a session's model, in a temporary folder that lasts as long as the session."""

    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._folder = tempfile.TemporaryDirectory(prefix="kconsole-", ignore_cleanup_errors=True)
        given = (file for file in options.inputs.values() if isinstance(file, Path))
        self._files = tuple(file.absolute() for file in (options.path, *given))
        self._stamps: list[int] | None = None

    def selection(self, engine: Engine, selection: Selection, progress: Callable[[str], None]) -> Selection:
        """With the folder in the model's place. The model runs again only if it or an input has changed."""
        folder, stamps = Path(self._folder.name), []
        for file in self._files:
            with contextlib.suppress(OSError):
                stamps.append(file.stat().st_mtime_ns)
        if stamps != self._stamps:
            write_cases(engine, CaptureModel(self._options, folder, with_data=True), progress)
            self._stamps = stamps
        return replace(
            selection, paths=tuple(folder if p == self._options.path else p for p in selection.paths)
        )

    def relabel(self, catalog: Catalog) -> Catalog:
        """Cases and messages name the user's files, as the folder is neither to be watched nor kept."""
        folder, path = self._folder.name, self._options.path
        return replace(
            catalog,
            cases=tuple(
                replace(case, file=path, data_files=self._files)
                if case.file and case.file.is_relative_to(folder)
                else case
                for case in catalog.cases
            ),
            notices=tuple(
                Notice(n.kind, n.message.replace(folder, str(path)), n.remedy) for n in catalog.notices
            ),
        )

    def close(self) -> None:
        self._folder.cleanup()
