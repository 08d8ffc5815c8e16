"""What a failure says, for kernels whose flaw is known."""

import pytest

from kconsole._model.options import Sampling
from support.flawed import values


@pytest.mark.parametrize(
    ("flaw", "shape", "patterns", "words"),
    [
        ("idle", [300], {"never written"}, "y: 300 of 300 elements are wrong, from [0] to [299]."),
        ("no_tail", [1027], {"never written", "only the tail"}, "right but the last 3 elements"),
        ("short_grid", [1000], {"never written", "only the tail"}, "right but the last 232 elements"),
        ("no_guard", [300], {"written past the end"}, "y has 300 elements, and 1 more"),
        ("half_the_groups", [2048], {"never written", "from one workgroup onward"}, "before workgroup 4,"),
        ("from_1001", [5000], {"from one index onward"}, "right before flat index 1,001"),
        ("from_row_3", [10, 50], {"from one row onward"}, "right before row 3 of 10"),
        ("row_ends", [10, 50], {"only the tail"}, "the last 2 along axis 1"),
        ("sloppy", [3, 5], set(), "y: 1 of 15 elements is wrong, at [1, 2]."),
        ("changes_input", [10], {"an input was changed"}, "8 of 10 elements of x, first at [2]"),
        ("reads_padding", [10], {"read past the end of an input", "only the tail"}, "at [9]"),
        ("max_of_padding", [10], {"read past the end of an input", "only the tail"}, "behind the inputs"),
        ("reads_scratch", [10], {"read unwritten scratch"}, "in 10 elements of y"),
        ("max_of_scratch", [10], {"read unwritten scratch"}, "what scratch holds at the start"),
        ("spills_scratch", [10], {"written past the end"}, "scratch (scratch) has 10 elements, and 3 more"),
        ("works_once", [10], {"never written", "differs from run to run"}, "the first run was right"),
    ],
)
def test_a_flaw_is_named(run, flaw, shape, patterns, words):
    result = run("Double", flaw, shape)
    assert (result.status, set(result.patterns)) == ("fail", patterns), result.reason
    assert words in result.reason


def test_an_unfolded_grid_is_named(run):
    result = run("Double", "unfolded", [65537 * 32], tunables={"WORKGROUP_SIZE": 32})
    assert "from one workgroup onward" in result.patterns
    assert "the grid folds" in result.reason


def test_a_kernel_that_fails_only_in_batches_gets_no_time(run):
    result = run("Double", "wears_out", [10], sampling=Sampling(seconds=0.01, min_samples=3, max_samples=3))
    assert (result.status, result.patterns, result.timing) == ("fail", ("differs from run to run",), None)


def test_the_size_of_an_error_is_given_in_ulp(run):
    result = run("Double", "sloppy", [8], x=values(*range(1, 9)))
    assert "got 16.00001, want 16.0, off by 9.54e-06 (5 ULP) where 7.63e-06 is allowed" in result.reason
    (check,) = result.checks
    assert (check.wrong, check.max_ulps, check.max_share, check.worst[0].index) == (1, 5, 1.25, (7,))


def test_the_error_map_shows_the_wrong_rows(run):
    (check,) = run("Double", "from_row_3", [4, 2]).checks
    assert check.error_map == ((0, 0), (0, 0), (0, 0), (1, 1))


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("shape", [[], [1], [7], [3, 1001]])
def test_a_sound_kernel_passes(run, dtype, shape):
    result = run("Double", "sound", shape, dtype=dtype)
    assert (result.status, result.patterns, result.warnings) == ("pass", (), ())


def test_the_spare_half_word_may_be_written_and_the_next_word_may_not(run):
    assert run("Double", "no_guard", [7], dtype="float16").status == "pass"
    assert run("Double", "no_guard", [8], dtype="float16").patterns == ("written past the end",)


@pytest.mark.parametrize(
    ("dtype", "value"),
    [("float32", "NaN"), ("float16", "NaN"), ("int32", 0x7FDA7FDA), ("uint32", 0x7FDA7FDA)],
)
def test_the_poison_is_never_a_right_answer(run, dtype, value):
    x = values(value, value, value)
    assert run("Copy", "identity", [3], dtype=dtype, x=x).status == "pass"
    result = run("Copy", "idle", [3], dtype=dtype, x=x)
    assert (result.patterns, result.checks[0].wrong) == (("never written",), 3)


def test_errors_are_found_beyond_the_first_transfer(run):
    (check,) = run("Double", "no_tail", [(1 << 22) + 3]).checks
    assert [miss.index for miss in check.worst[:3]] == [((1 << 22) + i,) for i in range(3)]
