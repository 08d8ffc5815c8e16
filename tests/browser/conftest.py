import pytest

from kconsole._load.plugins.registry import load_registry
from kconsole._model.options import Target
from kconsole._run.engine import Engine
from support.doubling import PLUGIN


@pytest.fixture(scope="module")
def chromium():
    with Engine(load_registry([PLUGIN]), Target(adapter="chromium")) as engine:
        yield engine
