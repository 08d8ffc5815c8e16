"""What ports, references and shape rules can do, on wgpu and in Chromium."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole._features.probe.generate import probe_cases
from kconsole._load.cases.data import make_inputs
from kconsole._load.cases.outputs import Declared, output_dtypes
from kconsole._model.options import RunOptions
from kconsole._report.figures import signature
from support.case_files import values

WIDTHS = [f"width_{width}" for width in (1, 2, 4, 8)]
ENDS = ["9223372036854775807", "-9223372036854775808", "9007199254740993", -1]


def tensor(dtype, *shape, **keys):
    return {"dtype": dtype, "shape": shape, **keys}


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["uint8", "int8", "bool"])
def test_packed_bytes_move_at_every_width_and_tail(either, dtype):
    for variant in WIDTHS:
        for size in (1, 300, 301, 302, 303, 305):
            result = either.passed("CopyBytes", {"x": tensor(dtype, size, dist="uniformBits")}, variant)
            assert (result.bytes, result.warnings) == (2 * size, ())


@pytest.mark.parametrize("byte", [0xDA, 0xAD, 0])
def test_a_missing_byte_fails_whatever_it_should_hold(either, byte):
    result = either.result("CopyBytes", {"x": tensor("uint8", 9, dist="constant", value=byte)}, "skips_one")
    assert (result.status, "never written" in result.patterns) == ("fail", True)


def test_a_byte_past_the_last_word_fails(either):
    assert (
        "written past the end"
        in either.result("CopyBytes", {"x": tensor("uint8", 9, **values(*range(9)))}, "overruns").patterns
    )


def test_four_bit_weights_count_their_real_bytes_and_the_ops_flops(either):
    inputs = {"a": (64,), "b": tensor("uint8", 10, 32)}
    result = either.passed("FourBits", inputs)
    assert (result.bytes, result.flops) == (64 * 4 + 10 * 32 + 10 * 4, 2 * 10 * 64)
    assert signature(either.case("FourBits", inputs)) == "u4[10,64]"


def test_a_cases_metric_goes_before_the_ops(native):
    metrics = [{"type": "gflops", "value": "numel(shapes.y)"}]
    result = native.passed("FourBits", {"a": (8,), "b": tensor("uint8", 3, 4)}, bench={"metrics": metrics})
    assert (result.flops, result.bytes) == (3, 56)


def test_int64_moves_at_every_width(either):
    for variant in WIDTHS:
        either.passed("CopyInt64", {"x": tensor("int64", 301)}, variant)
        pinned = tensor("int64", 4, **values(*ENDS))
        assert either.passed("CopyInt64", {"x": pinned}, variant, outputs={"y": pinned}).bytes == 64


def test_no_bit_of_an_int64_is_lost_to_a_float(either):
    assert either.result("CopyInt64", {"x": tensor("int64", 9)}, "low_word").status == "fail"
    result = either.result("CopyInt64", {"x": tensor("int64", 1, **values(ENDS[0]))}, "off_by_one")
    assert "got 9223372036854775806, want 9223372036854775807, off by 1 " in result.reason


@given(st.integers(-(2**63), 2**63 - 1), st.integers(-(2**63), 2**63 - 1), st.integers(2, 50))
def test_an_int64_linspace_is_exact(native, start, end, size):
    data = {"kind": "linspace", "start": str(start), "end": end}
    case = native.case("CopyInt64", {"x": tensor("int64", size, data=data)})
    got = make_inputs(case, native.registry.op("CopyInt64"))["x"].tolist()
    assert (got[0], got[-1]) == (start, end)
    assert all(2 * abs((n - start) * (size - 1) - i * (end - start)) <= size - 1 for i, n in enumerate(got))


@pytest.mark.parametrize(
    ("value", "words"), [(1e19, "lost digits"), (str(2**63), "at most"), ("1.5", "a whole number")]
)
def test_a_bad_int64_is_named(native, value, words):
    with pytest.raises(InputError, match=rf"inputs.x.data.values\[1\]: .*{words}"):
        native.case("CopyInt64", {"x": tensor("int64", 2, **values(0, value))})


def test_a_released_set_of_dtypes_has_gained_none():
    assert "int64" not in (*kc.DTYPES, *kc.INTEGERS)


CACHE = {"past": (100, 16), "row": (16,), "at": tensor("uint32", **values(7))}


def test_a_cache_is_appended_to_in_place_and_timed_in_batches(either):
    result = either.passed("Append", CACHE, timed=True)
    assert (result.variant, result.bytes, result.warnings) == ("in_place", 128, ())
    assert signature(either.case("Append", CACHE)) == "f32[16]"


def test_an_output_of_another_shape_gets_its_own_buffer(either):
    assert either.passed("Append", CACHE, outputs={"present": {"shape": [101, 16]}}).variant == "grows"


@pytest.mark.parametrize(
    ("variant", "pattern"),
    [
        ("idle", "never written"),
        ("nudges", "written outside the result"),
        ("overruns", "written past the end"),
    ],
)
def test_a_wrong_write_to_a_cache_fails_even_within_the_tolerance(either, variant, pattern):
    result = either.result("Append", CACHE, variant, tolerance=0.002)
    assert (result.status, pattern in result.patterns) == ("fail", True), result.reason


def test_an_append_that_changes_nothing_is_a_weak_check(native):
    ones = {name: tensor("float32", *CACHE[name], dist="constant", value=1) for name in ("past", "row")}
    assert "past itself would match 100%" in native.passed("Append", CACHE | ones).warnings[0]
    assert native.result("Append", CACHE | ones, "idle").status == "fail"


@pytest.mark.parametrize("cache", ["cold", "hot"])
def test_a_kernel_that_feeds_on_its_result_gets_fresh_inputs_for_each_timed_run(either, cache):
    result = either.passed("Accumulate", {"state": (999,), "x": (999,)}, timed=True, cache=cache)
    assert [check.port for check in result.checks] == ["state"]
    assert result.timing.batch <= max(result.timing.copies - 1, 1)


def test_an_output_that_has_its_inputs_name_cannot_have_another_shape(native):
    with pytest.raises(InputError, match=r"outputs.state: is written in place, so it must be float32\[4\]"):
        native.case("Accumulate", {"state": (4,), "x": (4,)}, outputs={"state": {"shape": [5]}})


def test_the_declared_output_and_other_ports_reach_the_ops_functions(either):
    inputs = {"x": (3,), "at": tensor("uint32", 50)}
    assert either.passed("GatherAndRepeat", inputs, outputs={"y": {"shape": [7, 11]}}).warnings == ()
    with pytest.raises(InputError, match=r"outputs.y.shape: is missing, and the op cannot work it out"):
        either.case("GatherAndRepeat", inputs)


def test_a_reference_rounds_in_stages(either):
    inputs = {"x": tensor("float16", 999)}
    either.passed("Cube", inputs, "in_stages", tolerance=0)
    assert either.result("Cube", inputs, "at_once", tolerance=0).status == "fail"


def test_an_outputs_dtype_follows_the_ops_rule(native):
    inputs = {"x": tensor("float16", 2, 3)}
    assert native.case("Cube", inputs, attrs={"to": "float32"}).outputs["y"].tensor == kc.Tensor(
        "y", "float32", (2, 3)
    )
    assert "no kernel for float64 y" in native.case("Cube", inputs, attrs={"to": "float64"}).skip
    with pytest.raises(InputError, match=r"outputs.y.dtype: is float32, but test.Cube gives float16"):
        native.case("Cube", inputs, outputs={"y": {"dtype": "float32"}})
    with pytest.raises(InputError, match=r"outputs.output.dtype: is missing, and the op cannot"):
        native.case("ConstantOfShape", {"input": tensor("uint32", 1, **values(3))})
    with pytest.raises(InputError, match="Is 'ouputs' meant to be 'outputs'"):
        native.case("Cube", inputs, ouputs={})


def test_an_extent_follows_the_data(either):
    inputs = {"x": tensor("float32", 5, **values(1, -1, 0, 2, 3))}
    assert either.passed("Positive", inputs).checks[0].shape == (3,)
    either.passed("Positive", inputs, outputs={"y": {"shape": [3]}})
    assert 400 < either.passed("Positive", {"x": (1000,)}).checks[0].shape[0] < 600
    for count in (0, 4):
        result = either.result("Positive", inputs, outputs={"y": {"shape": [count]}})
        assert (result.status, result.cause) == ("error", "input")
        assert result.reason == f"outputs.y.shape: is [{count}], but these inputs give [3]."


def test_a_weak_case_keeps_the_input_that_decides_the_extent_for_its_second_check(native):
    inputs = {
        "x": tensor("float32", 99, dist="constant", value=0),
        "keep": tensor("bool", 99, dist="constant", value=1),
    }
    assert native.passed("Compress", inputs, "right").warnings == ()
    assert native.result("Compress", inputs, "zeros").status == "fail"
    (warning,) = native.passed("Positive", {"x": tensor("float32", 99, **values(1, *[0] * 98))}).warnings
    assert warning.endswith("other inputs would give another extent.")


def test_a_failure_of_the_probe_shrinks_where_an_extent_follows_the_data(native):
    run = kc.run(
        plugin=native.plugins[0], preset="probe", op="Compress", variant="zeros", k="*/float32-bool-e0-n67"
    )
    assert "Smallest failing case: x float32[1]" in run.results[0].reason


def test_a_result_that_happens_to_equal_the_old_value_keeps_its_tolerance(native):
    assert (
        native.passed("RootInPlace", {"state": tensor("float32", 3, **values(1, 4, 1))}).checks[0].max_ulps
        > 0
    )


def test_packed_bytes_are_drawn_from_their_whole_range(native):
    case = native.case("FourBits", {"a": (64,), "b": tensor("uint8", 99, 32)})
    assert len(np.unique(make_inputs(case, native.registry.op("FourBits"))["b"])) == 256


@pytest.mark.parametrize(
    ("op", "variant"),
    [
        ("CopyBytes", "width_2"),
        ("CopyInt64", "width_4"),
        ("Append", "in_place"),
        ("Accumulate", "adds"),
        ("GatherAndRepeat", "picks"),
        ("Positive", "in_order"),
        ("Compress", "right"),
        ("RootInPlace", "nearly"),
        ("Split", "parts"),
    ],
)
def test_the_probe_serves_each_kind_of_op(native, op, variant):
    cases = [
        c
        for c in probe_cases(native.registry.op(op), native.selector)
        if (max(t.size for t in c.tensors) < 999 or c.name.endswith(("-range", "-high", "-max-last")))
        and any(port.tensor.size for port in c.outputs.values())
    ]
    results = native.results(cases, RunOptions(variant=variant))
    assert len(results) > 15
    assert [(r.name, r.reason) for r in results if r.status != "pass"] == []


@given(st.floats(-(2.0**63), 2.0**63, exclude_max=True))
def test_rounding_to_int64_keeps_every_digit_of_a_float(number):
    assert kc.round_to(np.float64(number), "int64") == round(number)


@pytest.mark.parametrize(("given", "wanted"), [(None, "float16"), ("float32", "float32")])
def test_an_output_like_an_absent_input_defaults_to_the_first_dtype_that_fits(given, wanted):
    op = kc.Op(
        name="com.example.Cache",
        inputs=[kc.Port("at", ("uint32",)), kc.Port("x"), kc.Port("past", optional=True)],
        outputs=[kc.Port("present", like="past")],
        reference=lambda inputs, attrs: {"present": inputs["x"]},
        variants=[],
    )
    inputs = {"at": kc.Tensor("at", "uint32", (3,)), "x": kc.Tensor("x", "float16", (3,))}
    assert output_dtypes(op, inputs, None, {"present": Declared(given)}) == {"present": wanted}
