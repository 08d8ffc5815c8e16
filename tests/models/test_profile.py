"""The sum and its reports, from results with made-up times."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from kconsole._cli.main import invoke
from kconsole._features.compare.runs import read_run
from kconsole._features.model.profile import profile_of
from kconsole._features.tune.budget import share_of_next
from kconsole._model.onnx_model import HalfLoss, ModelSummary, Unserved
from kconsole._model.options import RunOptions, Target
from kconsole._model.results import Result, Timing
from kconsole._report import model
from kconsole._report.result_file import write_results
from kconsole._report.sweep.page import write_page
from kconsole._run.outcome import Outcome
from support.pages import HOSTILE, Page

SUMMARY = ModelSummary(
    name=HOSTILE,
    served=16,
    folded=7,
    free=3,
    unserved=(Unserved(HOSTILE, HOSTILE, (HOSTILE,) * 4),),
    losses=(HalfLoss(HOSTILE, "Op", 0.5, HOSTILE),),
)


def timing(time_us):
    return Timing(median_us=time_us, noise=0, samples_us=(time_us,) * 9, batch=1, copies=1, clock="timestamp")


def result(op, name, count, time_us=None, copy_us=None, **keywords):
    times = {"timing": timing(time_us), "copy": timing(copy_us)} if time_us else {}
    keywords = {"status": "pass" if time_us else "fail", "variant": "plain", **times, **keywords}
    return Result(id=f"{op}/m/{name}", op=op, name=name, preset="model", nodes=(HOSTILE,) * count, **keywords)


RESULTS = [
    result("Add", "small", 10, 2.0, 4.0),
    result("Add", "large", 2, 40.0, 20.0),
    result("MatMul", "only", 3, 100.0, 25.0),
    result("Exp", "wrong", 1),
]
CASES = [SimpleNamespace(id=each.id, nodes=each.nodes, model=SUMMARY, sweep=None) for each in RESULTS]
RIVALS = [
    result("Add", "small", 10, 4.0, 4.0, variant="mine", against="plain"),
    result("Add", "large", 2, 10.0, 20.0, variant="mine", against="plain"),
    result("MatMul", "only", 3, variant="mine", against="plain"),
]


def test_the_ranking_by_op_and_by_case():
    by_op, by_case = model.rankings(profile_of(CASES, RESULTS + RIVALS), most_nodes=1)
    assert by_op.rows == (
        ("MatMul", "100 us", "3", "300 us", "75.0%", "25%", "225 us"),
        ("Add", "8.33 us", "12", "100 us", "25.0%", "60%", "40.0 us"),
    )
    assert [row[0] for row in by_case.rows] == ["MatMul only", "Add large", "Add small"]
    assert by_case.rows[2][-3:] == ("100%", "0.00 us", f"{HOSTILE} and 9 more")


def test_the_summary_says_what_was_measured_and_what_a_kernel_does_to_the_sum():
    assert list(model.summary(profile_of(CASES, RESULTS + RIVALS)))[1:] == [
        "Measured 15 nodes of the 20 that compute (75%), in 3 cases."
        " Not counted: 1 node with a failing case.",
        f"Sum: 400 us. Reaching the ceilings would save 265 us. {model.CAVEAT}",
        "With mine on 12 nodes, the sum is 360 us (-10.0%); with it only where it is faster, 340 us (-15.0%)."
        " It is wrong on 3 nodes, which keep their kernels.",
    ]


def test_where_every_variant_ran_the_fastest_that_passed_counts(tmp_path):
    variants = [result("Add", "x", 2, time, 1.0, variant=f"v{time}") for time in (None, 9.0, 3.0, 5.0)]
    assert profile_of(CASES, variants).whole.total_us == 6
    assert profile_of(CASES, variants).failed == 0
    write_results(tmp_path / "all.json", None, Target(), RunOptions(), variants)
    assert [entry.variant for entry in read_run(tmp_path / "all.json").summed.values()] == ["v3.0"]


def test_without_times_there_is_no_ranking():
    profile = profile_of(CASES, [replace(each, timing=None, copy=None) for each in RESULTS])
    assert model.rankings(profile, most_nodes=1) == []
    assert list(model.summary(profile))[-1].startswith("Checked 15 nodes of the 20")


def test_the_page_has_every_node_and_keeps_their_names_as_text(tmp_path):
    write_page(tmp_path / "p.html", Outcome(results=RESULTS), CASES)
    page = Page((tmp_path / "p.html").read_text())
    assert not page.all("script")
    assert len(page.all("details")) == 3
    assert [float(bar["width"]) for bar in page.all("rect")[:4]] == [140, 35, 46.7, 28]
    assert {"By op", "By case", "Not measured"} <= set(page.texts)


def test_result_files_have_shares_and_compare_reports_the_sum(tmp_path, capsys):
    def written(name, results):
        write_results(tmp_path / name, None, Target(), RunOptions(), results)
        return str(tmp_path / name)

    old = written("old.json", RESULTS + RIVALS[:1])
    rows = json.loads((tmp_path / "old.json").read_text())["results"]
    assert [(row["count"], row["share"]) for row in rows] == [
        (10, 0.05),
        (2, 0.2),
        (3, 0.75),
        (1, None),
        (10, None),
    ]
    faster = result("MatMul", "only", 3, 50.0, 25.0)
    invoke(["compare", old, written("new.json", [*RESULTS[:2], faster])])
    out = capsys.readouterr().out
    assert "The model's sum: 400 us to 250 us (-37.5%)." in out
    assert "other calls" not in out
    invoke(["compare", old, written("part.json", [faster])])
    assert "in 15 and 3 nodes. For those in both: 300 us to 150 us (-50.0%)." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("weights", "gpus", "share"),
    [([6, 3, 1], 1, 60), ([1, 1], 1, 50), ([0, 0, 0, 0], 1, 25), ([1, 1, 1, 1], 2, 50), ([6, 3, 1], 2, 100)],
)
def test_a_budget_goes_by_weight(weights, gpus, share):
    assert share_of_next(100, weights, gpus) == share
