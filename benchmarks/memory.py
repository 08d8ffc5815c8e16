"""The peak memory of checking a float16 Softmax, in pieces and whole, and what tuning holds on a GPU.

python benchmarks/memory.py [ROWS]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from footprint import peak_bytes

from kconsole._load.cases.parse import parse_case
from kconsole._load.plugins.registry import load_registry
from kconsole._model.options import RunOptions
from kconsole._run.engine import Engine
from kconsole._worker.memory import dataset_bytes
from kconsole._worker.timing import rotation

COLUMNS = 4096
WHOLE = """
import dataclasses, kconsole as kc, kconsole_ops.softmax as softmax
op = dataclasses.replace(softmax.kconsole_family().ops[0], name="bench.Whole", batch_axes=None)
kconsole_family = kc.hookimpl(lambda: kc.Family(ops=[op]))
"""


def case_and_plan(engine, op, rows):
    raw = {"name": "rows", "inputs": {"x": {"dtype": "float16", "shape": [rows, COLUMNS]}}}
    planned = engine.plan(case := parse_case(raw, op, stem="bench"), RunOptions())
    return case, next(choice.plan for choice in planned.choices if choice.variant == planned.chosen[0])


def checking(engine, op, rows, folder):
    case, plan = case_and_plan(engine, op, rows)
    (plugin := Path(folder, "whole.py")).write_text(WHOLE)
    flags = ["--headless", "--check-only", "--timeout", "3600", "--dtype", "float16", "--plugin", str(plugin)]
    for label, name, declared in (
        ("in pieces", op.name, op),
        ("whole", "Whole", replace(op, batch_axes=None)),
    ):
        peak = peak_bytes(*flags, "--op", name, "--shape", f"x={rows},{COLUMNS}")
        estimate = dataset_bytes(declared, case) + rotation.host_bytes([plan], engine.adapter(), "hot")
        print(f"{label}: {peak / 1e9:.2f} GB in all processes, for an estimate of {estimate / 1e9:.2f} GB")


def tuning(engine, op):
    """These are counted from the plans, so they need no such GPU."""
    for kind in ("DiscreteGPU", "IntegratedGPU"):
        adapter = replace(engine.adapter(), type=kind)
        for rows in (256, 4096, 16384):
            plans = [case_and_plan(engine, op, rows)[1]] * 6
            count = rotation.affordable(plans, adapter, "cold")
            held = rotation.held_bytes(plans[:count], adapter, "cold")
            print(f"{kind}, {rows} rows: {count} candidates in turns hold {held / 1e6:.0f} MB")


if __name__ == "__main__":
    with Engine() as engine, tempfile.TemporaryDirectory() as folder:
        softmax = load_registry().op("Softmax")
        print(engine.adapter().label)
        tuning(engine, softmax)
        checking(engine, softmax, int(sys.argv[1]) if sys.argv[1:] else 32768, folder)
