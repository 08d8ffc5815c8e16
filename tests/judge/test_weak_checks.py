"""A check that a trivial output would pass says so, and is backed by a second one."""

import pytest

MOSTLY_ZERO = {"data": {"kind": "cycle", "values": [0]}}


def test_a_sound_kernel_passes_both_checks_with_a_warning(run):
    result = run("Double", "sound", [100], x={"data": {"kind": "cycle", "values": [0] * 9 + [1]}})
    assert result.status == "pass"
    assert result.warnings == (
        "Weak check: zeros would match 90% of y; also checked on the op's own inputs.",
    )
    assert [check.inputs for check in result.checks] == ["case", "drawn"]


def test_zeros_pass_the_case_and_fail_on_the_ops_own_inputs(run):
    result = run("Double", "zeros", [100], x=MOSTLY_ZERO)
    assert result.status == "fail"
    assert [(check.inputs, check.wrong) for check in result.checks] == [("case", 0), ("drawn", 100)]
    assert "which prove little" in result.reason


def test_a_loose_tolerance_does_not_carry_over_to_the_second_check(run):
    x = {"dist": "uniform", "offset": 10, "scale": 1}
    result = run("Double", "identity", [100], x=x, relTolerance=0.6)
    assert result.status == "fail"
    assert "the input x itself would match 100% of y" in result.warnings[0]


def test_a_loose_tolerance_on_the_ops_own_inputs_gets_the_second_check_too(run):
    assert run("Double", "zeros", [100], tolerance=5).status == "fail"


def test_a_tolerance_that_is_not_to_blame_carries_over(run):
    assert run("Double", "sloppy", [100], x=MOSTLY_ZERO, tolerance=1e-3).status == "pass"


@pytest.mark.parametrize("size", [10, 1000, 100_000])
def test_half_zeros_are_not_weak(run, size):
    assert run("Double", "sound", [size], x={"data": {"kind": "cycle", "values": [0, 1]}}).warnings == ()
