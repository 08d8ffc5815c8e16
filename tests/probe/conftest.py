import pytest

from support import flawed


@pytest.fixture(scope="module")
def flawed_engine(engine):
    with engine.borrowed_for(flawed.PLUGIN):
        yield engine


@pytest.fixture(autouse=True)
def unhurried(monkeypatch):
    """How far a failure shrinks must not depend on the machine's load."""
    monkeypatch.setattr("kconsole._features.probe.shrink.SECONDS", 600.0)
