import pytest

from support.doubling import PLUGIN
from support.engines import EngineWithOps


@pytest.fixture(scope="session")
def unruly():
    with EngineWithOps([PLUGIN]) as engine:
        yield engine
