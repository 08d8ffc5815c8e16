"""Inputs with structure find what ordinary ones cannot, and stay in each op's domain."""

import functools
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole._features.probe.generate import probe_cases
from kconsole._features.probe.shrink import shrink
from kconsole._load.cases.data import make_inputs
from kconsole._load.cases.parse import parse_case
from kconsole._load.cases.structures import PLACES, Structure, structured
from kconsole._model.options import RunOptions
from support import blind
from support.blind.plugin import NIBBLES


def with_structure(cases):
    return [c for c in cases if any({"structure", "dist"} & port.keys() for port in c.raw["inputs"].values())]


@pytest.fixture(scope="module")
def failures(engine):
    @functools.cache
    def cases(op):
        return with_structure(probe_cases(engine.registry.op(op), engine.selector))

    def run(op, variant):
        results = engine.results(cases(op), RunOptions(variant=variant, sampling=None))
        return {c.name: (c, r) for c, r in zip(cases(op), results, strict=True) if r.status != "pass"}

    with engine.borrowed_for(blind.PLUGIN):
        yield run


@pytest.mark.parametrize(
    ("op", "variant", "name"),
    [
        ("RowSoftmax", "first_1024", "float32-e0-n4099-x-rising"),
        ("RowSoftmax", "from_minus_10000", "float32-e0-n4099-x-low"),
        ("RowSoftmax", "no_maximum", "float32-e0-n4099-x-high"),
        *(("RowSoftmax", f"skips_{place}", f"float32-e0-n4099-x-max-{place}") for place in PLACES),
        ("Nibbles", "drops_bit_7", "uint8-float32-e0-n4099-range"),
        ("Nibbles", "drops_bit_31", "uint32-float32-e0-n4099-range"),
    ],
)
def test_a_fault_that_needs_structure_is_found(failures, op, variant, name):
    assert failures(op, variant)[name][1].status == "fail"


@pytest.mark.parametrize("op", ["RowSoftmax", "Nibbles"])
def test_the_sound_kernel_passes(failures, op):
    assert failures(op, "sound") == {}


def test_a_failure_keeps_its_structure_while_it_shrinks(engine, failures):
    case, result = failures("RowSoftmax", "first_1024")["float32-e0-n4099-x-max-last"]
    assert shrink(engine, case, result, RunOptions()).case.inputs["x"].tensor.shape == (1, 1025)


def test_a_small_failure_is_spelt_out(engine, failures):
    case, result = failures("Nibbles", "drops_bit_7")["uint8-float32-e0-n4099-x-high"]
    (value,) = shrink(engine, case, result, RunOptions()).case.raw["inputs"]["x"]["data"]["values"]
    assert value >= 128


def inputs_of(engine, op):
    cases = [c for c in probe_cases(op, engine.selector) if 0 < c.inputs["x"].tensor.size < 1 << 16]
    return {case.name: make_inputs(case, op)["x"] for case in cases}


def unary(function, port=None, **more):
    def reference(inputs, attrs):
        return {"y": function(inputs["x"])}

    return replace(NIBBLES, inputs=[port or kc.Port("x", ("float32",))], reference=reference, **more)


def test_a_structure_is_as_strong_as_leaves_the_result_finite(engine):
    inputs = inputs_of(engine, unary(np.exp))
    assert inputs["float32-e0-n4099-x-high"].mean() == pytest.approx(10, abs=0.1)
    assert inputs["float32-e0-n4099-x-low"].mean() == pytest.approx(-1e5, abs=1)
    assert max(np.abs(x).max() for x in inputs_of(engine, unary(np.arccos)).values()) == 1


@pytest.mark.parametrize(("dtype", "domain"), [("float32", (2, 400)), ("int32", (3, 15)), ("uint8", (2, 2))])
def test_every_case_keeps_to_a_declared_domain(engine, dtype, domain):
    every = np.concatenate([*inputs_of(engine, unary(abs, kc.Port("x", (dtype,), domain=domain))).values()])
    assert domain[0] <= every.min() < domain[0] + 1
    assert 0.75 * domain[1] < every.max() <= domain[1]


def test_integers_that_the_op_draws_may_be_indices_and_stay_as_drawn(engine):
    op = replace(NIBBLES, draw=lambda call, rng: {"x": rng.integers(0, 5, call["x"].shape)})
    assert max(x.max() for x in inputs_of(engine, op).values()) == 4


def test_int64_takes_its_whole_range(engine):
    inputs = inputs_of(engine, unary(np.sign, kc.Port("x", ("int64",))))
    assert inputs["int64-float32-e0-n4099-x-high"].max() == 2**63 - 1
    assert inputs["int64-float32-e0-n4099-x-min-last"].argmin() == 4098


@given(array_shapes(min_dims=0, max_dims=4), st.sampled_from(PLACES), st.sampled_from([-64, 64]))
def test_an_outlier_lies_at_its_place_along_every_axis(shape, place, amount):
    x = np.random.default_rng(0).integers(-9, 10, shape).astype("int8")
    outliers = np.argwhere(np.abs(np.atleast_1d(structured(x, Structure(place, amount)))) > 9)
    assert len(outliers) >= x.size // max(shape, default=1)
    for axis, extent in enumerate(shape):
        assert {"first": 0, "middle": extent // 2, "last": extent - 1}[place] in outliers[:, axis]


@pytest.mark.parametrize(
    ("kind", "rows"), [("rising", [[1, 7, 13], [0, 9, 15]]), ("falling", [[13, 7, 1], [15, 9, 0]])]
)
def test_a_ramp_runs_along_the_longest_axis(kind, rows):
    x = np.array([[3, 1, 2], [0, 5, 4]], "float16")
    assert structured(x, Structure(kind, 10)).tolist() == rows
    assert structured(x.T, Structure(kind, 10)).T.tolist() == rows


@pytest.mark.parametrize(
    ("structure", "words"),
    [
        ("rising", "structure"),
        ({"kind": "risen"}, "rising"),
        ({"kind": "last", "amount": math.inf}, "amount"),
    ],
)
def test_a_bad_structure_is_named(structure, words):
    raw = {"name": "a", "inputs": {"x": {"dtype": "uint8", "shape": [2], "structure": structure}}}
    with pytest.raises(InputError, match=words):
        parse_case(raw, NIBBLES, stem="test")
