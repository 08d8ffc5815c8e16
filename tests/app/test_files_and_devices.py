import json
from xml.etree import ElementTree

import numpy as np
import pytest

from kconsole._base.text import duration

pytestmark = pytest.mark.slow


async def test_saves_results_and_compares_with_them(console, project):
    async with console("--variant", "single", size=(200, 50)) as user:
        await user.press("e")
        await user.until("no results yet")
        (project / "results.json").write_text("precious")
        await user.press("r")
        await user.press("e", "enter")
        assert "results.json exists" in user.screen
        assert (project / "results.json").read_text() == "precious"
        await user.press("escape", "b", "enter")
        await user.until("results.json:")
        assert user.store.baseline is None

        await user.press("e", "enter", "enter")
        await user.until("Saved 5 results")
        saved = json.loads((project / "results.json").read_text())
        assert [result["status"] for result in saved["results"]] == ["pass", "pass", "fail", "error", "skip"]
        assert saved["results"][0]["time_us"] == user.row("small").result.time_us
        await user.press("e", *"j.xml", "enter")
        await user.until("to j.xml")
        assert len(ElementTree.parse(project / "j.xml").findall(".//testcase")) == 5

        small, _, corner, *_ = saved["results"]
        small |= {"time_us": small["time_us"] / 4, "samples_us": [t / 4 for t in small["samples_us"]]}
        corner["status"] = "pass"
        (project / "results.json").write_text(json.dumps(saved))
        await user.press("b", "enter")
        await user.until("+300.0%")
        assert "vs base" in user.lines[3]
        assert "+300.0%" in user.line_of("f32[256]")
        assert "+0.0%" in user.line_of("f16[64,256]")
        assert "broke" in user.line_of("f32[16,64]")
        assert duration(small["time_us"]) in user.line_of("f32[256]")

        for key in ("copy_us", "copy_samples_us"):  # The machine is now 40 times as slow, and the kernel 4.
            small[key] = (np.array(small[key]) / 40).tolist()
        (project / "results.json").write_text(json.dumps(saved))
        await user.press("b", "enter")
        await user.until("copy     40x")
        assert "? +300.0%" in user.line_of("f32[256]")
        assert f"{duration(small['time_us'])} to " in user.line_of("its copy")
        await user.press("b", "backspace", "enter")
        await user.until(lambda: "vs base" not in user.screen)


async def test_without_an_adapter_it_says_so_and_can_choose_one(console):
    async with console("--adapter", "abacus", "--check-only", size=(80, 24)) as user:
        assert "no adapter matches 'abacus'" in user.lines[2]
        assert "These were found" in user.lines[3]
        await user.press("r")
        await user.until("There is no adapter to run on")
        assert {row.phase for row in user.store.rows.values()} == {"idle"}

        await user.press("a")
        await user.until("Chromium")
        await user.press("enter")
        await user.until(lambda: user.store.adapter)
        await user.press("enter")
        assert "abacus" not in user.screen
        assert user.row("small").status == "pass"

        await user.press("a")
        await user.until("Chromium")
        await user.click("default limits")
        await user.until("· baseline")
        assert not user.store.adapter.device.features & {"shader-f16", "subgroups"}
        assert user.store.results() == []
        assert "✓ 0 pass" in user.lines[1]
        assert len(user.row("small").attempts) == 1


async def test_a_broken_plugin_and_a_bad_case_appear_with_their_remedies(console, project):
    (project / "other.py").write_text("raise ValueError('[/oops] \\x1b[2J')")
    good = (project / "test.json").read_text()
    bad = good.replace('"shape": [8]', '"shape": "eight"', 1).replace('"small"', '"[red]s\\u4e16"')
    (project / "test.json").write_text(bad)
    async with console("--plugin", "other.py", "--check-only") as user:
        assert "[/oops]" in user.screen
        assert "\x1b" not in user.screen
        assert "press L" in user.screen
        assert "1 more" in user.lines[2]
        assert "[red]s\u4e16" in user.line_of("f32[256]")
        await user.press("n")
        assert "typo" in user.screen
        assert "Fix the file" in user.screen
        await user.press("escape")
        assert "smoke 4" in user.lines[2]
        await user.press("down", "enter", "down", "enter")
        assert user.row("corner").status == "fail"

        (project / "other.py").write_text(
            "import kconsole as kc\nkconsole_family = kc.hookimpl(lambda: kc.Family())"
        )
        (project / "test.json").write_text(good.replace("[16, 64]", "[16, 32]"))
        await user.press("L")
        await user.until("smoke 5")
        assert (user.row("large").status, user.row("corner").status) == ("pass", None)
        await user.press("n")
        assert "Nothing to report" in user.screen
