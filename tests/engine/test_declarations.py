from dataclasses import replace

import pytest

import kconsole as kc
from kconsole._load.cases.parse import parse_case
from kconsole._model.options import Target
from support.doubling import CHECK, PLUGIN
from support.engines import EngineWithOps


@pytest.mark.parametrize(
    ("target", "dtypes"),
    [(Target(), kc.DTYPES), (Target(profile="baseline"), ["float16"])],
    ids=["default", "baseline"],
)
def test_every_width_moves_every_dtype_and_tail(target, dtypes):
    tensors = [{"dtype": dtype, "shape": [size]} for dtype in dtypes for size in range(297, 305)]
    raws = [
        {"name": f"{t['dtype']}{t['shape']}", "inputs": {"x": t}, "outputs": {"y": t | {"tolerance": 0}}}
        for t in tensors
    ]
    with EngineWithOps([PLUGIN.with_name("widths.py")], target) as engine:
        cases = [parse_case(raw, engine.registry.op("Copy"), stem="test") for raw in raws]
        results = engine.results(cases, replace(CHECK, variant="all"))
    assert len(results) == 4 * len(cases)
    assert [(r.name, r.variant, r.reason) for r in results if r.status != "pass"] == []
