import shutil
from pathlib import Path

import pytest

from kconsole._run.adapters import list_adapters
from support.devices import PLUGIN, Log


@pytest.fixture(scope="package")
def clients(tmp_path_factory):
    """The folder of every test's working folder."""
    return tmp_path_factory.mktemp("clients")


@pytest.fixture(scope="package")
def log_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("log") / "log"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FLEET_LOG", str(path))
        yield path


@pytest.fixture
def log(log_path, clients, tmp_path, monkeypatch):
    """What the plugin tells. The working folder is a copy of that plugin's."""
    monkeypatch.chdir(shutil.copytree(PLUGIN, clients / tmp_path.name))
    return Log(log_path)


@pytest.fixture
def twins(tmp_path, monkeypatch):
    """Two identical devices, as Vulkan lists a driver once for each manifest. Gives their label."""
    manifest = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"), None)
    if manifest is None:
        pytest.skip("identical devices are made of Mesa's llvmpipe, which is not installed")
    copies = ":".join(str(shutil.copy(manifest, tmp_path / f"{name}.json")) for name in "ab")
    for setting in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
        monkeypatch.setenv(setting, copies)
    return next(adapter.label for adapter in list_adapters() if adapter.index == 1)
