"""A run as a page, and its sweeps in the headless report."""

import json
import re

import pytest

from kconsole._base.errors import Notice
from kconsole._cli.main import invoke
from kconsole._report.sweep.page import write_page
from kconsole._run.outcome import Outcome
from support.pages import HOSTILE, Page


def shapes(page, kind):
    """Those in the chart, without the one in its legend."""
    return [attrs for _, attrs in page.tags if attrs.get("class", "").split()[:1] == [kind]][:-1]


def places(attrs):
    return [tuple(map(float, place.split(","))) for place in attrs["points"].split()]


def test_the_page_draws_each_mark_where_it_belongs(swept, measured, tmp_path):
    cases = swept({"N": "2^10..2^14"})
    results = measured(cases, held=[10, 20, 40, 10, 10], streamed=[5, 10, 20, 30, 0])
    write_page(tmp_path / "r.html", Outcome(results=results), cases)
    page = Page((tmp_path / "r.html").read_text())
    held, streamed, *_ = map(places, shapes(page, "line"))
    assert held == [(0, 288), (180, 256), (360, 192), (540, 288), (720, 288)]
    assert [x for x, _ in streamed] == [0, 180, 360, 540]
    assert [{y for _, y in places(line)} for line in shapes(page, "ceiling")] == [{0}]
    assert [places(cliff) for cliff in shapes(page, "cliff")] == [held[2:4]]
    assert [(float(ring["cx"]), float(ring["cy"])) for ring in shapes(page, "overtaking")] == [(450, 240)]
    assert [cross["d"][:10] for cross in shapes(page, "failure")] == ["M720.0 320"]
    assert "streamed overtakes held between N=4,096 and 8,192" in page.texts
    assert len(page.all("tr")) == 1 + len(results)


def test_names_stay_text_and_the_page_loads_nothing(swept, measured, tmp_path):
    cases = swept({"N": [1, 2, 3]}, HOSTILE + "$N")
    outcome = Outcome(results=measured(cases, **{HOSTILE: [9, 1, 0]}), notices=[Notice("input", HOSTILE)])
    write_page(tmp_path / "r.html", outcome, cases)
    page = Page((tmp_path / "r.html").read_text())
    assert not page.all("script")
    assert not [attrs for _, attrs in page.tags if attrs.keys() & {"src", "href"}]
    assert {HOSTILE, cases[0].id} <= set(page.texts)


@pytest.mark.parametrize("speeds", [[None, None], [0, 0], [3, None]])
def test_a_run_that_timed_little_or_nothing_has_a_page_too(swept, measured, tmp_path, speeds):
    cases = swept({"N": [0, 2]})
    write_page(tmp_path / "r.html", Outcome(results=measured(cases, a=speeds), interrupted=True), cases)
    page = Page((tmp_path / "r.html").read_text())
    assert len(page.all("figure")) == (3 in speeds)
    assert any("interrupted" in text for text in page.texts)


def test_a_sweep_from_flags_gives_results_a_summary_and_a_page(tmp_path, capsys):
    files = "--html", str(tmp_path / "r.html"), "--json", str(tmp_path / "r.json")
    assert invoke(["--op", "Tanh", "--shape", "x=4,N", "--sweep", "N=64,4096", *files]) == 0
    results = json.loads((tmp_path / "r.json").read_text())["results"]
    assert [result["id"] for result in results] == [f"ai.onnx.Tanh/given/float32-4x{n}" for n in (64, 4096)]
    assert re.search(r"SWEEP Tanh float32-4xN: N from 64 to 4,096\n +\w+ peaks at", capsys.readouterr().out)
    page = Page((tmp_path / "r.html").read_text())
    assert len(page.all("circle")) == 2
    assert any("2 passed" in text for text in page.texts)
