"""`--on`: the matrix in each front end, and each device's files."""

import json
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._api.problem import Device
from kconsole._cli.main import invoke
from kconsole._features.matrix import matrix_of
from kconsole._load.tunings import Tunings
from kconsole._model.adapter import Adapter
from kconsole._model.results import Result
from kconsole._run.devices import names_of
from support.console import opened
from support.devices import results_in, write_cases
from support.doubling import start
from support.kernels import write_leaky
from support.pages import HOSTILE, Page

pytestmark = pytest.mark.slow

BOTH = "--on", "vulkan", "--on", "opengl"
"""Only the first has subgroups."""
VULKAN, OPENGL = "llvmpipe-vulkan", "llvmpipe-opengl"


def result(id, status, variant="a", **fields):
    return Result(id=id, op="op", name=id, preset="", status=status, variant=variant, **fields)


def shown(*devices):
    rows = matrix_of("xyz", devices)
    return [
        (row.id, row.variant, *(cell and cell.status for cell in row.cells), row.disagrees) for row in rows
    ]


def test_disagreements_come_first_and_a_skip_is_none():
    one = result("x", "pass"), result("y", "pass"), result("z", "pass")
    other = result("x", "skip", None), result("z", "fail", "b")
    assert shown(one, other) == [
        ("z", None, "pass", "fail", True),
        ("x", None, "pass", "skip", False),
        ("y", None, "pass", None, False),
    ]


def test_variants_are_set_against_their_namesakes():
    every = (
        [result("x", "pass"), result("x", "fail", "b")],
        [result("x", "pass")],
        [result("x", "error", None)],
    )
    assert shown(*every[:2]) == [("x", "a", "pass", "pass", False), ("x", "b", "fail", None, False)]
    assert shown(*every[::2]) == [("x", "a", "pass", "error", True), ("x", "b", "fail", "error", True)]
    beside = (
        [result("x", "pass", "a"), result("x", "pass", "own", against="a")],
        [result("x", "pass", "b"), result("x", "fail", "own", against="b")],
    )
    assert shown(*beside) == [("x", "own", "pass", "fail", True), ("x", None, "pass", "pass", False)]


GPU = Adapter(
    name="Intel(R) Arc(TM) A770",
    backend="Dawn on D3D12",
    type="",
    driver="31.0",
    device=Device(frozenset(), {}),
)


def test_a_name_has_only_what_tells_its_device_apart():
    assert names_of([GPU, replace(GPU, index=1)]) == [
        "intel-arc-a770-dawn-d3d12",
        "intel-arc-a770-dawn-d3d12-1",
    ]
    assert names_of([GPU, replace(GPU, driver="32.1")])[1] == "intel-arc-a770-dawn-d3d12-32-1"


@given(
    st.lists(
        st.tuples(st.text("aA /.(é)1", max_size=4), st.text("1/", max_size=2), st.integers(0, 2)), max_size=6
    )
)
def test_names_differ_and_can_stand_in_a_path(devices):
    names = names_of([replace(GPU, name=name, driver=driver, index=index) for name, driver, index in devices])
    assert len(set(names)) == len(devices)
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]*", name) for name in names)


def test_a_run_gives_a_matrix_a_page_and_ordinary_files(log, capsys):
    arguments = write_cases("meet", HOSTILE, "wrong-with-subgroups", "ponder")
    files = "--json", "out/{device}.json", "--junit", "out/{device}.xml", "--html", "m.html", "--dump", "dump"
    assert invoke([*arguments, *BOTH, *files]) == 1
    out = capsys.readouterr().out
    disagreeing, agreeing = out.partition("The devices disagree (1)\n")[2].split("The devices agree (3)\n")
    assert re.match(rf" +case +{VULKAN} +{OPENGL}\n.*2-wrong-with-subgroups +fail +pass \d", disagreeing)
    assert re.search(r"0-meet +pass [\d.]+ .s +pass [\d.]+ .s", agreeing)
    assert HOSTILE in agreeing
    assert re.search("7 passed, 1 failed, 0 erred, 0 skipped in .* on 2 devices", out)
    assert log.overlaps() == []

    assert [[r["status"] for r in results_in(f"out/{name}.json")] for name in (VULKAN, OPENGL)] == [
        ["pass", "pass", "fail", "pass"],
        ["pass"] * 4,
    ]
    assert invoke(["compare", f"out/{OPENGL}.json", f"out/{OPENGL}.json"]) == 0
    assert Path(f"out/{VULKAN}.xml").read_text().count("<failure") == 1
    assert sorted(folder.name for folder in Path("dump").iterdir()) == [OPENGL, VULKAN]
    page = Page(Path("m.html").read_text())
    assert not page.all("script")
    assert [cell["class"] for cell in page.all("td") if cell["class"] in ("pass", "fail")][:3] == [
        "fail",
        "pass",
        "pass",
    ]

    assert invoke(shlex.split(results_in(f"out/{VULKAN}.json")[2]["reproduce"])[1:]) == 1


def test_all_leaves_out_what_cannot_open_and_says_why(log, monkeypatch, capsys):
    monkeypatch.setenv("KCONSOLE_DAWN_DRIVER", "nowhere.json")
    monkeypatch.setenv("KCONSOLE_CHROMIUM", "nowhere")
    assert (
        invoke([*write_cases(""), "--check-only", "--on", "all", "--on", "simulator", "--on", "vulkan"]) == 0
    )
    out, err = capsys.readouterr()
    assert "dawn is left out: KCONSOLE_DAWN_DRIVER names 'nowhere.json'" in err
    assert re.search("chromium is left out: .*nowhere", err)
    assert "3 passed, 0 failed, 0 erred, 0 skipped" in out.splitlines()[-1]


def test_all_has_dawn_and_chromium_and_each_its_own_probe(dawn, tmp_path):
    words = (
        "--preset",
        "probe",
        "--op",
        "Neg",
        "-k",
        "*-n[13]",
        "--on",
        "all",
        "--json",
        str(tmp_path / "{device}.json"),
    )
    assert invoke(words) == 0
    files = {file.stem: json.loads(file.read_text()) for file in tmp_path.glob("*.json")}
    assert {file["device"]["backend"] for file in files.values()} >= {"Vulkan", "Dawn on Vulkan", "Dawn"}
    assert all(file["results"] for file in files.values())


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ((*BOTH, "--json", "r.json"), 2, "Put {device} in its name, as in 'r-{device}.json'"),
        (("--on", "vulkan", "--adapter", "opengl"), 2, "--on takes the place of --adapter"),
        (("--on", "vulkan", "--on", "[b]x"), 3, "no adapter matches '[b]x'"),
    ],
)
def test_a_bad_request_is_refused_before_any_case_runs(log, words, status, message, capsys):
    assert invoke([*write_cases(""), *words]) == status
    assert message in capsys.readouterr().err
    assert log.entries("reference") == []


def test_a_kernel_file_need_not_fit_every_device(log, capsys):
    write_leaky(Path(), ("struct Params", "enable f16;\nstruct Params"))
    words = ["leaky.wgsl", "--shape", "x=100", "--check-only"]
    assert invoke([*words, "--on", "opengl"]) == 2
    assert invoke([*words, *BOTH]) == 0
    assert re.search("leaky +pass +skip", capsys.readouterr().out)


def test_each_device_gets_its_own_tunings(log):
    assert invoke(["tune", *write_cases("", op="Sluggish"), *BOTH, "--budget", "300"]) == 0
    assert {key.backend for key in Tunings.load(Path("tunings.toml")).entries} == {"Vulkan", "OpenGL"}


def test_a_save_reruns_on_every_device(log):
    with start(*write_cases("wrong"), *BOTH, "--watch", "--check-only") as process:
        try:
            next(line for line in process.stdout if line.startswith("Watching"))
            Path("plugin.py").write_text(Path("plugin.py").read_text().replace("value + 1.0", "value"))
            fixed = (line.split()[-1] for line in process.stdout if "fail -> pass" in line)
            assert {next(fixed), next(fixed)} == {VULKAN, OPENGL}
        finally:
            process.kill()


@pytest.mark.parametrize("size", [(80, 24), (160, 40)])
async def test_the_console_shows_the_matrix_and_the_detail_of_any_device(log, size):
    async with opened(*write_cases("meet", "", "wrong-with-subgroups"), *BOTH, size=size) as user:
        await user.press("r")
        await user.press("home")
        assert user.listed == ["2-wrong-with-subgroups", "0-meet", "1-plain"]
        assert re.search(r"≠.*✗.*✓.* [\d.]+ .s", user.line_of("2-wrong"))
        assert re.search("✓ 5 pass +✗ 1 fail", user.screen)
        assert re.search("✗ fail +plain +y: 1,026 of 1,026", user.line_of(f"▌1 {VULKAN}"))

        await user.press("2", "A")
        assert (user.selected, "OpenGL · 2 of 2" in user.screen) == ("2-wrong-with-subgroups", True)
        assert "PASS" in user.screen
        await user.press("f", "c")
        assert user.listed == ["2-wrong-with-subgroups"]
        assert "--adapter opengl" in user.app.clipboard

        (earlier := Path(f"results-{OPENGL}.json")).write_text("precious")
        await user.press("e", "enter")
        assert f"{earlier} exists" in user.screen
        assert earlier.read_text() == "precious"
        await user.press("enter")
        await user.until("Saved 6 results")
        assert [r["status"] for r in results_in(f"results-{VULKAN}.json")] == ["pass", "pass", "fail"]


async def test_the_console_runs_jobs_side_by_side_and_stops_them_all(log):
    async with opened(*write_cases("hold", "", "hold", "wrong"), "--jobs", 2, "--check-only") as user:
        await user.pilot.press("r")
        await user.until(lambda: len(log.entries("hold")) == 2)
        await user.press("s")
        assert [row.status for row in user.store.listing.rows] == [None, "pass", None, None]
        log.release()
        await user.press("r")
        assert [row.status for row in user.store.listing.rows] == ["pass", "pass", "pass", "fail"]
