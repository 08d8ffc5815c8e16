"""The rules of checking. A copy makes the device return chosen values, and the case pins others."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from kconsole._worker.check.layout import span
from kconsole._worker.check.rule import Rule, measure
from support.flawed import values

ULP = 2.0**-23
INF = "Infinity"


@pytest.mark.parametrize(
    ("dtype", "got", "want", "keys", "status"),
    [
        ("float32", 1 + 4 * ULP, 1, {}, "pass"),
        ("float32", 1 + 5 * ULP, 1, {}, "fail"),
        ("float16", 1 + 2**-10, 1, {}, "pass"),
        ("float16", 1 + 2**-9, 1, {}, "fail"),
        ("float32", 0, 1e-39, {}, "pass"),
        ("float32", 0, 2e-38, {}, "fail"),
        ("float16", 0, 3e-5, {}, "pass"),
        ("float16", 0, 7e-5, {}, "fail"),
        ("float32", 0, 1e-39, {"tolerance": 0}, "fail"),
        ("float32", -0.0, 0, {"tolerance": 0}, "pass"),
        ("float32", 1 + ULP, 1, {"tolerance": 0}, "fail"),
        ("float32", 1 + ULP, 1, {"tolerance": 1e-12}, "pass"),
        ("float32", 1 + 2 * ULP, 1, {"tolerance": 1e-12}, "fail"),
        ("float32", 1 + ULP, 1, {"tolerance": 1e-12, "relTolerance": 0}, "fail"),
        ("float32", 1 + ULP, 1, {"relTolerance": 1e-12}, "fail"),
        ("float32", 1e-30, 0, {"relTolerance": 0.5}, "fail"),
        ("float32", 11.5, 8, {"tolerance": 1.5, "relTolerance": 0.25}, "pass"),
        ("float32", 11.6, 8, {"tolerance": 1.5, "relTolerance": 0.25}, "fail"),
        ("float32", INF, INF, {}, "pass"),
        ("float32", "-Infinity", INF, {"relTolerance": 10}, "fail"),
        ("float32", 3e38, INF, {"relTolerance": 10}, "fail"),
        ("float16", INF, 65504, {"tolerance": 1e30}, "fail"),
        ("float32", "NaN", "NaN", {"allowNaN": True}, "pass"),
        ("float32", "NaN", "NaN", {}, "fail"),
        ("float32", "NaN", 1, {"allowNaN": True, "tolerance": 1e30}, "fail"),
        ("float32", 1, "NaN", {"allowNaN": True}, "fail"),
        ("uint32", 4000000001, 4000000000, {}, "fail"),
        ("uint32", 4000000001, 4000000000, {"tolerance": 1}, "pass"),
        ("int32", 3, 2, {"tolerance": 0.5}, "fail"),
        ("int32", -(2**31), 2**31 - 1, {"tolerance": 1}, "fail"),
        ("int8", -128, -128, {}, "pass"),
        ("bool", 1, 0, {}, "fail"),
    ],
)
def test_pinned_values_decide(run, dtype, got, want, keys, status):
    result = run("Copy", "identity", [1], dtype=dtype, x=values(got), y=values(want) | keys)
    assert result.status == status, result.reason


@pytest.mark.parametrize(("got", "want"), [(-0.0, 0.0), (0.0, 1e-39)])
def test_exact_means_the_same_bits(run, got, want):
    assert run("Exact", "identity", [1], x=values(got), y=values(want)).status == "fail"
    assert run("Exact", "identity", [1], x=values(got), y=values(got)).status == "pass"


def test_a_pinned_nan_without_permission_is_explained(run):
    assert "allowNaN" in run("Copy", "identity", [1], x=values("NaN"), y=values("NaN")).reason


@given(st.data(), st.sampled_from([16, 32]), st.integers(0, 6), st.sampled_from([0, 0.25, 2**-12]))
def test_the_rule_agrees_with_exact_arithmetic(data, width, ulps, relative):
    dtype = np.dtype(f"float{width}")
    want = data.draw(arrays.arrays(dtype, 20, elements=st.floats(-1024, 1024, width=width)))
    steps = data.draw(arrays.arrays(np.int16, 20, elements=st.integers(-8, 8)))
    got = (want + steps * np.spacing(want)).astype(dtype)
    rule = Rule(dtype=dtype.name, ulps=ulps, relative=relative, origin="")
    expected = [
        abs(Fraction(g) - Fraction(w)) <= ulps * Fraction(ulp) + Fraction(relative) * abs(Fraction(w))
        for g, w, ulp in zip(got.tolist(), want.tolist(), np.spacing(abs(want)).tolist(), strict=True)
    ]
    assert (measure(rule, got, want, np.asarray).share <= 1).tolist() == expected


def test_a_bound_that_is_not_finite_excuses_no_special_value():
    got, want = np.float32([math.inf, math.nan, 2, 2]), np.float32([1, 1, 1, 1])
    each = np.array([math.inf, math.inf, math.nan, 1])
    errors = measure(Rule(dtype="float32", each=each, origin=""), got, want, np.asarray)
    assert (errors.share <= 1).tolist() == [False, False, False, True]


@given(st.data(), arrays.array_shapes(min_dims=0, max_dims=4, max_side=5))
def test_a_span_of_any_view_is_that_part_of_its_elements(data, shape):
    kept = [data.draw(st.sampled_from([1, extent])) for extent in shape]
    view = np.broadcast_to(np.arange(math.prod(kept)).reshape(kept), shape)
    view = view.transpose(data.draw(st.permutations(range(len(shape)))))
    start = data.draw(st.integers(0, view.size - 1))
    stop = data.draw(st.integers(start + 1, view.size))
    assert span(view, start, stop).tolist() == view.flatten()[start:stop].tolist()
