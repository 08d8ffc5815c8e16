import os

import pytest
from hypothesis import settings

from kconsole._load.plugins.registry import load_registry
from support.engines import EngineWithOps

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def data_folder(tmp_path_factory):
    """Keeps the tests away from the user's saved tunings."""
    folder = tmp_path_factory.mktemp("data")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", os.fspath(folder))
        yield folder


@pytest.fixture(scope="session")
def registry():
    """With every family imported."""
    registry = load_registry()
    assert registry.ops
    return registry


@pytest.fixture(scope="session")
def engine():
    """On the default adapter. Without one, every test that uses it fails."""
    with EngineWithOps() as engine:
        engine.adapter()
        yield engine
