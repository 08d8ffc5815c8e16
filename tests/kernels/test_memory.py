"""Workgroup memory starts as zeros, and a plain shader's bindings have guards and true lengths."""

from pathlib import Path

import pytest

from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions

FOLDER = Path(__file__).with_name("memory")


@pytest.fixture(scope="module")
def copies(engine):
    with engine.borrowed_for(FOLDER / "copies.py"):
        yield engine


def case_of(engine, size=4001):
    raw = {"name": "case", "inputs": {"x": {"dtype": "float32", "shape": [size]}}}
    return parse_case(raw, engine.registry.op("Copy"), stem="test")


def result_of(engine, variant, size=4001):
    (result,) = engine.results([case_of(engine, size)], RunOptions(variant=variant, sampling=None))
    return result


def step_of(engine, variant):
    choices = engine.plan(case_of(engine), RunOptions()).choices
    return next(choice.plan.steps[0] for choice in choices if choice.variant == variant)


@pytest.mark.parametrize("variant", ["counter", "by_parameter", "by_struct", "by_id"])
def test_workgroup_memory_starts_as_zeros(copies, variant):
    result = result_of(copies, variant)
    assert result.status == "pass", result.reason


def test_a_variant_that_declares_no_need_gets_no_zeroing(copies):
    step = step_of(copies, "undeclared")
    assert (step.zero_workgroup_memory, step.instrumented().wgsl) == (False, step.wgsl)


def test_the_step_keeps_the_shader_as_it_was_written(copies):
    step = step_of(copies, "by_id")
    assert step.wgsl == (FOLDER / "nested.wgsl").read_text() != step.instrumented().wgsl


def test_a_compile_error_keeps_its_line(copies):
    assert result_of(copies, "mistyped").reason.startswith(f"{FOLDER / 'counter.wgsl.jinja'}:8: ")


@pytest.mark.parametrize("variant", ["lengths", "pointer"])
@pytest.mark.parametrize("size", [1, 7, 64])
def test_array_length_is_the_tensors(copies, variant, size):
    result = result_of(copies, variant, size)
    assert result.status == "pass", result.reason


@pytest.mark.parametrize("variant", ["strays", "pointer_strays"])
def test_a_stray_write_is_caught_in_a_shader_that_takes_lengths(copies, variant):
    result = result_of(copies, variant)
    assert (result.status, "from flat index 4,009 to 4,009" in result.reason) == ("fail", True), result.reason


def test_a_forced_variant_does_not_pass_on_an_empty_tensor(copies):
    result = result_of(copies, "counter", 0)
    assert (result.status, "counter has nothing to run" in result.reason) == ("skip", True)
