"""`--jobs`, and identical GPUs."""

import json
import signal
from pathlib import Path

import psutil
import pytest

import kconsole as kc
from kconsole._cli.main import invoke
from kconsole._features.probe.generate import probe_cases
from kconsole._features.session import Session
from kconsole._load.tunings import Tunings
from kconsole._model.options import Placement, Selection, Target
from support.devices import results_in, until, write_cases
from support.doubling import start, survivors

pytestmark = pytest.mark.slow


def verdicts(run):
    return [(r.id, r.variant, r.status, r.reason, r.findings, r.reproduce) for r in run.results], run.warnings


def test_the_verdicts_and_their_order_are_those_of_one_job(log):
    write_cases("ponder", "wrong", "", "typo", "abort", "", "")
    one, three = (kc.run("cases.json", plugin="plugin.py", check_only=True, jobs=jobs) for jobs in (1, 3))
    assert [r.status for r in one.results] == ["pass", "fail", "pass", "error", "error", "pass", "pass"]
    assert verdicts(three) == verdicts(one)


def test_a_sanitised_probe_has_the_cases_and_the_coverage_of_one_job():
    one, two = (kc.run(preset="probe", op=["Neg", "Abs"], lanes=8, jobs=jobs) for jobs in (1, 2))
    assert one.ok
    assert sum("sanitised cases ran" in warning for warning in one.warnings) == 2
    assert verdicts(two) == verdicts(one)


def test_jobs_that_share_the_making_of_a_probe_give_its_cases_in_order(engine):
    ops = ["ai.onnx.NonZero", "ai.onnx.BitShift"]
    whole = [case.raw for op in ops for case in probe_cases(engine.registry.op(op), engine.selector)]
    with Session(Selection(presets=("probe",), ops=tuple(ops)), Target(), Placement(jobs=3)) as session:
        shared = sorted(session.cases(), key=lambda case: ops.index(case.op))
    assert [case.raw for case in shared] == whole


def test_checks_overlap_and_timing_overlaps_nothing(log):
    """The first two end only if they run at once."""
    write_cases("meet", "meet", "", "ponder", "", "ponder", "ponder")
    run = kc.run("cases.json", plugin="plugin.py", jobs=3)
    assert run.ok
    assert all(result.time_us for result in run.results)
    assert len({entry["pid"] for entry in log.entries("timing")}) > 1
    assert log.overlaps() == []


def test_a_crash_beside_other_jobs_counts_only_if_it_comes_again_alone(log):
    write_cases("abort-once", "")
    assert kc.run("cases.json", plugin="plugin.py", check_only=True, jobs=2).ok
    assert len(log.entries("abort-once")) == 2


def test_an_interrupt_keeps_what_finished_out_of_turn_and_ends_the_workers(log):
    arguments = write_cases("hold", "", "wrong", "hold", "")
    with start(*arguments, "--check-only", "--jobs", 2, "--json", "r.json") as process:
        until(lambda: len(log.entries("hold")) == 2)
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, err) == (130, "")
    assert "1 passed, 1 failed, 0 erred, 0 skipped; interrupted" in out
    assert [result["name"] for result in results_in("r.json")] == ["1-plain", "2-wrong"]
    assert survivors(workers) == []


@pytest.mark.parametrize("jobs", [0, 257, 1.5, "2"])
def test_a_bad_number_of_jobs_is_refused(jobs):
    with pytest.raises(kc.KconsoleError, match="jobs must be a whole number from 1 to 256"):
        kc.run(op="Neg", jobs=jobs)


def test_identical_gpus_are_told_apart(log, twins, capsys):
    assert invoke(["adapters"]) == 0
    assert f"{twins}:1 " in capsys.readouterr().out
    arguments = [*write_cases("meet", "meet"), "--check-only", "--jobs", "2", "--json", "r.json"]
    assert invoke([*arguments, "--adapter", "vulkan:1"]) == 0
    assert json.loads(Path("r.json").read_text())["device"]["index"] == 1
    assert [result["gpu"] for result in results_in("r.json")] == [1, 1]
    assert invoke([*arguments, "--adapter", "vulkan:2"]) == 3
    assert (
        f"no adapter matches 'vulkan:2'.\nThese were found:\n  {twins}\n  {twins}:1"
        in capsys.readouterr().err
    )


def test_identical_gpus_share_a_run_and_a_failure_names_its_own(log, twins):
    write_cases("meet", "meet", *["wrong"] * 12)
    results = kc.run("cases.json", plugin="plugin.py", check_only=True, jobs=2).results
    assert {result.gpu for result in results[:2]} == {0, 1}
    assert {(r.gpu, f"{twins}:1" in r.reproduce) for r in results[2:]} == {(0, False), (1, True)}


def test_identical_gpus_share_a_tune_and_its_tunings(log, twins):
    arguments = write_cases("", "", op="Sluggish")
    assert invoke(["tune", *arguments, "--jobs", "4", "--budget", "300", "--json", "r.json"]) == 0
    assert {result["gpu"] for result in results_in("r.json")} == {0, 1}
    assert [tuning.tunables for tuning in Tunings.load(Path("tunings.toml")).entries.values()] == [
        {"DETOUR": 0}
    ] * 2
    assert log.overlaps() == []
    assert invoke([*arguments, "--check-only", "--adapter", "vulkan:1", "--json", "r.json"]) == 0
    assert [result["tuned"] for result in results_in("r.json")] == [True, True]
