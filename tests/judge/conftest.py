from functools import partial

import pytest

from support import flawed


@pytest.fixture(scope="module")
def run(engine):
    with engine.borrowed_for(flawed.PLUGIN):
        yield partial(flawed.run, engine)
