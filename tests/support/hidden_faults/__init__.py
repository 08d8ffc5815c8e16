"""Faults that a device can hide, planted in a copy. A comment on a line names what the sanitizer must say."""

from dataclasses import replace
from pathlib import Path

from kconsole._load.cases.parse import parse_case
from kconsole._model.options import LANES, RunOptions

FOLDER = Path(__file__).parent
PLUGIN = FOLDER / "plugin.py"
SANITIZE = RunOptions(sampling=None, lanes=LANES)
SIZE = 102
"""Two workgroups, the second not full, and a last vector with two spare lanes."""


def raw(size=SIZE):
    tensor = {"dtype": "float32", "shape": [size]}
    return {"name": "case", "inputs": {"x": tensor}, "outputs": {"y": tensor}}


def case(engine, size=SIZE):
    return parse_case(raw(size), engine.registry.op("test.Copy"), stem="test")


def run(engine, variant, size=SIZE, **options):
    [result] = engine.results([case(engine, size)], replace(SANITIZE, variant=variant, **options))
    return result
