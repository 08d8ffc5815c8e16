from functools import partial

import pytest

from support import flawed


@pytest.fixture(scope="module")
def run(engine):
    with flawed.borrowing(engine):
        yield partial(flawed.run, engine)
