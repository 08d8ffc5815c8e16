"""Whatever befalls the standard output or one result file, the others are this run's."""

import functools
import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from kconsole._cli.main import invoke
from support.doubling import PLUGIN, raw, write_cases

pytestmark = pytest.mark.slow


def start(tmp_path, *cases, **streams):
    (tmp_path / "r.json").write_text("an earlier run")
    flags = "--headless", "--plugin", PLUGIN, "--check-only", "--json", tmp_path / "r.json"
    return subprocess.Popen(
        [sys.executable, "-m", "kconsole", write_cases(tmp_path, *cases), *flags], **streams
    )


def saved(tmp_path):
    document = json.loads((tmp_path / "r.json").read_text())
    return [result["name"] for result in document["results"]], document["interrupted"]


def test_a_closed_pipe_ends_the_run_quietly(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    process = start(tmp_path, raw("stuck", "hang"), stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == (b"", 130)
    assert saved(tmp_path) == ([], True)


def test_a_full_disk_is_named(tmp_path):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        process = start(tmp_path, raw("good"), stdout=full, stderr=subprocess.PIPE)
        listing = subprocess.run(
            [sys.executable, "-m", "kconsole", "--help"], stdout=full, stderr=subprocess.PIPE
        )
    message = b"error: the standard output cannot be written: No space left on device.\n"
    assert (process.communicate()[1], process.returncode) == (message, 130)
    assert (listing.stderr, listing.returncode) == (message, 2)
    assert saved(tmp_path) == ([], True)


def test_a_closed_terminal_keeps_the_results(tmp_path):
    ours, theirs = pty.openpty()
    hears = functools.partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # Also under nohup.
    process = start(
        tmp_path, raw("good"), raw("stuck", "hang"), stdout=theirs, stderr=theirs, preexec_fn=hears
    )
    os.close(theirs)
    screen = b""
    while b"PASS" not in screen:
        screen += os.read(ours, 1 << 16)
    os.close(ours)
    for _ in range(3):
        process.send_signal(signal.SIGHUP)
    assert process.wait() == 130
    assert saved(tmp_path) == (["good"], True)


def test_an_interrupt_while_the_cases_load_outdates_the_old_file(tmp_path):
    os.mkfifo(cases := tmp_path / "test.json")
    (tmp_path / "r.json").write_text("an earlier run")
    process = subprocess.Popen(
        [sys.executable, "-m", "kconsole", "--headless", cases, "--json", tmp_path / "r.json"]
    )
    with cases.open("w"):
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130
    assert saved(tmp_path) == ([], True)


@pytest.mark.parametrize(("lost", "kept"), [("--json", "--junit"), ("--junit", "--json")])
def test_a_file_that_cannot_be_written_costs_no_other(tmp_path, capsys, lost, kept):
    flags = ["--plugin", str(PLUGIN), "--check-only", lost, "/dev/full", kept, str(tmp_path / "kept")]
    assert invoke([str(write_cases(tmp_path, raw("good"))), *flags]) == 2
    assert "/dev/full: cannot be written: No space left" in capsys.readouterr().err
    assert "good" in (tmp_path / "kept").read_text()
