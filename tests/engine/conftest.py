import pytest

from kconsole._load.plugins.registry import load_registry
from kconsole._run.engine import Engine
from support.doubling import PLUGIN


@pytest.fixture(scope="session")
def unruly():
    with Engine(load_registry([PLUGIN])) as engine:
        yield engine
