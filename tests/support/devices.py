"""Cases of the op in `fleet/`, what it tells of their runs, and a Dask cluster on the loopback address."""

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import psutil

PLUGIN = Path(__file__).parent / "fleet"
PATIENCE = 90

_GUARD = """\
import os, sys

def guard(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith({clients!r}):
        raise PermissionError(13, "this machine does not have the client's disk", arguments[0])

sys.addaudithook(guard)
"""
WITHOUT_KCONSOLE = "import sys\nsys.modules['kconsole'] = None\n"


def write_cases(*acts, op="Fleet"):
    """In the working folder. Each is named after its place and its act, and has a size of its own."""
    cases = [
        {
            "name": f"{place}-{act or 'plain'}",
            "attrs": {"act": act},
            "inputs": {"x": {"dtype": "float32", "shape": [1024 + place]}},
        }
        for place, act in enumerate(acts)
    ]
    Path("tunings.toml").touch()
    Path("cases.json").write_text(json.dumps({"op": f"test.{op}", "cases": cases}))
    return ["cases.json", "--plugin", "plugin.py", "--tuning", "tunings.toml"]


def results_in(name):
    return json.loads(Path(name).read_text())["results"]


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.03)
    return value


class Log:
    def __init__(self, path):
        self.path = path
        path.write_text("")

    def entries(self, *kinds):
        lines = self.path.read_text().splitlines(keepends=True)
        return [
            entry for line in lines if line.endswith("\n") and (entry := json.loads(line))["what"] in kinds
        ]

    def release(self):
        with self.path.open("a") as file:
            file.write('{"what": "release"}\n')

    def overlaps(self):
        """Each timing that another process's timing or reference fell into."""
        spans = self.entries("timing", "reference")
        return [
            (timing, other)
            for timing in self.entries("timing")
            for other in spans
            if other["pid"] != timing["pid"]
            and other["start"] < timing["end"]
            and timing["start"] < other["end"]
        ]


class Cluster(contextlib.ExitStack):
    """Each process has a folder of its own, and cannot read `clients`. The scheduler lacks kconsole."""

    def __init__(self, folder, clients, *, protocol="tcp"):
        super().__init__()
        self.folder, self.workers, self._guard = folder, {}, _GUARD.format(clients=str(clients))
        (folder / "tmp").mkdir()
        options = "--host", "127.0.0.1", "--port", "0", "--protocol", protocol
        self.scheduler = self._start("scheduler", "scheduler", *options, site=WITHOUT_KCONSOLE)
        self.address = until(lambda: re.search(r"Scheduler at: +(\S+)", self._said("scheduler")))[1]

    def join(self, *names, site="", threads=1):
        """`site` is Python that runs as each of the machine's processes starts."""
        for name in names:
            options = "--name", name, "--nthreads", str(threads), "--host", "127.0.0.1", "--no-nanny"
            self.workers[name] = self._start(name, "worker", self.address, *options, site=site)
        until(lambda: all("Registered to:" in self._said(name) for name in names))

    def _said(self, name):
        return (self.folder / name / "log").read_text()

    def _start(self, name, *words, site):
        (home := self.folder / name).mkdir()
        (home / "sitecustomize.py").write_text(self._guard + site)
        env = os.environ | {"PYTHONPATH": str(home), "TMPDIR": str(self.folder / "tmp")}
        command = sys.executable, "-m", "dask", *words, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        with (home / "log").open("w") as log:
            process = psutil.Popen(command, cwd=home, env=env, stdout=log, stderr=subprocess.STDOUT)
        self.callback(_end, process)
        return process


def _end(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        process.kill()
    process.wait()
