import contextlib
import json
import os
import pty
import shlex
import signal
import subprocess
import sys
from xml.etree import ElementTree

import psutil
import pytest

from kconsole._base.errors import Notice
from kconsole._cli.main import invoke
from kconsole._model.results import Result
from kconsole._run.outcome import exit_status
from support.doubling import PLUGIN, raw, start, survivors, write_cases

ODD_NAME = "[bold]<&> it's"
SKIP = {"category": "driver", "reason": "\x1b[31m"}


def run(*args):
    return invoke([*map(str, args), "--plugin", str(PLUGIN)])


def test_a_mixed_run_reports_each_verdict_in_lines_json_and_junit(tmp_path, capsys):
    cases = raw("good"), raw(ODD_NAME, "wrong"), raw("broken", "typo"), raw("s", skipGpu=SKIP)
    files = "--json", tmp_path / "out/r.json", "--junit", tmp_path / "r.xml"
    assert run(write_cases(tmp_path, *cases), *files, "--set", "WORKGROUP_SIZE=64") == 1

    out = capsys.readouterr().out
    assert "\x1b" not in out
    assert ODD_NAME in out
    assert out.splitlines()[-1].startswith("1 passed, 1 failed, 1 erred, 1 skipped in ")

    document = json.loads((tmp_path / "out/r.json").read_text(), parse_constant=pytest.fail)
    assert (document["format"], document["cache"], document["profile"]) == (1, "cold", None)
    assert {"name", "backend", "type", "driver", "features"} <= document["device"].keys()
    good, wrong, _, _ = results = document["results"]
    assert [result["status"] for result in results] == ["pass", "fail", "error", "skip"]
    assert (good["id"], good["tunables"]) == ("test.Double/double.test/good", {"WORKGROUP_SIZE": 64})
    assert good["gbps"] == pytest.approx(good["bytes"] / good["time_us"] / 1e3)
    assert good["of_copy"] == pytest.approx(good["copy_us"] / good["time_us"])
    assert (wrong["name"], wrong["time_us"], wrong["samples_us"]) == (ODD_NAME, None, [])

    suite = ElementTree.parse(tmp_path / "r.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]

    assert invoke(shlex.split(wrong["reproduce"])[1:]) == 1
    assert "WORKGROUP_SIZE=64" in wrong["reproduce"]
    assert "0 passed, 1 failed, 0 erred, 0 skipped" in capsys.readouterr().out


def test_a_bad_case_stops_no_good_one_and_never_exits_0(tmp_path, capsys):
    assert run(write_cases(tmp_path, raw("bad", size=-1), raw("good")), "--check-only") == 2
    out, err = capsys.readouterr()
    assert "1 passed" in out
    assert "'bad'" in err


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["--variant", "vectr"], 2, "Did you mean 'vector'?"),
        (["--set", "WORKGROUP_SIZ=64"], 2, "Did you mean 'WORKGROUP_SIZE'?"),
        (["--set", "WORKGROUP_SIZE=many"], 2, "WORKGROUP_SIZE"),
        (["--op", "Tanhh"], 2, "Did you mean 'ai.onnx.Tanh'?"),
        (["-k", "nothing"], 2, "no case"),
        (["--timeout", "nan"], 2, "not a number"),
        (["--json", PLUGIN / "r.json"], 2, "is a file"),
        (["--tuning", "lost.toml", "--check-only"], 0, "lost.toml does not exist"),
        (["--adapter", "abacus"], 3, "These were found"),
    ],
)
def test_bad_usage_gets_one_message(tmp_path, capsys, args, status, words):
    assert run(write_cases(tmp_path, raw("good")), *args) == status
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    ("statuses", "kinds", "interrupted", "expected"),
    [
        (["pass", "skip"], ["warning", "info"], False, 0),
        (["skip"], [], False, 2),
        (["pass"], ["plugin"], False, 1),
        (["fail"], ["input"], False, 2),
        (["fail"], ["input", "adapter"], False, 3),
        (["fail"], ["adapter"], True, 130),
    ],
)
def test_the_order_of_exit_statuses(statuses, kinds, interrupted, expected):
    results = [Result(id="", op="", name="", preset="", status=status) for status in statuses]
    assert exit_status(results, [Notice(kind, "") for kind in kinds], interrupted) == expected


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_in_a_hung_kernel_leaves_the_results_and_no_process(tmp_path, stop):
    path = write_cases(tmp_path, raw("good"), raw("stuck", "hang"))
    with start(path, "--plugin", PLUGIN, "--check-only", "--json", tmp_path / "r.json") as process:
        assert any(line.startswith("PASS") for line in process.stdout)
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(stop)
        _, err = process.communicate()
    assert children
    assert not survivors(children)
    if stop != signal.SIGKILL:
        assert (process.returncode, err) == (130, "")
        saved = json.loads((tmp_path / "r.json").read_text())
        assert ([result["name"] for result in saved["results"]], saved["interrupted"]) == (["good"], True)


def test_a_machine_without_drivers_exits_3_with_the_remedy():
    nothing = {"VK_DRIVER_FILES": os.devnull, "VK_ICD_FILENAMES": os.devnull}
    with start(
        "--op", "Tanh", env=os.environ | nothing | {"__EGL_VENDOR_LIBRARY_FILENAMES": os.devnull}
    ) as process:
        _, err = process.communicate()
    assert process.returncode == 3
    assert "apt-get install mesa-vulkan-drivers" in err
    assert "Traceback" not in err


def test_a_terminal_gets_a_progress_bar_and_textual_is_never_imported(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-X", "importtime", "-m", "kconsole", "--headless", "--plugin", PLUGIN]
    with (tmp_path / "imports").open("w") as errors:
        process = subprocess.Popen(
            [*command, write_cases(tmp_path, raw("good")), "--check-only"],
            stdout=theirs,
            stderr=errors,
            env=os.environ | {"TERM": "xterm"},
        )
    os.close(theirs)
    screen = b""
    with contextlib.suppress(OSError):  # A terminal that nobody reads fills up, and blocks the bar.
        while more := os.read(ours, 1 << 16):
            screen += more
    os.close(ours)
    assert process.wait() == 0
    assert b"0/1" in screen
    assert b"\x1b[" in screen
    imports = (tmp_path / "imports").read_text()
    assert "kconsole._run" in imports
    assert "textual" not in imports
    assert "wgpu" not in imports


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kconsole", "--help"], capture_output=True
    )
    assert b"compare" in done.stdout
    assert [name for name in (b"numpy", b"rich", b"jinja2") if name in done.stderr] == []
