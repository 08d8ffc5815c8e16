"""The places are imitated in a folder: these tests run on any platform."""

import pytest

from kconsole._base.errors import NoAdapter
from kconsole._worker.device.browser_path import SETTING, find_browser

CHROME_APP = "home/Applications/Google Chrome.app"


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.delenv(SETTING, raising=False)
    for name in ("PATH", "HOME", "LOCALAPPDATA", "PROGRAMFILES", "PROGRAMFILES(X86)"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))

    def program(path):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch(0o755)
        return str(tmp_path / path)

    return program


@pytest.mark.parametrize(
    ("platform", "path"),
    [
        ("darwin", f"{CHROME_APP}/Contents/MacOS/Google Chrome"),
        ("darwin", "home/Applications/Chromium.app/Contents/MacOS/Chromium"),
        ("win32", "programfiles/Google/Chrome/Application/chrome.exe"),
        ("win32", "localappdata/Google/Chrome/Application/chrome.exe"),
        ("win32", "programfiles(x86)/Microsoft/Edge/Application/msedge.exe"),
        ("linux", "path/microsoft-edge"),
    ],
)
def test_a_browser_is_found_where_it_installs(install, platform, path):
    assert install(path) == find_browser(platform)


def test_the_setting_goes_before_path_and_path_before_the_rest(install, monkeypatch, tmp_path):
    app, on_path = install(f"{CHROME_APP}/Contents/MacOS/Google Chrome"), install("path/chromium")
    assert find_browser("darwin") == on_path
    for named in (app, f'"{app}"', f"{tmp_path / CHROME_APP}/"):
        monkeypatch.setenv(SETTING, named)
        assert find_browser("darwin") == app


def test_without_one_the_remedy_is_named(install):
    with pytest.raises(NoAdapter, match="no Chromium, Chrome or Edge"):
        find_browser("win32")
