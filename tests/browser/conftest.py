import pytest

from kconsole._engine.engine import Engine
from kconsole._model.options import Target
from kconsole._plugins.registry import load_registry
from support.doubling import PLUGIN


@pytest.fixture(scope="module")
def chromium():
    with Engine(load_registry([PLUGIN]), Target(adapter="chromium")) as engine:
        yield engine
