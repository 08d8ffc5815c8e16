"""ONNX's node tests on the real device. `-k Softmax` picks an op."""

import re
from pathlib import Path

import pytest

from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions
from support.onnx_cases import left_out, raw_case
from support.onnx_nodes import OPS, node_tests, op_of

PAGE = Path(__file__).parents[2] / "docs" / "ops" / "conformance.md"
CONVERTED = [test for test in node_tests() if not left_out(test)]


def run(raw, op, engine):
    warnings = []
    case = parse_case(raw, op, stem="onnx", warn=lambda *warning: warnings.append(warning))
    assert not warnings
    (result,) = engine.results([case], RunOptions(sampling=None))
    return result


@pytest.mark.parametrize(
    "test", CONVERTED, ids=lambda test: f"{op_of(test)}-{test.name.removeprefix('test_')}"
)
def test_node(test, registry, engine):
    op = registry.op(op_of(test))
    result = run(raw_case(test, op), op, engine)
    assert result.status == "pass", result.reason


def test_the_expected_values_decide(registry, engine):
    test = next(test for test in CONVERTED if test.name == "test_softmax_example")
    op = registry.op("Softmax")
    raw = raw_case(test, op)
    raw["outputs"]["y"]["data"]["values"][1] *= 1 + 2 * test.rtol
    assert run(raw, op, engine).status == "fail"


def test_every_bundled_op_is_covered(registry):
    assert {f"ai.onnx.{op}" for op in OPS} <= set(registry.ops)
    assert len(set(OPS)) == 83
    assert set(OPS) - {op_of(test) for test in CONVERTED} == {"SimplifiedLayerNormalization"}


def test_the_page_lists_what_is_left_out():
    page = PAGE.read_text()
    rows = re.findall(r"^\| ([^|]+) \| (`test_.+) \|$", page, re.MULTILINE)
    listed = {name: reason for reason, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert listed == {test.name: reason for test in node_tests() if (reason := left_out(test))}
    assert f"{len(CONVERTED)} of the {len(node_tests())}" in page
