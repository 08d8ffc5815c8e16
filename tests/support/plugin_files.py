"""Plugins on disk, for the tests of loading, watching and authoring."""

import os
import subprocess
import sys
from pathlib import Path

from kconsole._features.scaffold.project import write_project

ROOT = Path(__file__).parents[2]


def new_project(folder):
    """A project as `kconsole new` writes it. Returns its package's folder."""
    write_project(folder)
    return next((folder / "src").iterdir())


def edit(file, old, new):
    """Returns the number of the line where the new text starts."""
    before, found, after = file.read_text().partition(old)
    assert found, old
    file.write_text(before + new + after)
    return before.count("\n") + 1


def shell(words, cwd, **env):
    """Runs a command of this environment as a user would, with both streams in `stdout`."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return subprocess.run(
        words,
        cwd=cwd,
        env={**os.environ, "PATH": path, **env},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
