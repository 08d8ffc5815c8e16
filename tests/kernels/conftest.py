import shutil

import pytest

from support.kernels import EXAMPLES


@pytest.fixture
def shaders(tmp_path, monkeypatch):
    """The working directory, with the example shaders and no kernel file."""
    for shader in EXAMPLES.glob("*.wgsl"):
        shutil.copy(shader, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
