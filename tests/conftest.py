import importlib
import os
from pathlib import Path

import pytest
from hypothesis import settings

from kconsole._base.errors import NoAdapter
from kconsole._load.plugins.registry import load_registry
from kconsole._model.options import Target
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


@pytest.fixture(scope="session")
def dawn():
    """Dawn, with subgroup matrices. Without them its tests skip, unless KCONSOLE_REQUIRE_DAWN is set."""
    give_up = pytest.fail if os.environ.get("KCONSOLE_REQUIRE_DAWN") else pytest.skip
    with EngineWithOps((), Target(adapter="dawn")) as engine:
        try:
            adapter = engine.adapter()
        except NoAdapter as error:
            give_up(f"Dawn is not tested: {error.message} `make dawn` installs a driver for it.")
        if not adapter.device.subgroup_matrices:
            give_up(f"Dawn is not tested: {adapter.label} has no subgroup matrices. Run `make dawn`.")
        yield engine


@pytest.fixture(scope="session")
def simulated():
    """The simulator, whose subgroup matrices are 16 by 16 on 32 lanes."""
    with EngineWithOps((), Target(adapter="simulator")) as engine:
        yield engine


@pytest.fixture(scope="session")
def script():
    """Imports a module of benchmarks/."""

    def load(name):
        with pytest.MonkeyPatch.context() as patch:
            patch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
            return importlib.import_module(name)

    return load
