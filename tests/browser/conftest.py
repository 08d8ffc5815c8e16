import pytest

from kconsole._model.options import Target
from support.doubling import PLUGIN
from support.engines import EngineWithOps


@pytest.fixture(scope="module")
def chromium():
    with EngineWithOps([PLUGIN], Target(adapter="chromium")) as engine:
        yield engine
