"""The console follows the variant that is being worked on."""

import json
import re
import shutil
from functools import partial

import pytest

from support.console import opened
from support.plugin_files import ROOT, edit

pytestmark = pytest.mark.slow

RIVAL = "continued_fraction"
RIGHT, WRONG = "1.0 - 2.0 /", "1.0 - 3.0 /"


@pytest.fixture
def shader(project):
    shutil.copytree(ROOT / "examples/rival-tanh", project / "rival")
    return next((project / "rival").rglob("tanh.wgsl.jinja"))


@pytest.fixture
def rivalry(shader):
    return partial(opened, "--plugin", "rival", "--op", "Tanh", "--shape", "x=1000", "--tuning", "none")


async def test_a_broken_rival_is_run_counted_and_shown(rivalry, shader, project):
    edit(shader, RIGHT, WRONG)
    async with rivalry("--watch", size=(80, 24)) as user:
        row = user.store.listing.selected
        await user.until("✓ 1 pass  ✗ 1 fail")
        await user.press("2")
        assert (row.status, row.result.variant) == ("fail", RIVAL)
        assert " FAIL " in user.screen
        assert re.search(rf"✓ {row.choice} .*▌ ✗ {RIVAL}", user.screen), user.screen
        await user.press("4")
        await user.until(lambda: "1 │ fn tanh4(" in user.lines[user.lines.index(user.line_of("V next")) + 1])
        await user.press("c")
        assert f"--variant {RIVAL}" in user.app.clipboard

        await user.press("2", "V")
        assert " PASS " in user.screen
        assert (row.status, "1 fail" in user.lines[1]) == ("fail", True)
        await user.press("4")
        assert "fn tanh4(" not in "\n".join(text.plain for text in user.store.preview.shader)
        await user.press("escape", "2")
        assert " FAIL " in user.screen

        edit(shader, WRONG, RIGHT)
        await user.until("✓ 2 pass  ✗ 0 fail")
        await user.press("1")
        ratio = row.results[row.choice].time_us / row.results[RIVAL].time_us
        shown = re.search(rf"([\d.]+)x the speed of {row.choice}", user.screen)[1]
        assert float(shown) == pytest.approx(ratio, rel=0.01, abs=0.006)
        assert f"{shown}x" in user.line_of("▌✓")
        assert "was fail" in user.screen
        await user.press("e", "enter")
        await user.until("Saved 2 results")
    saved = json.loads((project / "results.json").read_text())["results"]
    assert [result["variant"] for result in saved] == [row.choice, RIVAL]


async def test_measuring_one_variant_keeps_the_verdict_on_the_other(rivalry, shader):
    edit(shader, RIGHT, WRONG)
    async with rivalry() as user:
        row = user.store.listing.selected
        await user.press("enter")
        await user.click(f"✓ {row.choice}")
        await user.pilot.press("m")
        await user.until(lambda: user.store.recorded > 2)
        await user.press("s")
        assert list(row.attempts[-1].results) == [row.choice]
        assert (row.status, "✓ 1 pass  ✗ 1 fail" in user.lines[1]) == ("fail", True)
        assert " PASS " in user.screen


async def test_a_picked_variant_runs_beside_the_selectors_choice_until_escape(project):
    async with opened("--op", "Softmax", "--shape", "x=4,64", "--tuning", "none", "--check-only") as user:
        row = user.store.listing.selected
        await user.press("enter", "2")
        assert list(row.results) == [row.choice]
        await user.press("V")
        picked = user.store.shown(row)
        assert f"Press enter to check {picked}" in user.screen
        await user.press("enter")
        assert (list(row.results), row.result.variant) == ([row.choice, picked], picked)
        assert "✓ 2 pass" in user.lines[1]
        await user.press("escape", "enter")
        assert list(row.results) == [row.choice]
        assert "✓ 1 pass" in user.lines[1]


async def test_what_a_race_finds_counts_in_the_header(console):
    async with console("-k", "corner") as user:
        await user.press("v")
        assert "✗ 2 fail" in user.lines[1]
        assert [row.case.name for row in user.store.failures] == ["corner"]


async def test_the_variant_whose_shader_was_saved_speaks_for_the_case(console, project):
    shutil.copy(project / "twice.wgsl.jinja", project / "paired.wgsl.jinja")
    edit(project / "twice.py", '"twice.wgsl.jinja"', '("twice.wgsl.jinja", "paired.wgsl.jinja")[each - 1]')
    async with console("-k", "small", "--check-only", "--watch") as user:
        row = user.row("small")
        await user.until(lambda: len(row.results) == 2 and "Watching" in user.screen)
        assert row.result.variant == "single"
        edit(project / "paired.wgsl.jinja", "load_x(i) * 2.0", "2.0 * load_x(i)")
        await user.until(lambda: row.result.variant == "paired")
