import re

from kconsole._app.keys import COMMANDS

SMOKE = ["small", "large", "corner", "typo", "unsupported"]


async def test_moves_filters_and_sorts(console):
    async with console() as user:
        assert re.search(r"smoke 5 +edge 1 +stress 1 +all 7", user.lines[2])
        assert user.listed == SMOKE
        for key, name in zip(
            ("j", "down", "k", "up", "G", "g", "end", "home", "pagedown", "pageup"),
            ("large", "corner", "large", "small", *("unsupported", "small") * 3),
            strict=True,
        ):
            await user.press(key)
            assert user.selected == name
        for key, tab in (("]", "edge"), ("right", "stress"), ("l", "all"), ("h", "stress"), ("left", "edge")):
            await user.press(key)
            assert user.store.listing.tab == tab
        await user.press("[", "r", "f")
        assert user.listed == ["corner", "typo"]
        await user.press("f", "/", *"F16 twice")
        assert user.listed == ["large"]
        await user.press("enter")
        assert "/F16 twice" in user.lines[2]
        assert len(user.row("large").attempts) == 1
        await user.press("escape")
        assert (user.listed, user.selected) == (SMOKE, "large")
        await user.press("/", *"qr")
        assert "No case matches" in user.screen
        await user.press("escape", "/", *"skip")
        assert user.listed == ["unsupported"]

        await user.press("escape", "o")
        assert user.listed == ["corner", "typo", "unsupported", "small", "large"]
        await user.press("o", "o")
        assert user.listed == sorted(SMOKE)
        await user.press("O")
        assert user.listed == sorted(SMOKE, reverse=True)
        await user.click("shape")
        assert user.listed == ["unsupported", "typo", "small", "corner", "large"]
        timed = sorted(SMOKE[:2], key=lambda name: user.row(name).result.time_us)
        await user.click("time")
        assert user.listed == timed + SMOKE[2:]
        await user.click("time")
        assert user.listed == timed[::-1] + SMOKE[2:]
        await user.click("f32[8]")
        assert user.selected == "typo"
        await user.click("edge")
        assert user.listed == ["one"]
        await user.click("r run")
        assert user.row("one").status == "pass"


async def test_each_detail_tab_at_80_by_24(console):
    async with console("--check-only", size=(80, 24)) as user:
        await user.press("3")
        assert "The tensor has no whole tile." in user.line_of("✗ wrong  tiled")
        assert "An invocation for each element." in user.line_of("● chosen single")
        assert "half the lanes idle" in user.line_of("◔ slow   paired")
        await user.press("4")
        await user.until(" 1 │ @compute @workgroup_size(WORKGROUP_SIZE)   ← twice.wgsl.jinja")
        await user.press("tab", "g")
        assert re.search(r"1 +twice +twice.wgsl.jinja +4 +64 +x → y", user.screen)
        await user.press("shift+tab", "5")
        assert "test.Twice/test/small" in user.screen
        assert "/test.json" in "".join(user.screen.split())
        await user.press("tab", "G")
        assert "Fits one [b]cache[/b] line." in user.screen
        await user.press("right")
        assert "Press u to search" in user.screen
        await user.press("left", "left")
        await user.until("@compute")
        await user.press("l")
        assert "@compute" not in user.screen
        await user.press("h")
        assert "@compute" in user.screen
        await user.press("6", "shift+tab", "r", "down", "down", "2")
        assert "128 of 1,024" in user.line_of("FAIL")
        assert "times the tolerance" in user.line_of("Worst error")
        assert re.search(r"\[15, \d\d\] +1 +3\.99\d+", user.screen)
        assert re.search(r"│·+│\n.*│·+[░▒▓]*█*│\n.*│·+[░▒▓]?█+│", user.screen)

        await user.press("down", "4")
        await user.until("value = valeu;")
        line = user.line_of("value = valeu;")
        assert "✗" in line
        assert "twice.wgsl.jinja:12:" in user.lines[user.lines.index(line) + 1]
        await user.click("1 Live")
        assert " ERROR " in user.screen
        await user.press("up", "1")
        assert " FAIL " in user.screen

        await user.press("z")
        assert "2 Check" not in user.screen
        await user.press("tab")
        assert "2 Check" in user.lines[2]
        await user.press("escape")
        assert "smoke 5" in user.lines[2]
        assert "2 Check" in user.screen


async def test_help_palette_and_themes(console):
    async with console("--check-only", size=(120, 44)) as user:
        await user.press("?")
        assert [command.title for command in COMMANDS if command.title not in user.screen] == []
        await user.press("r", "q")
        assert (user.store.recorded, "Keys" in user.screen) == (0, False)

        await user.press("ctrl+p")
        titles = {pick.title for pick in user.app.main.dialog.picks}
        assert {command.title for command in COMMANDS} - titles == {"Command palette"}
        await user.press(*"run sel", "enter")
        await user.until(lambda: user.row("small").status == "pass")
        await user.press("ctrl+p")
        await user.click("Show only the failures")
        await user.until("No failures")
        await user.press("ctrl+p")
        await user.click("kconsole")
        assert user.app.main.dialog is None

        await user.press("d")
        assert user.app.theme == "kconsole-light"
        await user.press("D", "down", "up", "enter")
        assert user.app.theme == "kconsole-dark"
        await user.press("f", "4")
        for user.app.theme in ("nord", "solarized-light", "ansi-light"):
            await user.settle()
            assert "@workgroup_size(WORKGROUP_SIZE)" in user.screen
