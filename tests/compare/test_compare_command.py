import json
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from kconsole._features.compare.runs import read_run, run_of
from kconsole._model.options import RunOptions, Sampling, Target
from kconsole._report.result_file import write_results
from support.pages import HOSTILE, Page

STORED = Path(__file__).parent / "stored" / "format-1.json"
OLD = {"a": 10.0, "b": 20.0, "c": 40.0}


@pytest.mark.parametrize(
    ("new", "flags", "status"),
    [
        (OLD, [], 0),
        (OLD | {"a": 5.0}, [], 0),
        (OLD | {"a": 11.0}, [], 4),
        (OLD | {"a": 11.0}, ["--threshold", "20%"], 0),
        (OLD | {"a": 10.5}, ["--threshold", "1.5"], 4),
        (OLD | {"a": 11.0, "b": "fail"}, [], 1),
        ({"a": 10.0, "d": 10.0}, [], 0),
        ({"d": 10.0}, [], 2),
        ({"a": "skip"}, [], 2),
        ({}, [], 2),
        (OLD, ["--threshold", "nan"], 2),
        (OLD, ["--threshold", "-1"], 2),
    ],
)
def test_exit_status(write_run, run_compare, new, flags, status):
    assert run_compare(write_run("old", OLD), write_run("new", new), *flags)[0] == status


def test_prints_each_case_and_the_mean(write_run, run_compare):
    old = write_run("old", OLD | {"gone": 9.0, "broken": 9.0})
    _, out, err = run_compare(old, write_run("new", OLD | {"a": 80.0, "fresh": 9.0, "broken": "error"}))
    assert re.search(r"bench/a +10.0 us +80.0 us +1.250x +10.00x +\+700.0% +\+6\S+ to \+7\S+ +slower", out)
    assert re.search(r"bench/b .* same", out)
    assert re.search(r"bench/gone .* missing", out)
    assert re.search(r"bench/fresh .* added", out)
    assert re.search(r"bench/broken .* newly failing +because of broken", out)
    assert "Geometric mean of the change in time: +100.0%" in out
    assert err == ""


def test_a_row_shows_the_figures_that_its_change_comes_from(write_run, run_compare, tmp_path):
    old = write_run("old", {"a": (69.7, 50.0), "b": (10.0, None)})
    new = write_run("new", {"a": (362.0, 173.5), "b": (69.4, None)})
    _, out, _ = run_compare(old, new, "--markdown", tmp_path / "r.md", "--html", tmp_path / "r.html")
    page = " ".join(Page((tmp_path / "r.html").read_text()).texts)
    for report in (out, (tmp_path / "r.md").read_text().replace("|", " "), page):
        words = " ".join(report.split())
        assert "old new old/copy new/copy change" in words
        assert "69.7 us 362 us 1.394x 2.086x +49.7%" in words
        assert re.search(r"10.0 us 69.4 us - - \+100.0% .* `?over the typical copy's \+247.0%", words)


def test_without_copies_the_change_is_that_of_the_times(write_run, run_compare):
    _, out, _ = run_compare(write_run("old", {"a": (10.0, None)}), write_run("new", {"a": (30.0, None)}))
    assert re.search(r"10.0 us +30.0 us +\+200.0%", out)


@pytest.mark.parametrize(
    ("change", "word"),
    [({"name": "Other"}, "device"), ({"driver": "9"}, "driver"), ({"cache": "hot"}, "cache mode")],
)
def test_warns_of_unlike_runs(write_run, run_compare, change, word):
    status, _, err = run_compare(write_run("old", OLD), write_run("new", OLD, **change))
    assert status == 0
    assert err.count("warning") == 1
    assert f"The {word} differs" in err


def test_several_machines_stand_side_by_side(write_run, run_compare):
    small = write_run("small", {name: (time * 3, 24.0) for name, time in OLD.items()}, name="Small GPU")
    cpu = write_run("cpu", {"a": (5000.0, 4000.0)}, name="llvmpipe", type="CPU")
    status, out, _ = run_compare(write_run("old", OLD), small, cpu)
    assert status == 0
    assert re.search(r"Big GPU.*Small GPU.*llvmpipe via Vulkan \(software\)", out)
    assert re.search(r"bench/a +10.0 us +0.80 +30.0 us +0.80 +5.00 ms +0.80", out)


def test_any_new_file_can_fail_the_gate(write_run, run_compare):
    assert run_compare(write_run("old", OLD), write_run("one", OLD), write_run("two", {"a": 20.0}))[0] == 4


def test_names_stay_text_in_every_report(write_run, run_compare, tmp_path):
    old = write_run("old", {HOSTILE: 10.0, "\x1b[2J\n\ud800": 9.0}, name=HOSTILE)
    new = write_run("new", {HOSTILE: 20.0, "\x1b[2J\n": 9.0}, driver=HOSTILE)
    status, out, _ = run_compare(old, new, "--markdown", tmp_path / "r.md", "--html", tmp_path / "r.html")
    assert status == 4
    assert HOSTILE in out
    assert "\x1b" not in out
    comment = MarkdownIt("commonmark").enable("table").render((tmp_path / "r.md").read_text())
    for page in Page(comment), Page((tmp_path / "r.html").read_text()):
        assert not page.all("script") + page.all("em")
        assert f"my.Op/bench/{HOSTILE}" in page.texts
        assert any(f"driver {HOSTILE}," in text for text in page.texts)


def test_a_long_comment_fits_and_keeps_the_regression(write_run, run_compare, tmp_path):
    suite = {f"a-long-name-for-the-case-number-{i}": 10.0 for i in range(900)}
    old, new = write_run("old", suite | {"z": 10.0}), write_run("new", suite | {"z": 20.0})
    run_compare(old, new, "--markdown", tmp_path / "r.md")
    text = (tmp_path / "r.md").read_text()
    assert len(text) < 65_536
    assert text.index("bench/z") < text.index("<details>") < text.index("more do not fit")


def test_the_page_plots_the_figures_and_loads_nothing(write_run, run_compare, tmp_path):
    run_compare(write_run("old", OLD), write_run("new", OLD | {"a": 20.0}), "--html", tmp_path / "r.html")
    page = Page((tmp_path / "r.html").read_text())
    assert not [attrs for _, attrs in page.tags if {"src", "href"} & set(attrs)]
    widths = [float(bar["width"]) for bar in page.all("rect")]
    assert [width / widths[0] * 0.8 for width in widths] == pytest.approx([0.8, 0.4, 0.4, 0.4, 0.2, 0.2])
    dots = page.all("circle")
    assert [dot["class"] for dot in dots] == ["same", "same", "slower", *["run0"] * 3, *["run1"] * 3]
    on_the_diagonal, _, slower = (float(dot["cx"]) + float(dot["cy"]) for dot in dots[:3])
    assert slower < on_the_diagonal


def damaged(**fields):
    return json.dumps({"format": 1, "results": [{"id": "a", "status": "pass"} | fields]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ('{"format": 1, "results": [', "not valid JSON"),
        ("[]", "not a result file"),
        ('{"cases": []}', "not a result file"),
        ('{"format": 2}', "format 2"),
        ('{"format": 1}', "results"),
        (damaged(time_us="fast"), "results[0].time_us"),
        (damaged(time_us=float("nan")), "results[0].time_us"),
        (damaged(samples_us=[1, -1]), "results[0].samples_us[1]"),
        (damaged(status="fine"), "results[0].status"),
        (json.dumps({"format": 1, "results": [{"id": "a", "status": "pass"}] * 2}), "twice"),
    ],
)
def test_a_bad_file_gets_one_message(write_run, run_compare, tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    status, out, err = run_compare(write_run("old", OLD), tmp_path / "bad.json")
    assert (status, out, err.count("error:")) == (2, "", 1)
    assert "bad.json" in err
    assert message in err


def test_a_report_never_replaces_a_result_file(write_run, run_compare):
    old, new = write_run("old", OLD), write_run("new", OLD)
    before = old.read_bytes()
    assert run_compare(old, new, "--html", old)[0] == 2
    assert old.read_bytes() == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stored_file_of_format_1_opens(run_compare, tmp_path, encoding):
    (tmp_path / "saved.json").write_text(STORED.read_text(), encoding=encoding, newline="\r\n")
    assert read_run(tmp_path / "saved.json").results == read_run(STORED).results
    status, out, _ = run_compare(STORED, tmp_path / "saved.json")
    assert status == 0
    assert re.search(r"ai.onnx.Tan/bench/tan-f32-1m .* \+0.0%", out)


def test_live_results_equal_their_file(engine, registry, tmp_path):
    from kconsole._load.cases.parse import parse_case

    tensor = {"dtype": "float32", "shape": [64]}
    case = parse_case(
        {"name": "a", "inputs": {"x": tensor}, "outputs": {"y": tensor}}, registry.op("Tan"), stem="t"
    )
    options = RunOptions(sampling=Sampling(seconds=0.005, min_samples=3))
    results = engine.results([case], options)
    write_results(tmp_path / "run.json", engine.adapter(), Target(), options, results)
    stored, live = read_run(tmp_path / "run.json"), run_of(engine.adapter(), results)
    assert live.results[0].of_ceiling
    if live.machine.software:
        assert len(live.results[0].copy_samples_us) == len(live.results[0].samples_us), "taken in turns"
    assert (live.results, live.device, live.cache) == (stored.results, stored.device, stored.cache)


def test_side_by_side_a_kernel_is_held_against_the_ceiling_that_bounds_it(write_run, run_compare):
    here, there = (
        write_run("here", {"product": (400, 4)}),
        write_run("there", {"product": (400, 4)}, name="Other"),
    )
    document = json.loads(there.read_text())
    document["results"][0]["arithmetic_us"] = 300
    there.write_text(json.dumps(document))
    row = run_compare(here, there)[1].partition("of ceiling")[2].partition("product")[2].partition("\n")[0]
    assert [word for word in row.split() if word.startswith("0.")] == ["0.01", "0.75"]
