"""Finds an installed Chromium, Chrome or Edge."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from kconsole._base.errors import NoAdapter

SETTING = "KCONSOLE_CHROMIUM"
_PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"),
    *("microsoft-edge", "microsoft-edge-stable", "msedge"),
)
_MACOS_APPS = ("Chromium", "Google Chrome", "Microsoft Edge")
_WINDOWS_ROOTS = ("LOCALAPPDATA", "PROGRAMFILES", "PROGRAMFILES(X86)")
_WINDOWS_PROGRAMS = (
    "Chromium/Application/chrome.exe",
    "Google/Chrome/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
)


def find_browser(platform: str = sys.platform) -> str:
    """The one that the setting names, else one on PATH, else one where it installs. Raises `NoAdapter`."""
    named = os.environ.get(SETTING, "").strip('"')  # cmd's `set` keeps the quotes.
    candidates = [named, _program(Path(named))] if named else [*_PROGRAMS, *_installed(platform)]
    if found := next(filter(None, map(shutil.which, map(str, candidates))), None):
        return found
    raise NoAdapter(
        f"{SETTING} names {named!r}, which is not a program."
        if named
        else "no Chromium, Chrome or Edge was found, on PATH or where they install.",
        f"Install one (Debian: sudo apt-get install chromium), or set {SETTING} to its path.",
    )


def _installed(platform: str) -> Iterator[Path]:
    if platform == "darwin":
        folders = (Path.home() / "Applications", Path("/Applications"))
        yield from (_program(folder / f"{app}.app") for app in _MACOS_APPS for folder in folders)
    elif platform == "win32":
        roots = [root for name in _WINDOWS_ROOTS if (root := os.environ.get(name))]
        yield from (Path(root, program) for program in _WINDOWS_PROGRAMS for root in roots)


def _program(path: Path) -> Path:
    """The executable of a macOS bundle. Any other path stays as it is."""
    return path / "Contents" / "MacOS" / path.stem if path.suffix == ".app" else path
