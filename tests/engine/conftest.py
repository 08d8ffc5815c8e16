import pytest

from kconsole._engine.engine import Engine
from kconsole._plugins.registry import load_registry
from support.doubling import PLUGIN


@pytest.fixture(scope="session")
def unruly():
    with Engine(load_registry([PLUGIN])) as engine:
        yield engine
