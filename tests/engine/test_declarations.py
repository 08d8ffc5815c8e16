from dataclasses import replace

import pytest

import kconsole as kc
from kconsole._load.cases.parse import parse_case
from kconsole._load.plugins.registry import load_registry
from kconsole._model.options import Target
from kconsole._run.engine import Engine
from support.doubling import CHECK, PLUGIN


@pytest.mark.parametrize(
    ("target", "dtypes"),
    [(Target(), kc.DTYPES), (Target(profile="baseline"), ["float16"])],
    ids=["default", "baseline"],
)
def test_every_width_moves_every_dtype_and_tail(target, dtypes):
    registry = load_registry([PLUGIN.with_name("widths.py")])
    tensors = [{"dtype": dtype, "shape": [size]} for dtype in dtypes for size in range(297, 305)]
    raws = [
        {"name": f"{t['dtype']}{t['shape']}", "inputs": {"x": t}, "outputs": {"y": t | {"tolerance": 0}}}
        for t in tensors
    ]
    with Engine(registry, target) as engine:
        cases = [parse_case(raw, registry.op("Copy"), stem="test") for raw in raws]
        results = engine.results(cases, replace(CHECK, variant="all"))
    assert len(results) == 4 * len(cases)
    assert [(r.name, r.variant, r.reason) for r in results if r.status != "pass"] == []
