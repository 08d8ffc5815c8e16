"""Editing a case, and the chart of a sweep."""

import re
import shlex
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole
from kconsole._app.paint.curves import chart_lines
from kconsole._features.sweep.charts import Chart
from kconsole._features.sweep.curves import Curve, Point, cliffs, overtakings
from support.plugin_files import edit, shell

pytestmark = pytest.mark.slow

CLEAR = "ctrl+u"


async def test_an_edit_is_a_new_case_that_runs_and_has_a_command(console, project):
    async with console("--check-only", size=(80, 24)) as user:
        await user.press("down", "E")
        await user.until("Edit test.Twice/test/large")
        assert "64,256" in user.line_of("│ x ")
        assert "float16" in user.line_of("│ dtype ")
        await user.press(CLEAR, *"3,,5", "enter")
        await user.until("an extent is missing between two commas")
        await user.press(CLEAR, *"16 x 64", "down", CLEAR, *"float32", "down", *"flaw=corner", "enter")
        await user.until("✗ 2 fail")
        row = user.store.listing.selected
        assert (user.store.listing.tab, row.signature) == ("edited", "f32[16,64]")
        assert user.row("large").signature == "f16[64,256]"
        await user.press("L", "c")
        assert (user.store.listing.selected, row.status) == (row, "fail")
        command = shlex.split(user.app.clipboard)
    again = shell(command, project)
    assert (again.returncode, "128 of 1,024" in again.stdout) == (1, True)


async def test_a_sweep_streams_follows_saves_and_becomes_a_case_file(console, project):
    async with console("-k", "small", size=(80, 24)) as user:
        await user.press("7")
        assert "Press E to edit this case" in user.screen
        await user.press("E")
        await user.until("Edit test.Twice")
        await user.press(CLEAR, "N", "up", *"N=2^6..2^9")
        seen = set()
        record = user.store.record

        def recording(row, *args, **keywords):
            record(row, *args, **keywords)
            seen.add(sum(len(curve.points) for curve in user.store.chart(row).curves))

        user.store.record = recording
        await user.press("enter")
        await user.until("done 4/4")
        assert seen == set(range(1, 9))
        for words in ("at N=64", "● single", "■ paired", "┄ ceiling"):
            assert words in user.screen
        labels = user.lines[user.lines.index(user.line_of("└")) + 1]
        # How many remarks follow depends on the timings, and with them whether the line ends in a scrollbar.
        assert re.findall(r"\d+", labels) == ["64", "128", "256", "512"]
        await user.press("G")
        assert "at N=512" in user.screen

        await user.press("w")
        await user.until("Watching")
        edit(project / "twice.wgsl.jinja", "store_y(i, value);", "if (i < 200u) { store_y(i, value); }")
        await user.until("single fails at N=256; 512")
        await user.press("w")

        await user.press("E")
        await user.until("N=64..512")
        await user.press("ctrl+s")
        await user.until("Save as a case file")
        await user.press(CLEAR, *"test.json", "enter", "enter")
        assert "test.json exists. Choose another name." in user.screen
        await user.press(CLEAR, *"mine.toml", "enter")
        await user.until("Saved 4 cases to mine.toml")
    again = kconsole.run(project / "mine.toml", plugin=project / "twice.py", check_only=True)
    assert [result.status for result in again.results] == ["pass", "pass", "fail", "fail"]


async def test_a_sweep_keeps_its_order_around_a_case_that_was_there_and_replaces_the_last(console):
    async with console("--shape", "x=20", "--check-only") as user:
        for values in ("10,20,30", "20,25"):
            await user.press("E")
            await user.until("Edit test.Twice")
            await user.press("N", "up", *f"N={values}", "enter")
            await user.until(lambda: user.app.main.dialog is None)
            await user.settle()
            assert [row.size for row in user.store.rows.values()] == list(map(int, values.split(",")))


def chart_with(speeds):
    xs = [2**n for n in range(len(speeds[0]))]
    curves = tuple(
        Curve(f"v{n}", tuple(Point(x, y, 100.0, 0.01, str(x)) for x, y in zip(xs, ys, strict=False) if y))
        for n, ys in enumerate(speeds)
    )
    return Chart(
        title="",
        variable="N",
        cases={x: str(x) for x in xs},
        logarithmic=True,
        unit="GB/s",
        curves=curves,
        ceiling=tuple((x, 100.0) for x in xs),
        overtakings=tuple(overtakings(curves, True)),
        cliffs=tuple(cliffs(curves, xs)),
        failures=(),
    )


def test_the_chart_marks_each_thing_where_it_is():
    chart = replace(chart_with([[75, 75, 75, 25, 25], [25, 25, 50, 50, 0]]), failures=((16, "v1"),))
    rows = [text.plain for text in chart_lines(chart, 48, 7, 2, None)]

    def places(mark):
        return [(x - 6, y) for y, row in enumerate(rows) for x, found in enumerate(row) if found == mark]

    assert rows[0] == " 100 ┤" + "┄" * 41
    assert places("●") == [(0, 1), (10, 1), (20, 1), (40, 3)]
    assert places("■") == [(20, 2), (30, 2), (0, 3), (10, 3)]
    assert (places("✕"), places("▼"), places("✗")) == ([(25, 2)], [(30, 3)], [(40, 5)])
    assert (places("┴"), rows[6].split()) == ([(10, 5)], ["1", "2", "4", "8", "16"])


speeds = st.lists(st.sampled_from([0.0]) | st.floats(1e-3, 1e6), min_size=2, max_size=50)


@settings(max_examples=40)
@given(st.lists(speeds, min_size=1, max_size=10), st.integers(30, 220), st.integers(4, 40))
def test_the_chart_keeps_to_its_room(speeds, width, height):
    lines = chart_lines(chart_with(speeds), width, height, 1, "v0")
    assert len(lines) == height
    assert max(text.cell_len for text in lines) <= width
