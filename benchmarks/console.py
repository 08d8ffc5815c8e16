"""How quickly the console answers, measured from outside through a pseudo-terminal.

    python benchmarks/console.py [--rounds N]

Each figure runs from the start of the process, or from the write of a key, until the terminal receives the
text that answers it. The exit status is 1 if a median misses its target.

Escape is measured twice. Terminals with the kitty keyboard protocol send it as a sequence of its own. Others
send one byte that also starts every other sequence, and Textual waits a fixed 100 ms for more.
"""

import argparse
import compileall
import fcntl
import json
import os
import pty
import re
import select
import statistics
import struct
import subprocess
import sys
import tempfile
import termios
import time
from collections import defaultdict
from pathlib import Path

import psutil

import kconsole

CASES = 20_000
COLUMNS, LINES = 200, 50
HANGING = Path(__file__).parent.parent / "tests/app/plugin/twice.py"
ESCAPES = re.compile(rb"\x1b[\[\]][0-9;?<>=$]*[a-zA-Z]")
TARGETS = {"first paint": 1000, "key": 100, "stop": 2000, "quit": 2000}

# What each key is, and text that is on the screen only once it has been answered.
KEYS = (
    ("move", "j", " 2 of 20,000"),
    ("last row", "G", "20,000 of 20,000"),
    ("first row", "g", " 1 of 20,000"),
    ("detail tab", "5", "Attributes"),
    ("detail tab", "3", "Tunables"),
    ("sort", "o", "status↑"),
    ("sort", "o", "op↑"),
    ("sort", "o", "case↑"),
    ("sort", "O", "case↓"),
    ("failures", "f", "No failures"),
    ("failures", "f", " of 20,000"),
    ("open filter", "/", "words of an op"),
    ("filter", "c", "/c "),
    ("filter", "7", "/c7 "),
    ("escape", "\x1b[27u", " of 20,000"),
    ("open tunables", "t", "Tunables of"),
    ("escape", "\x1b[27u", "2 Check"),
    ("open help", "?", "Rerun the failures"),
    ("escape", "\x1b[27u", "2 Check"),
    ("open palette", "\x10", "Run the selected case"),
    ("escape", "\x1b[27u", "2 Check"),
    ("open filter", "/", "words of an op"),
    ("filter", "c", "/c "),
    ("bare escape", "\x1b", " of 20,000"),
    *(("sort", "o", f"{column}↑") for column in ("shape", "variant", "time", "rate", "of ceiling")),
    ("sort", "o", "of ceiling"),
)


class Terminal:
    """The console in a process of its own."""

    def __init__(self, folder, *args):
        self.screen, inside = pty.openpty()
        fcntl.ioctl(inside, termios.TIOCSWINSZ, struct.pack("HHHH", LINES, COLUMNS, 0, 0))
        self.received = b""
        self.since = time.perf_counter()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "kconsole", "--tuning", "none", *args],
            stdin=inside,
            stdout=inside,
            stderr=inside,
            cwd=folder,
            env={**os.environ, "TERM": "xterm-256color", "COLORTERM": "truecolor"},
        )
        os.close(inside)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.screen)

    def read(self, seconds):
        if select.select([self.screen], [], [], seconds)[0]:
            try:
                self.received += os.read(self.screen, 1 << 20)
            except OSError:  # It has closed the terminal.
                time.sleep(0.002)

    def rest(self, seconds):
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            self.read(0.01)

    def press(self, key):
        self.received, self.since = b"", time.perf_counter()
        os.write(self.screen, key.encode())

    def until(self, text):
        """Milliseconds from the last key to `text`."""
        while text.encode() not in ESCAPES.sub(b"", self.received):
            if time.perf_counter() - self.since > 60 or self.process.poll() is not None:
                sys.exit(f"the console never showed {text!r}")
            self.received = self.received[-400:]
            self.read(0.1)
        return (time.perf_counter() - self.since) * 1e3

    def until_gone(self):
        """Milliseconds from the last key until the console and its workers have ended."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        while self.process.poll() is None or any(child.is_running() for child in family):
            self.read(0.005)
        return (time.perf_counter() - self.since) * 1e3


def write_cases(folder):
    def case(n):
        tensor = {"dtype": "float32", "shape": [64 + n * 7919 % 900, 256]}
        return {"name": f"c{n * 7919 % CASES}", "inputs": {"x": tensor}, "outputs": {"y": tensor}}

    path = folder / "bench.json"
    path.write_text(json.dumps({"op": "ai.onnx.Tanh", "cases": [case(n) for n in range(CASES)]}))
    return path


def measure_start(folder, times):
    with Terminal(folder) as console:
        times["first paint", "bundled cases"].append(console.until("waiting for the device"))
        times["cases listed", "bundled cases"].append(console.until("smoke"))
        times["device ready", "bundled cases"].append(console.until("ready"))


def measure_keys(folder, times):
    with Terminal(folder, write_cases(folder)) as console:
        times["first paint", f"{CASES:,} cases"].append(console.until("waiting for the device"))
        times["cases listed", f"{CASES:,} cases"].append(console.until("of 20,000"))
        console.until("ready")
        for state in ("idle", "during a run"):
            if state != "idle":
                console.rest(0.4)
                console.press("r")
                times["key", f"run all, {CASES:,} cases"].append(console.until("running"))
                console.until("1 pass")
            for name, key, answer in KEYS:
                console.rest(0.4)
                console.press(key)
                kind = "ambiguous key" if name == "bare escape" else "key"
                times[kind, f"{name}, {state}"].append(console.until(answer))


def measure_hang(folder, times):
    with Terminal(folder, "--plugin", HANGING, "--op", "Twice", "-k", "hang", "--preset", "all") as console:
        console.until("ready")
        for name, key in (("stop", "s"), ("quit", "q")):
            console.press("r")
            console.until("running")
            console.rest(5)
            workers = psutil.Process(console.process.pid).children()
            if all(worker.cpu_percent(0.2) < 5 for worker in workers):
                print("note: the hung kernel keeps no CPU busy, which is normal only on a GPU")
            console.press(key)
            took = console.until("stopped") if name == "stop" else console.until_gone()
            times[name, "in a hung kernel"].append(took)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    compileall.compile_dir(Path(kconsole.__file__).parent, quiet=1)  # As pip does when it installs.
    load, times = os.getloadavg()[0], defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            for measure in (measure_start, measure_keys, measure_hang):
                measure(Path(folder), times)
    print(f"{COLUMNS}x{LINES}, {len(os.sched_getaffinity(0))} cores, load {load:.1f} at the start")
    print(f"{'':14}{'':32}{'median':>8}{'worst':>8}{'target':>8}  (ms)")
    missed = False
    for (what, when), values in times.items():
        median, target = statistics.median(values), TARGETS.get(what)
        late = bool(target and median > target)
        missed |= late
        print(f"{what:14}{when:32}{median:8.0f}{max(values):8.0f}{target or '':>8}{'  MISSED' * late}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
