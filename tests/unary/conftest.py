import importlib
from pathlib import Path

import pytest

from kconsole._model.options import Target
from kconsole._worker.device.adapters import open_backend


@pytest.fixture(scope="session")
def script():
    """Imports a module of benchmarks/."""

    def load(name):
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
            return importlib.import_module(name)

    return load


@pytest.fixture(scope="session")
def backend():
    return open_backend(Target())
