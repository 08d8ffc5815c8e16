import shutil
from functools import partial
from pathlib import Path

import pytest

from support.console import opened


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder: a copy of the plugin, whose cases pass, fail, err, hang and are skipped."""
    shutil.copytree(Path(__file__).with_name("plugin"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for name in ("NO_COLOR", "TEXTUAL_THEME"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.fixture
def args(project):
    return ["--plugin", "twice.py", "--op", "Twice", "--tuning", "tuning.toml"]


@pytest.fixture
def console(args):
    return partial(opened, *args)
