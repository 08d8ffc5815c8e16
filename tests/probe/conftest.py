import pytest

from support import flawed


@pytest.fixture(scope="module")
def flawed_engine(engine):
    with flawed.borrowing(engine):
        yield engine
