import dataclasses
import threading

import pytest

from kconsole._base.errors import Notice
from kconsole._features.tune.case_search import PairedTiming
from kconsole._features.tune.events import Ranking, Tuned
from kconsole._features.tune.search import tune
from kconsole._load.tunings import Tuning, Tunings, key_of, record
from kconsole._model.events import RunEnded
from kconsole._model.options import Overrides, RunOptions
from kconsole._model.results import Timing

pytestmark = pytest.mark.slow


@pytest.fixture
def options(tmp_path):
    return RunOptions(tuning=tmp_path / "tunings.toml")


def outcomes(engine, cases, options, budget=300):
    return [event for event in tune(engine, cases, options, budget) if isinstance(event, Tuned)]


def test_the_winner_is_saved_and_used(racers, case_of, options):
    events = list(tune(racers, [case_of("Tunable")], options, 300))
    *_, tuned, end = events
    assert (tuned.outcome, tuned.complete, end) == ("saved", True, RunEnded(stopped=False))
    assert [s.label for s in tuned.candidates] == ["plain DETOUR=0", "plain"], "UNUSED changes no plan"
    assert [len(event.candidates) for event in events if isinstance(event, Ranking)][:2] == [1, 2]

    check = dataclasses.replace(options, sampling=None)
    namesake, other = racers.results([case_of("Tunable", name="b"), case_of("Tunable", size=512)], check)
    assert (namesake.status, namesake.tuned, namesake.tunables["DETOUR"]) == ("pass", True, 0)
    assert (other.tuned, other.tunables["DETOUR"]) == (False, 8000)


def test_a_default_that_wins_leaves_no_tuning(racers, case_of, options):
    case = case_of("Best")
    stale = Tuning(variant="sluggish", tunables={}, source="0", time_us=1, default_us=2)
    record(options.tuning, key_of(racers.adapter(), case), stale)
    (tuned,) = outcomes(racers, [case], options)
    assert tuned.outcome == "default"
    assert [(s.label, s.state) for s in tuned.candidates] == [("direct", "kept"), ("sluggish", "dropped")]
    assert not Tunings.load(options.tuning).entries


def test_bad_candidates_are_listed_and_the_search_goes_on(racers, case_of, options):
    (tuned,) = outcomes(racers, [case_of("Unruly")], dataclasses.replace(options, timeout=5))
    assert (tuned.outcome, tuned.candidates[0].variant) == ("saved", "direct")
    found = {s.variant: s for s in tuned.candidates}
    assert "illegal" not in found
    for variant, state, reason in [
        ("wrong", "wrong", "elements are wrong"),
        ("garbled", "error", "no_such_name"),
        ("raises", "error", "out of order"),
        ("crashes", "error", "crashed"),
        ("hangs", "error", "timed out"),
    ]:
        assert (found[variant].state, found[variant].time_us) == (state, None)
        assert reason in found[variant].reason


def test_a_wrong_default_is_not_hidden(racers, case_of, options):
    (tuned,) = outcomes(racers, [case_of("WrongDefault")], options)
    assert (tuned.outcome, tuned.result.status) == ("failed", "fail")
    assert not options.tuning.exists()


def test_a_narrower_search_keeps_a_better_tuning(racers, case_of, options):
    case = case_of("Tunable")
    outcomes(racers, [case], options)
    narrow = dataclasses.replace(options, overrides=(Overrides(source="--set", everywhere={"DETOUR": 4000}),))
    (tuned,) = outcomes(racers, [case], narrow)
    assert sorted(s.tunables["DETOUR"] for s in tuned.candidates) == [0, 4000, 8000]
    assert [t.tunables["DETOUR"] for t in Tunings.load(options.tuning).entries.values()] == [0]


def test_the_space_of_the_case_replaces_the_ops(racers, case_of):
    case = case_of("Tunable", tunableSpace={"DETOUR": [16000, -1], "DETOUT": [1]})
    *events, tuned, _ = tune(racers, [case], RunOptions(), 300)
    assert sorted(s.tunables["DETOUR"] for s in tuned.candidates) == [8000, 16000]
    illegal, unknown = (event.message for event in events if isinstance(event, Notice))
    assert "not -1" in illegal
    assert "DETOUT" in unknown


def test_the_budget_ends_a_vast_search(racers, case_of, options):
    (tuned,) = outcomes(racers, [case_of("Vast")], options, budget=2)
    assert tuned.candidates
    assert not tuned.complete


def test_cases_that_cannot_be_tuned_say_why(racers, case_of, options):
    cases = [case_of("Tunable", size=0), case_of("Tunable", skipGpu={"reason": "not today"})]
    empty, skipped = outcomes(racers, cases, options)
    assert (empty.outcome, skipped.outcome) == ("skipped", "skipped")
    assert "not today" in skipped.message
    assert outcomes(racers, [case_of("Tunable")], options, budget=0)[0].outcome == "out of time"


@pytest.mark.parametrize("stage", ["searching", "confirming"])
def test_a_stop_between_measurements_saves_nothing(racers, case_of, options, stage):
    events = tune(racers, [case_of("Tunable"), case_of("Best")], options, 300)
    next(event for event in events if isinstance(event, Ranking) and event.stage == stage)
    racers.stop()
    assert list(events) == [RunEnded(stopped=True)]
    assert not options.tuning.exists()


def test_a_stop_ends_a_hung_candidate(racers, case_of, options):
    events = tune(racers, [case_of("Hanging")], options, 300)
    next(event for event in events if isinstance(event, Ranking))
    threading.Timer(0.3, racers.stop).start()
    assert list(events) == [RunEnded(stopped=True)]


@pytest.mark.parametrize(
    ("time_us", "noise", "faster"), [(90, 0.01, True), (90, 0.1, False), (99, 0.0, False), (110, 0.0, False)]
)
def test_a_win_must_exceed_the_noise(time_us, noise, faster):
    def timing(median):
        return Timing(median_us=median, noise=noise, samples_us=(), batch=1, copies=1, clock="timestamp")

    assert PairedTiming(candidate=timing(time_us), default=timing(100)).faster == faster
