from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from kconsole._app.cases.columns import TextWidths, column_widths
from kconsole._app.keys import COMMANDS
from kconsole._app.paint.charts import bar, heat_map, plot
from kconsole._app.paint.text import fit, line, shorten

lengths = st.integers(7, 120)


@given(st.text(), st.integers(1, 40))
def test_any_text_fills_its_cell_exactly_and_cannot_drive_the_terminal(text, width):
    cell = fit(line(text), width)
    assert cell.cell_len == width
    assert not [character for character in cell.plain if character < " " or "\x7f" <= character <= "\x9f"]


@given(st.text("ab世", min_size=1), st.integers(1, 20))
def test_a_shortened_name_fits(text, width):
    assert cell_len(shorten(text, width)) == min(cell_len(text), width)


@given(
    st.builds(TextWidths, lengths, lengths, lengths, lengths, lengths), st.integers(50, 300), st.booleans()
)
def test_the_columns_fill_the_width(widest, width, change):
    widths, gap = column_widths(widest, width, change=change, verdicts=change)
    assert sum(widths.values()) + gap * (len(widths) - 1) == width
    if width >= 77 and not change:
        assert list(widths) == ["status", "op", "case", "shape", "variant", "time", "rate", "of ceiling"]


@given(st.lists(st.floats(1e-3, 1e9), min_size=1, max_size=300), st.integers(20, 200), st.integers(3, 16))
def test_a_plot_fills_its_box(samples, width, height):
    lines = plot(samples, width, height, lambda value: f"{value:.3g}")
    assert [text.cell_len for text in lines] == [width] * height


def test_a_plot_rises_with_its_samples_and_an_outlier_does_not_flatten_it():
    top, _, _, bottom = (text.plain for text in plot([1, 2, 3], 30, 4, str))
    assert (top[:3], top[-1] != " ", bottom[-1]) == ("3.0", True, " ")
    assert plot([10, 11, 9, 10, 11, 9000], 30, 4, str)[0].plain.startswith("≥16.5")


@given(st.integers(0, 15), st.integers(0, 63), st.integers(3, 150), st.integers(3, 30))
def test_one_wrong_bin_shows_in_its_place_at_any_size(y, x, width, height):
    bins = [[0.001 * ((row, column) == (y, x)) for column in range(64)] for row in range(16)]
    rows = [text.plain[1:-1] for text in heat_map(bins, width, height)[1:-1]]
    [(place, row)] = [(place, row) for place, row in enumerate(rows) if "░" in row]
    assert abs(place - y * len(rows) / 16) <= 1
    assert abs(row.index("░") - x * len(row) / 64) <= 1


def test_a_bar_shows_its_share_without_colour():
    assert [bar(share, 4, "good").plain for share in (0, 0.375, 1, 3)] == ["┈┈┈┈", "━╸┈┈", "━━━━", "━━━━"]


def test_each_key_is_bound_once_and_is_in_the_manual():
    keys = [command.key for command in COMMANDS]
    manual = (Path(__file__).parents[2] / "docs/console.md").read_text("utf-8")
    assert len(set(keys)) == len(keys)
    assert [key for key in keys if f"`{key}`" not in manual] == []


@given(
    st.builds(TextWidths, lengths, lengths, lengths, lengths, lengths), st.integers(50, 300), st.booleans()
)
def test_the_status_is_a_mark_or_a_whole_word(widest, width, change):
    assert column_widths(widest, width, change=change, verdicts=change)[0]["status"] in (1, len("! error"))
