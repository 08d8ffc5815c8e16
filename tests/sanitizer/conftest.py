import pytest

from kconsole._model.options import Target
from support import hidden_faults
from support.engines import EngineWithOps


@pytest.fixture(scope="module")
def planted(engine):
    with engine.borrowed_for(hidden_faults.PLUGIN):
        yield engine


@pytest.fixture(scope="module")
def simulator():
    with EngineWithOps([hidden_faults.PLUGIN], Target(adapter="simulator")) as engine:
        yield engine
