"""A kernel must not depend on what its outputs or its scratch hold at the start."""

import pytest

from support import atomics, flawed

HELD = "depends on what the output held"
FOLDS = [
    ("Least", "uint32", (7, 3, 9)),
    ("Least", "uint32", (2**32 - 2, 2**32 - 3)),
    ("Least", "int32", (7, 3, 9)),
    ("Least", "int32", (7, -3, 9)),
    ("Least", "int32", (7, 1 - 2**31)),
    ("Most", "uint32", (7, 3, 9)),
    ("Most", "uint32", (7, 2**32 - 2)),
    ("Most", "int32", (7, 2**31 - 2)),
]


@pytest.fixture(scope="module")
def fold(engine):
    def run(op, variant, dtype, x, size=None):
        data = {"data": {"kind": "cycle", "values": list(x)}}
        return flawed.run(engine, op, variant, [size or len(x)], dtype=dtype, x=data, y={"shape": [1]})

    with engine.borrowed_for(atomics.PLUGIN):
        yield run


@pytest.mark.parametrize(("op", "dtype", "x"), FOLDS)
def test_a_fold_into_an_element_that_nothing_set_fails(fold, op, dtype, x):
    assert fold(op, "sound", dtype, x).status == "pass"
    assert HELD in fold(op, "unset_output", dtype, x).patterns
    assert "read unwritten scratch" in fold(op, "unset_scratch", dtype, x).patterns


def test_a_kernel_that_counts_on_zeros_is_told_so(fold):
    result = fold("Total", "unset_output", "int32", (1, 2, 3))
    assert result.patterns == (HELD,)
    assert "right only when the outputs start as zeros" in result.reason


def test_a_large_plan_with_atomics_is_run_on_the_extremes_too(fold):
    assert fold("Least", "unset_output", "int32", (7, -3), size=(1 << 22) + 64).patterns == (HELD,)


def test_a_kernel_that_counts_on_zeroed_scratch_is_told_so(fold):
    result = fold("Total", "unset_scratch", "int32", (1, 2, 3))
    assert result.patterns == ("read unwritten scratch",)
    assert "right only when scratch starts as zeros" in result.reason
