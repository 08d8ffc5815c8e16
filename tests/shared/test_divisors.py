import pytest

from support.onnx_runtime import make_case
from support.rows import passing_variants, winner


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("Pad", {"data": (270, 3, 1301)}, {"pads": [0, 1, 2, 0, 0, 1]}),
        ("Resize", {"x": (50, 97, 101)}, {"mode": "linear", "scales": [1, 1.5, 1.5]}),
        ("Conv", {"x": (2, 3, 421, 418), "w": (3, 1, 2, 2)}, {"group": 3}),
    ],
)
def test_large_work_divides_by_constants(engine, op, inputs, attrs):
    case = make_case(engine.registry.op(op), inputs, attrs)
    chosen = winner(engine, case)
    assert "/ params.extent" not in chosen.plan.steps[-1].wgsl
    passing_variants(engine, case, chosen.variant)
