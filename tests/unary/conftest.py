import pytest

from kconsole._model.options import Target
from kconsole._worker.device.adapters import open_backend


@pytest.fixture(scope="session")
def backend():
    return open_backend(Target())
