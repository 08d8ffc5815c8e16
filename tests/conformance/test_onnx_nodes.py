"""ONNX's node tests on the real device. `-k Softmax` picks an op, and `-rs` lists what is left out."""

import fnmatch

import onnx
import pytest

from kconsole._load.cases.parse import parse_case
from kconsole._load.onnx.node import Unsupported
from kconsole._model.options import RunOptions
from support.onnx_nodes import differences, known_difference, node_tests, raw_case

BODIES = ("ai.onnx.If", "ai.onnx.Loop", "ai.onnx.Scan")


def all_tests(config):
    return node_tests(config.cache.mkdir(f"onnx-{onnx.__version__}"))


def pytest_generate_tests(metafunc):
    if "test" in metafunc.fixturenames:
        tests = all_tests(metafunc.config)
        ids = [f"{test.node.op_type}-{test.name.removeprefix('test_')}" for test in tests]
        metafunc.parametrize("test", tests, ids=ids)


def run(raw, op, engine):
    warnings = []
    case = parse_case(raw, op, stem="onnx", warn=lambda *warning: warnings.append(warning))
    assert not warnings
    (result,) = engine.results([case], RunOptions(sampling=None))
    return result


def converted(test, op):
    if reason := known_difference("onnx", test.name):
        raise Unsupported(reason)
    return raw_case(test, op)


def test_node(test, registry, engine):
    op = registry.op(test.op)
    try:
        raw = converted(test, op)
    except Unsupported as reason:
        pytest.skip(f"{test.node.op_type}: {reason}")
    result = run(raw, op, engine)
    assert result.status == "pass", result.reason


def test_the_expected_values_decide(registry, engine, pytestconfig):
    test = next(test for test in all_tests(pytestconfig) if test.name == "test_softmax_example")
    op = registry.op("Softmax")
    raw = raw_case(test, op)
    raw["outputs"]["y"]["data"]["values"][1] *= 1 + 2 * test.rtol
    assert run(raw, op, engine).status == "fail"


def test_no_op_has_all_of_its_tests_left_out(registry, pytestconfig):
    tests, covered = all_tests(pytestconfig), set(BODIES)
    for test in (test for test in tests if test.op not in covered):
        try:
            converted(test, registry.op(test.op))
        except Unsupported:
            continue
        covered.add(test.op)
    assert {test.op for test in tests} <= covered
    assert "ai.onnx.Softmax" in covered


def test_each_known_difference_names_a_test(pytestconfig):
    names = [test.name for test in all_tests(pytestconfig)]
    assert [pattern for pattern in differences("onnx") if not fnmatch.filter(names, pattern)] == []
