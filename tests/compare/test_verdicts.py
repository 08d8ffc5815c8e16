import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._features.compare.comparison import compare
from kconsole._features.compare.runs import RecordedResult, RecordedRun, read_run

SUITE = {f"c{i}": 10.0 + i for i in range(20)}


@pytest.fixture
def verdicts(write_run):
    def judge(old, new, threshold=0.05, **options):
        runs = (read_run(write_run(stem, times, **options)) for stem, times in (("old", old), ("new", new)))
        return {row.id.rpartition("/")[2]: row.verdict for row in compare(*runs, threshold).rows}

    return judge


def unusual(found):
    return {name: verdict for name, verdict in found.items() if verdict != "same"}


def test_finds_the_cases_that_changed(verdicts):
    found = verdicts(SUITE, SUITE | {"c0": 11.0, "c10": 15.0, "c11": 21.2})
    assert unusual(found) == {"c0": "slower", "c10": "faster"}


@pytest.mark.parametrize("size", [1, 2, 5, 20, 300])
@pytest.mark.parametrize("share", [0.01, 0.3, 0.5, 1])
def test_catches_ten_percent_however_much_of_the_suite_has_it(verdicts, size, share):
    old = {f"c{i}": 10.0 + i for i in range(size)}
    slowed = list(old)[: math.ceil(size * share)]
    found = verdicts(old, old | {name: old[name] * 1.1 for name in slowed})
    assert unusual(found) == dict.fromkeys(slowed, "slower")


def test_slowdowns_of_many_sizes_are_not_taken_for_drift(verdicts):
    new = {name: time * (1.1 + 0.1 * i) for i, (name, time) in enumerate(SUITE.items())}
    assert set(verdicts(SUITE, new).values()) == {"slower"}


def test_many_gains_do_not_hide_one_loss(verdicts):
    new = {name: time / (1 + 0.1 * i) for i, (name, time) in enumerate(SUITE.items())}
    assert verdicts(SUITE, new | {"c0": 11.0})["c0"] == "slower"


def test_a_change_at_the_threshold_is_left_open(verdicts):
    assert unusual(verdicts(SUITE, SUITE | {"c0": 10.52})) == {"c0": "too noisy"}
    assert unusual(verdicts(SUITE, SUITE | {"c0": 11.0}, threshold=0.2)) == {}


@pytest.mark.parametrize("machine", [0.7, 1.3])
def test_the_copy_cancels_the_machine_and_no_more(verdicts, machine):
    new = {name: (time * machine, 8 * machine) for name, time in SUITE.items()}
    assert unusual(verdicts(SUITE, new)) == {}
    assert unusual(verdicts(SUITE, new | {"c0": (11 * machine, 8 * machine)})) == {"c0": "slower"}


def test_each_case_has_its_own_copy(verdicts):
    machine = np.random.default_rng(1).uniform(1, 1.5, len(SUITE))
    new = {name: (time * m, 8 * m) for (name, time), m in zip(SUITE.items(), machine, strict=True)}
    assert unusual(verdicts(SUITE, new | {"c0": (11 * 1.2, 8 * 1.2)})) == {"c0": "slower"}


@pytest.mark.parametrize("disturbed", [(10.0, 6.0), (13.0, 10.4)], ids=["the copy", "the copy and the case"])
def test_one_disturbed_copy_raises_no_alarm(verdicts, disturbed):
    assert unusual(verdicts(SUITE, SUITE | {"c0": disturbed})) == {"c0": "too noisy"}


def test_scattered_samples_are_too_noisy(verdicts):
    assert set(verdicts(SUITE, SUITE | {"c0": 11.5}, noise=0.2).values()) == {"too noisy"}


@pytest.mark.parametrize(("size", "drift"), [(20, 0.02), (200, 0.03), (200, 0.1)])
def test_drift_behind_tight_samples_raises_no_alarm(verdicts, size, drift):
    rng = np.random.default_rng(size)

    def rerun():
        return {f"c{i}": 10 * math.exp(rng.normal(0, drift)) for i in range(size)}

    for _ in range(10):
        assert "slower" not in verdicts(rerun(), rerun()).values()
    assert verdicts(rerun(), rerun() | {"c0": 30.0})["c0"] == "slower"


def test_a_software_adapter_is_trusted_only_with_large_changes(verdicts):
    found = verdicts({"a": 10.0, "b": 10.0}, {"a": 12.0, "b": 20.0}, type="CPU")
    assert found == {"a": "too noisy", "b": "slower"}


@pytest.mark.parametrize(
    ("time", "load", "verdict"), [(1e3, 1, "slower"), (1e3, 2, "too noisy"), (3e4, 2, "slower")]
)
def test_a_busy_cpu_leaves_runs_below_a_time_slice_in_doubt(verdicts, time, load, verdict):
    assert verdicts({"a": (time, time)}, {"a": (2 * time * load, time * load)}, type="CPU") == {"a": verdict}


def test_samples_taken_in_turns_cancel_in_pairs():
    def run(kernel):
        copies = (10.0, 20.0, 12.0, 30.0, 15.0, 11.0, 25.0, 14.0, 18.0)
        samples = tuple(kernel * copy for copy in copies)
        times = {"time_us": kernel * 15, "samples_us": samples, "copy_us": 15, "copy_samples_us": copies}
        return RecordedRun(results=(RecordedResult(id="a", status="pass", **times),))

    assert compare(run(1.0), run(1.1)).rows[0].verdict == "slower"


def test_intervals_widen_with_the_number_of_comparisons(write_run):
    run = read_run(write_run("run", SUITE))
    alone = RecordedRun(results=run.results[:1])
    highs = [
        c.rows[0].change.high for c in (compare(alone, alone), compare(run, run), compare(run, run, runs=9))
    ]
    assert highs[0] < highs[1] < highs[2]


def test_statuses(verdicts):
    old = {"a": 9.0, "b": 9.0, "c": "fail", "d": "error", "e": 9.0, "f": 9.0, "g": "skip", "h": "skip"}
    new = {"a": "fail", "b": "error", "c": "error", "d": 9.0, "e": "skip", "g": "fail", "h": 9.0}
    assert verdicts(old, new | {"i": 9.0, "j": "fail"}) == {
        **dict.fromkeys("abgj", "newly failing"),
        "c": "still failing",
        "d": "fixed",
        "e": "skipped",
        "f": "missing",
        "h": "not timed",
        "i": "added",
    }


def entry(variant, time, copy=8.0, nbytes=1e6, id="op/bench/a"):
    return RecordedResult(
        id=id,
        status="pass",
        variant=variant,
        time_us=time,
        samples_us=(time,) * 9,
        copy_us=copy,
        bytes=nbytes,
    )


def test_variants_are_matched_only_where_a_case_has_several():
    one, other = RecordedRun(results=(entry("x", 10),)), RecordedRun(results=(entry("y", 20),))
    both = RecordedRun(results=(entry("y", 20), entry("x", 10)))
    assert [row.verdict for row in compare(one, other).rows] == ["slower"]
    assert {row.variant: row.verdict for row in compare(one, both).rows} == {"x": "same", "y": "added"}
    assert compare(one, both).find("op/bench/a", "x").new.time == 10


def test_a_copy_of_another_size_cancels_nothing():
    comparison = compare(
        RecordedRun(results=(entry("x", 10),)), RecordedRun(results=(entry("x", 20, copy=16, nbytes=2e6),))
    )
    assert comparison.rows[0].change.ratio == pytest.approx(2)
    assert "no copy in common" in comparison.warnings[0]


TIMES = st.floats(1e-3, 1e9)


@given(st.lists(st.tuples(TIMES, TIMES, TIMES, TIMES), min_size=1, max_size=12))
def test_swapping_the_runs_inverts_every_interval(rows):
    old = RecordedRun(results=tuple(entry("x", t, c, id=str(i)) for i, (t, c, _, _) in enumerate(rows)))
    new = RecordedRun(results=tuple(entry("x", t, c, id=str(i)) for i, (_, _, t, c) in enumerate(rows)))
    for there, back in zip(compare(old, new).rows, compare(new, old).rows, strict=True):
        assert there.change.low < there.change.ratio < there.change.high
        assert there.change.low * back.change.high == pytest.approx(1)
