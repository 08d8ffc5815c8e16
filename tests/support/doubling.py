"""Cases of the op in `unruly/`, and the ways to run them."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil

from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions, Sampling

PLUGIN = Path(__file__).parent / "unruly" / "plugin.py"
TEMPLATE = PLUGIN.with_name("double.wgsl.jinja")
CHECK = RunOptions(sampling=None)


def samples(count):
    return Sampling(seconds=60, min_samples=count, max_samples=count)


def raw(name, fault="none", size=1002, dtype="float32", **more):
    tensor = {"dtype": dtype, "shape": [size]}
    return {
        "name": name,
        "attrs": {"fault": fault},
        "inputs": {"x": tensor},
        "outputs": {"y": tensor},
        **more,
    }


def case(engine, *args, **kwargs):
    return parse_case(raw(*args, **kwargs), engine.registry.op("Double"), stem="test")


def write_cases(folder, *cases):
    path = folder / "double.test.json"
    path.write_text(json.dumps({"op": "test.Double", "cases": cases}))
    return path


def line_of(marker):
    """Where a compiler should point for the template's line with that comment."""
    lines = TEMPLATE.read_text().splitlines()
    return f"{TEMPLATE}:{next(n for n, line in enumerate(lines, 1) if line.endswith(f'// {marker}'))}:"


def start(*args, **options):
    command = [sys.executable, "-m", "kconsole", *map(str, args)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def survivors(processes):
    """Those that are still running after ample time to end."""
    deadline = time.monotonic() + 30
    while True:
        running = []
        for process in processes:
            try:
                running += [process] if process.status() != psutil.STATUS_ZOMBIE else []
            except psutil.NoSuchProcess:
                continue
        if not running or time.monotonic() > deadline:
            return running
        time.sleep(0.05)
