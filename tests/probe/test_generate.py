"""The probe's cases, for an op whose selector is known."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import PluginError
from kconsole._features.probe.generate import outline, probe_cases
from kconsole._features.probe.selection import select_probes
from kconsole._features.probe.space import Space
from kconsole._load.cases.data import make_inputs
from kconsole._model.case import Case


def passes(problem):
    y, size = problem["y"], problem.tunables["WORKGROUP_SIZE"]
    groups = kc.ceil_div(y.size, 4 * size)
    constants = {"fast": problem.tunables["FAST"]}
    bindings = {"y": kc.write(y, 4)}
    return [
        kc.Pass(
            Path("unused"), bindings=bindings, workgroups=groups, workgroup_size=size, constants=constants
        )
    ]


def op_that_switches_after(threshold):
    def short(problem):
        return passes(problem) if problem["y"].size <= threshold else kc.Slow("long", passes(problem))

    def aligned(problem):
        return kc.Wrong("odd") if problem["y"].size % 4 else passes(problem)

    return kc.Op(
        name="test.Pair",
        inputs=[
            kc.Port("a", ("float32", "float16", "uint8"), specials=(0.0, -1.0, 1e30, math.nan)),
            kc.Port("b", like="a", specials=(2.0, math.inf)),
        ],
        outputs=[kc.Port("y", like="a"), kc.Port("extra", ("float32",), optional=True)],
        reference=lambda inputs, attrs: {"y": inputs["a"], "extra": inputs["b"]},
        variants=[short, aligned],
        tunables=(kc.WORKGROUP_SIZE, kc.Tunable("FAST", False, (False, True))),
    )


OP = op_that_switches_after(3000)


@pytest.fixture(scope="module")
def cases(engine):
    return probe_cases(OP, engine.selector)


def sizes(cases, dtype="float32"):
    return {case.outputs["y"].tensor.size for case in cases if case.outputs["y"].tensor.dtype == dtype}


def test_sizes_lie_around_the_vector_and_the_workgroup(cases):
    assert sizes(cases) & sizes(cases, "float16") >= {0, 1, 2, 3, 4, 5, 7, 8, 9, 1023, 1024, 1025}
    assert sizes(cases) >= {255, 256, 257}


@settings(max_examples=10)
@given(st.integers(1, 1_000_000))
def test_both_sides_of_any_threshold_are_probed(engine, threshold):
    switch = threshold // 4 * 4 + 4  # The first size above it that `aligned` takes.
    assert sizes(probe_cases(op_that_switches_after(threshold), engine.selector)) >= {switch - 1, switch}


def test_the_fold_is_reached_with_the_smallest_workgroup(cases):
    large = [case for case in cases if case.outputs["y"].tensor.size > 1 << 20]
    assert {case.tunables["WORKGROUP_SIZE"] for case in large} == {32}
    assert {kc.ceil_div(size, 128) for size in sizes(large)} == {65535, 65537}


def test_every_dtype_reaches_every_variant(cases):
    assert {size % 4 == 0 for size in sizes(cases, "uint8") if size > 8} == {True, False}


def test_the_ends_of_each_tunable_are_probed(cases):
    settings = {setting for case in cases for setting in case.tunables.items()}
    assert settings == {("WORKGROUP_SIZE", 32), ("WORKGROUP_SIZE", 1024), ("FAST", True)}


def test_an_optional_output_comes_and_goes(cases):
    assert {"extra" in case.outputs for case in cases} == {True, False}


@pytest.mark.parametrize(
    ("dtype", "a", "b"),
    [
        ("float32", (0, -1, 1e30, math.nan), (2, math.inf)),
        ("float16", (0, -1, math.nan), (2, math.inf)),
        ("uint8", (0,), (2,)),
    ],
)
def test_each_special_that_a_dtype_holds_meets_each_other(cases, dtype, a, b):
    case = next(c for c in cases if c.name.endswith("specials") and c.inputs["a"].tensor.dtype == dtype)
    inputs = make_inputs(case, OP)
    met = {(str(x), str(y)) for x, y in zip(inputs["a"], inputs["b"], strict=True)}
    assert met >= {(str(x), str(y)) for x in np.array(a, dtype) for y in np.array(b, dtype)}
    assert not np.isinf(inputs["a"]).any()


def test_the_cases_are_strict_json_and_the_same_each_time(engine, cases):
    again = probe_cases(OP, engine.selector)
    assert json.dumps([c.raw for c in cases], allow_nan=False) == json.dumps([c.raw for c in again])
    assert len({case.id for case in cases}) == len(cases)


def test_a_whole_id_picks_one_case(engine):
    picked = select_probes(engine, ["ai.onnx.Neg"], "ai.onnx.Neg/probe/float32-e0-n1").cases
    assert [case.name for case in picked] == ["float32-e0-n1"]


@pytest.mark.parametrize(
    ("examples", "words"),
    [
        (lambda size: 1 / 0, "ZeroDivisionError"),
        (lambda size: [(size,)], "not a kconsole.Example"),
        (lambda size: [], "gave none"),
        (lambda size: [kc.Example({"c": (size,)})], "'c', which is not an input"),
        (lambda size: [kc.Example({"a": (size,)})], "inputs.b: is missing"),
        (lambda size: [kc.Example({"a": (size,), "b": (size,)}, {"axis": 0})], "no such attribute"),
    ],
)
def test_bad_examples_are_the_plugins_fault(engine, examples, words):
    broken = replace(OP, name="test.Broken", examples=examples)
    with pytest.raises(PluginError, match=r"test_generate\.py:\d+") as caught:
        probe_cases(broken, engine.selector)
    assert words in str(caught.value)


def test_an_op_that_cannot_be_probed_stops_no_other(engine, tmp_path):
    (plugin := tmp_path / "unprobed.py").write_text(
        "import dataclasses, kconsole as kc, kconsole_ops.transpose as t\n"
        "op = dataclasses.replace(t.kconsole_family().ops[0], name='test.Bad', examples=lambda size: 1 / 0)\n"
        "kconsole_family = kc.hookimpl(lambda: kc.Family(ops=[op]))\n"
    )
    with engine.borrowed_for(plugin):
        probes = select_probes(engine, ["test.Bad", "ai.onnx.Neg"], "float32-e0-n67")
    assert [notice.kind for notice in probes.notices] == ["plugin"]
    assert {case.op for case in probes.cases} == {"ai.onnx.Neg"}


def test_nothing_is_deferred_to_a_reference_that_fails(engine):
    """One that hangs would cost a timeout for each part."""

    def deferred(op):
        return [part for part in outline(Space(op, engine.selector)) if not isinstance(part, Case)]

    op = replace(OP, examples=lambda size: [kc.Example({"a": (size,), "b": (size,)})])
    assert deferred(op)
    assert deferred(replace(op, reference=lambda inputs, attrs: 1 / 0)) == []


def test_an_op_whose_deferred_cases_fail_has_none(engine, tmp_path):
    """Only the reference can tell the shape of NonZero's output."""
    (plugin := tmp_path / "uncounted.py").write_text(
        "import dataclasses, kconsole as kc, kconsole_ops.selection as s\n"
        "op = next(op for op in s.kconsole_family().ops if op.name == 'ai.onnx.NonZero')\n"
        "counted = lambda inputs, attrs: 1 / 0 if inputs['x'].size == 72 else op.reference(inputs, attrs)\n"
        "bad = dataclasses.replace(op, name='test.Bad', reference=counted)\n"
        "kconsole_family = kc.hookimpl(lambda: kc.Family(ops=[bad]))\n"
    )
    with engine.borrowed_for(plugin):
        probes = select_probes(engine, ["test.Bad", "ai.onnx.Neg"], None)
    [notice] = probes.notices
    assert "test.Bad cannot be probed" in str(notice)
    assert "ZeroDivisionError" in str(notice)
    assert {case.op for case in probes.cases} == {"ai.onnx.Neg"}


def test_an_example_that_makes_no_sense_at_size_0_is_left_out_there(engine):
    op = replace(OP, examples=lambda size: [kc.Example({"a": (size - 1,), "b": (size - 1,)})])
    assert min(sizes(probe_cases(op, engine.selector))) == 0


def test_a_call_whose_outputs_the_shape_rule_refuses_is_left_out(engine):
    def shapes(inputs, attrs, call):
        if any(tensor.dtype == "uint8" for tensor in call.outputs.values()):
            raise kc.Invalid("outputs.y.dtype", "must be a float.")
        return dict.fromkeys(("y", "extra"), inputs["a"].shape)

    op = replace(OP, shapes=shapes, examples=lambda size: [kc.Example({"a": (size,), "b": (size,)})])
    dtypes = {case.outputs["y"].tensor.dtype for case in probe_cases(op, engine.selector)}
    assert dtypes == {"float32", "float16"}


def test_a_port_can_be_like_one_that_is_like_another(engine):
    op = replace(OP, inputs=[kc.Port("a", like="b"), kc.Port("b", like="x"), kc.Port("x")])
    mixes = {tuple(p.tensor.dtype for p in case.inputs.values()) for case in probe_cases(op, engine.selector)}
    assert mixes == {("float32",) * 3, ("float16",) * 3}


def needs_a_matrix(inputs, attrs):
    raise kc.Invalid("inputs.a.shape", "must have two extents.")


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"reference": lambda inputs, attrs: {"y": inputs["a"].sum(axis=1)}}, "axis 1 is out of bounds"),
        ({"shapes": lambda inputs, attrs: {"y": (inputs["a"].shape[1],)}}, "IndexError"),
        ({"shapes": needs_a_matrix}, "must have two extents"),
        ({"variants": [lambda problem: problem["a"].shape[1]]}, "each variant raises"),
    ],
)
def test_an_op_that_lacks_examples_and_needs_them_gets_one_hint(engine, parts, words):
    with pytest.raises(PluginError, match=r"(?s)no `examples`.*examples=lambda size") as caught:
        probe_cases(replace(OP, **parts), engine.selector)
    assert words in str(caught.value)


def test_no_case_has_more_operations_than_the_probe_can_afford(engine):
    quadratic = replace(op_that_switches_after(99_999), flops=lambda call: 100 * call["y"].size ** 2)
    linear = replace(quadratic, flops=lambda call: 100 * call["y"].size)
    assert max(sizes(probe_cases(linear, engine.selector))) >= 100_000
    affordable = sizes(probe_cases(quadratic, engine.selector))
    assert 1027 in affordable
    assert 100 * max(affordable) ** 2 < 2**31
