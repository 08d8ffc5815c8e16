import shutil
from functools import partial
from pathlib import Path

import pytest

from kconsole._app.work import loading
from kconsole._features.session import Session
from support.console import opened


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder: a copy of the plugin, whose cases pass, fail, err, hang and are skipped."""
    shutil.copytree(Path(__file__).with_name("plugin"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    # On a loaded machine, a worker that yields to the keys would get next to no time.
    monkeypatch.setattr(loading, "Session", lambda *args, yielding, **keywords: Session(*args, **keywords))
    for name in ("NO_COLOR", "TEXTUAL_THEME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def args(project):
    """Both of the plugin's legal variants run, as they are the user's own."""
    return ["--plugin", "twice.py", "--op", "Twice", "--tuning", "tuning.toml"]


@pytest.fixture
def console(args):
    return partial(opened, *args)
