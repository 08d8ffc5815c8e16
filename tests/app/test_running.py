import asyncio
import json
import os
import signal

import psutil
import pytest

pytestmark = pytest.mark.slow

SMOKE = ["small", "large", "corner", "typo", "unsupported"]


def runs(user):
    return [len(user.row(name).attempts) for name in SMOKE]


async def test_runs_the_listed_cases_the_selected_one_and_the_failures(console):
    async with console(size=(200, 50)) as user:
        adapter = user.store.adapter
        assert adapter.name in user.lines[0]
        assert adapter.backend in user.lines[0]
        assert ("software" in user.lines[0]) == adapter.software
        await user.press("R")
        await user.until("No case has failed")
        assert runs(user) == [0] * 5

        await user.press("r")
        assert [user.row(name).status for name in SMOKE] == ["pass", "pass", "fail", "error", "skip"]
        assert user.row("one").status is None
        assert "✓ 4 pass  ✗ 2 fail  ! 2 error  ○ 1 skip" in user.lines[1]
        assert "done 5/5" in user.lines[1]
        assert "GB/s at 65.5 kB" in user.lines[0]
        for cell in (
            "✓ pass",
            "test.Twice",
            "single",
            "±",
            "GB/s",
            f"{user.row('small').result.of_copy:.0%}",
        ):
            assert cell in user.line_of("f32[256]")
        assert "128 of 1,024" in user.line_of("f32[16,64]")
        assert "needs a quantum device" in user.line_of("f32[4]")

        await user.press("down", "enter")
        assert runs(user) == [1, 2, 1, 1, 1]
        assert "%" in user.line_of("#2").partition("±")[2].partition("%")[2]
        await user.press("R")
        assert runs(user) == [1, 2, 2, 2, 1]
        await user.click("f32[256]", times=2)
        assert runs(user) == [2, 2, 2, 2, 1]
        assert "✓ 4 pass  ✗ 2 fail  ! 2 error  ○ 1 skip" in user.lines[1]


async def test_measures_continuously_as_one_run_until_stopped(console):
    async with console() as user:
        row = user.row("small")
        await user.press("5")
        await user.pilot.press("m")
        await user.until(lambda: user.store.recorded >= 2)
        await user.until("MEASURING")
        assert "GB/s" in user.line_of("f32[256]")
        assert any("\u2801" <= character <= "\u28ff" for character in user.screen)
        await user.press("s")
        assert (row.status, len(row.attempts)) == ("pass", 1)
        assert len(row.stream) > len(row.result.timing.samples_us)
        assert "stopped" in user.lines[1]


async def test_stop_and_quit_end_a_hung_kernel_and_keep_the_results(console):
    async with console("--preset", "all", "--check-only", "--variant", "single") as user:
        engine = user.app.controller.context.session.engine
        await user.press("enter", "G")
        for key in ("s", "ctrl+c", "q"):
            await user.pilot.press("enter", "up", "enter", "down")
            await user.until(lambda: user.row("hang").phase == "running" and engine.worker_pid)
            worker = psutil.Process(engine.worker_pid)
            await asyncio.sleep(0.5)
            assert "◌" in user.line_of("f32[1]")
            await user.pilot.press(key)
            if key != "q":
                await user.settle()
                assert not worker.is_running()
                assert [user.row(name).status for name in ("small", "one", "hang")] == ["pass", None, None]
    assert not worker.is_running()


async def test_a_selected_case_goes_ahead_of_a_run_and_a_lost_worker_costs_one_case(console, project):
    cases = json.loads((project / "test.json").read_text())
    cases["cases"].reverse()
    (project / "test.json").write_text(json.dumps(cases))
    async with console("--preset", "all", "--check-only", "--variant", "single") as user:
        await user.pilot.press("r", "G", "enter")
        await user.until(lambda: user.row("hang").phase == "running")
        await asyncio.sleep(0.5)
        os.kill(user.app.controller.context.session.engine.worker_pid, signal.SIGKILL)
        await user.settle()
        order = sorted(user.store.rows.values(), key=lambda row: row.attempts[0].at)
        assert [row.case.name for row in order[:3]] == ["hang", "small", "one"]
        assert [row.status for row in order[:3]] == ["error", "pass", "pass"]
        assert "done 7/7" in user.lines[1]
        assert "the worker crashed (signal SIGKILL)" in user.lines[2]
        assert "A new worker takes the next case" in user.screen


async def test_races_the_legal_variants(console):
    async with console() as user:
        await user.press("v")
        turns = user.row("small").race.turns
        assert list(turns) == ["single", "paired"]
        fastest = min(turns, key=lambda name: turns[name].median_us)
        assert fastest in user.line_of("fastest")
        assert "━" in user.line_of("fastest")
        await user.press("down", "down", "v")
        assert user.screen.count("✗ fail y: 128 of 1,024") == 2
        assert "fastest" not in user.screen


async def test_tuning_ranks_the_candidates_and_later_runs_use_the_winner(console, project):
    plugin = project / "twice.py"
    slow_default = (
        plugin.read_text().replace('"REPEATS", 1,', '"REPEATS", 2000,').replace("(64, 128)", "(64,)")
    )
    plugin.write_text(slow_default.replace("[tiled, single, paired]", "[single]"))
    async with console() as user:
        await user.press("u")
        row = user.row("small")
        assert " SAVED " in user.screen
        assert "single REPEATS=1" in user.line_of(" 1  ━")
        assert "1.00x  single  default" in user.screen
        assert (row.result.tuned, row.result.tunables["REPEATS"]) == (True, 1)
        assert "small◆" in user.screen
        await user.press("t")
        assert "tuning" in user.line_of("1 to 50000")


async def test_the_probe_gets_a_tab_and_runs_every_variant(console):
    async with console("--preset", "probe", "-k", "float32-*-n1") as user:
        assert " probe " in user.lines[2]
        await user.press("enter")
        results = user.store.results()
        assert [(result.variant, result.status) for result in results] == [
            ("single", "pass"),
            ("paired", "pass"),
        ]
        assert "✓ 2 pass" in user.lines[1]


async def test_watch_reruns_on_save_and_shows_the_change_in_verdict(console, project):
    shader, plugin = project / "twice.wgsl.jinja", project / "twice.py"
    right, source = shader.read_text(), plugin.read_text()
    async with console("-k", "small", "--watch", size=(80, 24)) as user:
        row = user.row("small")
        await user.until(lambda: row.status == "pass" and "Watching" in user.screen)
        shader.write_text(right.replace("* 2.0", "* 3.0"))
        await user.until("was pass")
        assert row.status == "fail"

        plugin.write_text(source + "\nnot python")
        await user.until(lambda: any("twice.py" in str(notice) for notice in user.store.notices))
        plugin.write_text(source)
        shader.write_text(right)
        await user.until(lambda: row.status == "pass" and not user.store.notices)
        assert user.row("small") is row
        (project / "kconsole.toml").write_text("[tunables.Twice]\nWORKGROUP_SIZE = 32\n")
        await user.until(lambda: row.result.tunables["WORKGROUP_SIZE"] == 32)
        await user.settle()

        await user.press("w")
        assert "watching" not in user.lines[1]
        count = len(row.attempts)
        shader.write_text(right + "\n")
        await asyncio.sleep(0.8)
        assert len(row.attempts) == count
        await user.press("w")
        assert "watching" in user.lines[1]
