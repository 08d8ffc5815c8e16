"""The widget behind nearly all of the screen."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeAlias

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.binding import Binding, BindingType
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from kconsole._app.paint.themes import theme_console

Draw: TypeAlias = Callable[[int, int], Sequence[Text]]
"""From the width and height on offer to lines."""


class ThemedLines(ScrollView):
    """Paints lines of text in the theme's colours."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.auto_links = False
        self.base = Style()

    def render_lines(self, crop: Region) -> list[Strip]:
        # These are too slow to ask for at each line.
        self.base, self.theme_console = self.visual_style.rich_style, theme_console(self.app)
        return super().render_lines(crop)

    def strip(self, text: Text, base: Style) -> Strip:
        return Strip(Segment.apply_style(text.render(self.theme_console), base))

    def extend_to(self, width: int, height: int) -> None:
        """Set the scrolling extent. A change lays out the whole screen, so all that fits is one size."""
        room = self.size
        grows = self.styles.is_auto_height
        self.virtual_size = Size(
            width if width > room.width else 0, height if grows or height > room.height else 0
        )


class TextView(ThemedLines, can_focus=False):
    """Shows what a function draws, and paints only the lines that are in view and have changed."""

    def __init__(self, draw: Draw, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.lines: Sequence[Text] = ()
        self._draw = draw
        self._redrawn = False

    def on_resize(self) -> None:
        self.redraw()
        self._fit()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._draw_first(width, viewport.height)
        return len(self.lines)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._draw_first(*self.size)
        return super().render_lines(crop)

    def _draw_first(self, width: int, height: int) -> None:
        """The first paint comes before the first resize event. Later lines must reach the layout."""
        if not (self.lines or self._redrawn):
            self.lines = self._draw(width - self.scrollbar_gutter.width, height)

    def redraw(self) -> None:
        """Draw again from the state."""
        if not self.size.width:
            return
        self._redrawn = True
        old, self.lines = (
            self.lines,
            self._draw(self.size.width - self.scrollbar_gutter.width, self.size.height),
        )
        if self.lines != old:
            self._fit()
            top = self.scroll_offset.y
            for y in range(top, top + self.size.height):
                if list(old[y : y + 1]) != list(self.lines[y : y + 1]):
                    self.refresh_line(y)

    def _fit(self) -> None:
        self.extend_to(max(map(len, self.lines), default=0), len(self.lines))

    def render_line(self, y: int) -> Strip:
        left, top = self.scroll_offset
        if top + y >= len(self.lines):
            return Strip.blank(self.size.width, self.base)
        return self.strip(self.lines[top + y], self.base).crop_extend(left, left + self.size.width, self.base)


class ScrollingTextView(TextView, can_focus=True):
    """A text view that the keys scroll."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down"),
        Binding("k", "scroll_up"),
        Binding("g", "scroll_home"),
        Binding("G", "scroll_end"),
    ]
