"""The whole process, on a pseudo-terminal."""

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

pty = pytest.importorskip("pty")
LEFT_THE_SCREEN = b"\x1b[?1049l"


def converse(args, *steps, env=(), stderr=None):
    """At each step's text, send its keys or its signal, or call it. Returns the status and the output."""
    outside, inside = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "kconsole", *args],
        stdin=inside,
        stdout=inside,
        stderr=stderr or inside,
        env={**os.environ, "TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24", **dict(env)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # Also under nohup.
    )
    os.close(inside)
    written, steps = b"", list(steps)
    try:
        with contextlib.suppress(OSError):
            while select.select([outside], [], [], 120)[0] and (more := os.read(outside, 1 << 16)):
                written += more
                while steps and steps[0][0] in written:
                    _, act = steps.pop(0)
                    if act == signal.SIGHUP:  # The terminal goes first.
                        os.dup2(os.open(os.devnull, os.O_RDONLY), outside)
                    if callable(act):
                        act()
                    else:
                        os.write(outside, act) if isinstance(act, bytes) else process.send_signal(act)
        return process.wait(120), written
    finally:
        process.kill()
        os.close(outside)


def test_quitting_writes_the_files_and_exits_as_a_headless_run_would(args, project):
    flags = [*args, "--check-only", "--json", "out.json", "--junit", "out.xml"]
    status, written = converse(flags, (b"ready", b"r"), (b"5/5", b"q"), env={"NO_COLOR": "1"})
    assert status == 1
    assert b"4 passed, 2 failed, 2 erred, 1 skipped" in written.rpartition(LEFT_THE_SCREEN)[2]
    assert len(json.loads((project / "out.json").read_text())["results"]) == 9
    assert (project / "out.xml").read_text().count("<testcase") == 9
    attributes = {int(n) for codes in re.findall(rb"\x1b\[([\d;]+)m", written) for n in codes.split(b";")}
    assert attributes <= {0, 1, 2, 4, 7, 22, 39, 49}


def test_quitting_writes_the_page(args, project):
    flags = [*args, "--check-only", "--html", "out.html"]
    assert converse(flags, (b"ready", b"\r"), (b"1/1", b"q"))[0] == 0
    assert "test.Twice/test/small" in (project / "out.html").read_text()


def test_a_signal_restores_the_terminal_and_keeps_the_results(args, project):
    flags = [*args, "--check-only", "--json", "out.json"]
    status, written = converse(flags, (b"ready", b"\r"), (b"1/1", signal.SIGTERM))
    assert (status, LEFT_THE_SCREEN in written) == (130, True)
    assert len(json.loads((project / "out.json").read_text())["results"]) == 2


def test_a_closed_terminal_keeps_the_results(args, project):
    flags = [*args, "--check-only", "--json", "out.json"]
    assert converse(flags, (b"ready", b"\r"), (b"1/1", signal.SIGHUP))[0] == 130
    assert len(json.loads((project / "out.json").read_text())["results"]) == 2


def test_a_file_that_cannot_be_written_does_not_cost_the_other(args, project):
    flags = [*args, "--check-only", "--json", "out.json", "--junit", "out.xml"]
    steps = (b"ready", b"\r"), (b"1/1", lambda: (project / "out.json").mkdir()), (b"1/1", b"q")
    status, written = converse(flags, *steps)
    assert (status, b"out.json" in written.rpartition(LEFT_THE_SCREEN)[2]) == (2, True)
    assert (project / "out.xml").read_text().count("<testcase") == 2


def test_quitting_before_any_run_is_no_failure_and_leaves_an_earlier_result_file(args, project):
    (project / "out.json").write_text("precious")
    assert converse([*args, "--json", "out.json"], (b"kconsole", b"q"))[0] == 0
    assert (project / "out.json").read_text() == "precious"


def test_it_draws_on_the_terminal_when_stderr_is_a_file(args, project):
    with (project / "err.txt").open("wb") as errors:
        steps = (b"ready", b"t"), (b"Tunables of", b"l\r"), (b"1/1", b"\x03"), (b"Not saved", b"q")
        status, written = converse([*args, "--check-only"], *steps, stderr=errors)
    assert (status, LEFT_THE_SCREEN in written) == (130, True)
    said = "warning: not saved: WORKGROUP_SIZE=128 for test.Twice/test/small.\n"
    assert (project / "err.txt").read_text() == said


def test_a_bad_command_line_ends_with_one_message(args):
    status, written = converse([*args, "--set", "REPEAT=2"])
    after = written.rpartition(LEFT_THE_SCREEN)[2]
    assert (status, b"REPEATS" in after, b"Traceback" in written) == (2, True, False)
