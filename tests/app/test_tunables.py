import json
import shlex
import tomllib

import pytest

from kconsole._cli.main import invoke

pytestmark = pytest.mark.slow


def size_of(user, name):
    return user.row(name).result.tunables["WORKGROUP_SIZE"]


async def test_a_change_applies_to_the_case_or_the_op_and_can_be_reset(console):
    async with console("--set", "REPEATS=2") as user:
        await user.press("enter", "t")
        assert "default" in user.line_of("32, 64, 128")
        assert "--set" in user.line_of("1 to 50000")
        await user.press("right", "right")
        assert "not applied" in user.line_of("32, 64, 128")
        await user.press("enter")
        assert size_of(user, "small") == 128
        assert "console" in user.line_of("32, 64, 128")
        assert "WORKGROUP_SIZE=64" in user.line_of("before  ✓ pass")
        assert "WORKGROUP_SIZE=128" in user.line_of("after   ✓ pass")
        assert user.row("large").result is None

        await user.press("3", "3", "enter")
        assert "must be one of 32, 64, 128, not 33" in user.screen
        await user.press("S")
        assert "Apply the change first" in user.screen
        assert len(user.row("small").attempts) == 2
        await user.press("backspace", "2", "down", "7", "o")
        assert [user.row(name).result.tunables for name in ("small", "corner")] == [
            {"WORKGROUP_SIZE": 32, "REPEATS": 7}
        ] * 2
        await user.press("x")
        assert user.row("large").result.tunables == {"WORKGROUP_SIZE": 64, "REPEATS": 2}

        await user.click("◂")
        await user.click("enter to case")
        assert size_of(user, "small") == 32
        await user.press("t", "X")
        assert size_of(user, "small") == 64


async def test_overrides_are_marked_copied_and_saved(console, project):
    before = '# Ours.\nformat = 1\n\n[cases."test.Twice/test/large"]\nREPEATS = 3  # why not\n'
    (project / "kconsole.toml").write_text(before)
    async with console("--check-only") as user:
        assert "large*" in user.screen
        assert "small*" not in user.screen
        await user.press("S")
        await user.until("no overrides to save")
        await user.press("t", "left", "enter", "c")
        command = user.app.clipboard
        await user.press("escape")
        assert "small*" in user.screen

        assert invoke([*shlex.split(command)[1:], "--json", "copied.json"]) == 0
        [result] = json.loads((project / "copied.json").read_text())["results"]
        assert (result["name"], result["tunables"]) == ("small", user.row("small").result.tunables)
        await user.press("down", "c")
        assert "test.Twice/test/large" in user.app.clipboard

        await user.press("up", "S")
        await user.until("Saved the overrides")
        after = (project / "kconsole.toml").read_text()
        assert after.startswith(before)
        assert tomllib.loads(after)["cases"]["test.Twice/test/small"] == {"WORKGROUP_SIZE": 32}
        await user.press("t")
        assert "kconsole.toml" in user.line_of("32, 64, 128")

        (project / "kconsole.toml").write_text("[broken")
        await user.press("right", "enter", "S")
        await user.until("kconsole.toml:")
        assert (project / "kconsole.toml").read_text() == "[broken"
        assert user.store.edits.cases == {"test.Twice/test/small": {"WORKGROUP_SIZE": 64}}


async def test_quitting_asks_about_unsaved_overrides_and_stays_if_they_cannot_be_saved(console, project):
    async with console("--check-only") as user:
        await user.press("t", "left", "enter", "escape", "q")
        assert "WORKGROUP_SIZE=32 for test.Twice/test/small" in user.screen
        await user.press("escape")
        assert "Not saved" not in user.screen
        (project / "kconsole.toml").write_text("[broken")
        await user.press("q", "S")
        await user.until("kconsole.toml:")
        (project / "kconsole.toml").unlink()
        await user.pilot.press("S")
        await user.until(lambda: user.app.return_code == 0)
    saved = tomllib.loads((project / "kconsole.toml").read_text())
    assert saved["cases"] == {"test.Twice/test/small": {"WORKGROUP_SIZE": 32}}
    assert user.store.unsaved == []


async def test_a_tunable_at_0_shows_what_the_variant_chose(console, project):
    plugin = project / "twice.py"
    source = plugin.read_text().replace("64, (32, 64, 128)", "0, (0, 32, 64, 128)")
    source = source.replace('["WORKGROUP_SIZE"],', '["WORKGROUP_SIZE"] or min(problem["x"].size // 8, 128),')
    plugin.write_text(source.replace("REPEATS],", 'REPEATS, kc.Tunable("IDLE", 0, (0, 1, 2))],'))
    async with console("--check-only") as user:
        await user.press("t")
        assert " 0  ▸  as 32  " in user.line_of("0, 32, 64, 128")
        assert "no effect" in user.line_of("0, 1, 2")
        await user.press("escape", "down", "3")
        assert "0  as 128" in user.line_of("WORKGROUP_SIZE")
        await user.press("t", "right", "enter", "escape")
        assert " as " not in user.line_of("WORKGROUP_SIZE")
