"""How `make run` comes by its environment, on a PATH whose `python3` is too old."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"
OLD_PYTHON = f"""#!/bin/sh
[ "$1" = --version ] && echo Python 3.9.6 && exit
exec '{sys.executable}' -c "import sys; sys.version_info = (3, 9, 6); $2"
"""


def make_old(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(OLD_PYTHON)
    path.chmod(0o755)


@pytest.fixture
def home(tmp_path):
    make_old(tmp_path / "my bin" / "python3")
    for tool in ("sed", "dirname", "cat", "uname"):
        (tmp_path / "my bin" / tool).symlink_to(shutil.which(tool))
    return tmp_path


def run(home, script, *arguments):
    environment = {"PATH": str(home / "my bin"), "HOME": str(home)}
    command = [SCRIPTS / script, *arguments]
    return subprocess.run(command, cwd=home, env=environment, capture_output=True, text=True, check=False)


def test_without_a_suitable_python_it_says_so_and_makes_nothing(home):
    done = run(home, "make-venv")
    assert done.returncode == 1
    assert "needs Python 3.11 or later, and python3 is Python 3.9.6" in done.stderr
    assert not (home / ".venv").exists()


@pytest.mark.parametrize("place", ["my bin/python3.12", ".pyenv/versions/3.12.1/bin/python3"])
def test_a_newer_python_is_found_unless_another_is_named(home, place):
    (home / place).parent.mkdir(parents=True, exist_ok=True)
    (home / place).symlink_to(sys.executable)
    assert run(home, "find-python").stdout == f"{home / place}\n"
    assert "and nowhere is missing" in run(home, "find-python", "nowhere").stderr


def test_an_environment_of_an_old_python_is_replaced_and_one_that_works_is_kept(home):
    make_old(home / ".venv" / "bin" / "python")
    (home / ".venv" / "pyvenv.cfg").touch()
    assert run(home, "make-venv", sys.executable).returncode == 0
    assert run(home, "find-python", ".venv/bin/python").returncode == 0
    (installed := home / ".venv" / "installed").touch()
    assert run(home, "make-venv").returncode == 0
    assert installed.exists()
