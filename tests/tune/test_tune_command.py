import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kconsole._cli.main import invoke
from kconsole._load.tunings import Tunings

pytestmark = pytest.mark.slow


def test_later_runs_use_a_tuning_until_the_kernel_changes(project, capsys):
    arguments = project("Tunable")
    assert invoke(["tune", *arguments, "--json", "winners.json"]) == 0
    assert "1 saved in tunings.toml" in capsys.readouterr().out
    assert json.loads(Path("winners.json").read_text())["results"][0]["tunables"]["DETOUR"] == 0

    assert invoke(["--headless", "--check-only", *arguments]) == 0
    assert "(tuned)" in capsys.readouterr().out

    template = Path("double.wgsl.jinja")
    template.write_text(template.read_text().replace("+ n;", "+ n + 1u;"))
    assert invoke(["--headless", "--check-only", *arguments]) == 0
    out, err = capsys.readouterr()
    assert "(tuned)" not in out
    assert "stale" in err


def test_a_wrong_default_fails_the_command(project, capsys):
    assert invoke(["tune", *project("WrongDefault")]) == 1
    assert "wrong (default): y: 2,048 of 2,048 elements are wrong" in capsys.readouterr().out


def test_a_damaged_file_is_refused_before_the_search(project, capsys):
    arguments = project("Tunable")
    Path("tunings.toml").write_text("format = ")
    assert invoke(["tune", *arguments]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("error: tunings.toml")) == ("", 1)
    assert Path("tunings.toml").read_text() == "format = "


def test_an_interrupt_keeps_the_winners_so_far(project):
    command = [sys.executable, "-m", "kconsole", "tune", *project("Tunable", "Vast"), "--budget", "600"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as tuner:
        next(line for line in tuner.stdout if line.startswith("saved"))
        tuner.send_signal(signal.SIGINT)
        rest = tuner.stdout.read()
    assert tuner.returncode == 130
    assert rest.endswith("1 saved in tunings.toml, interrupted\n")
    assert [key.op for key in Tunings.load(Path("tunings.toml")).entries] == ["race.Tunable"]
