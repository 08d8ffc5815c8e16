"""The widget behind nearly all of the screen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeAlias

from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from kconsole._app.paint.themes import inks

Draw: TypeAlias = Callable[[int, int], Sequence[Text]]
"""From the width and height on offer to lines."""


def to_strip(text: Text, console: Console, base: Style) -> Strip:
    """A line in the theme's colours."""
    return Strip(Segment.apply_style(text.render(console), base))


class Sheet(ScrollView, can_focus=False):
    """Shows what a function draws, and paints only the lines in view."""

    ALLOW_SELECT = False

    def __init__(self, draw: Draw, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.auto_links = False
        self.lines: Sequence[Text] = ()
        self._draw = draw

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        """Draw again from the state."""
        if not self.size.width:
            return
        lines = self._draw(self.size.width - self.scrollbar_gutter.width, self.size.height)
        if lines != self.lines:
            self.lines = lines
            self.virtual_size = Size(max((text.cell_len for text in lines), default=0), len(lines))
            self.refresh()

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        base = self.rich_style
        if top + y >= len(self.lines):
            return Strip.blank(self.size.width, base)
        strip = to_strip(self.lines[top + y], inks(self.app), base)
        return strip.crop_extend(left, left + self.size.width, base)


class Page(Sheet, can_focus=True):
    """A sheet that the keys scroll."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down"),
        Binding("k", "scroll_up"),
        Binding("g", "scroll_home"),
        Binding("G", "scroll_end"),
    ]
