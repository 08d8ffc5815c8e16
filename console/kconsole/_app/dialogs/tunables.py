"""The editor of one case's tunables. It stays open while the case reruns, to show before and after."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.widget import Widget

from kconsole._api.op import Tunable
from kconsole._app.dialogs.dialog import Dialog, own
from kconsole._app.paint.text import Part, fit, grid, heading, line, link, paragraph, titles
from kconsole._app.paint.text_view import TextView
from kconsole._app.paint.verdicts import change, gist, settings_text, status_word, value_text
from kconsole._app.state.edits import EditScope
from kconsole._app.state.rows import Row
from kconsole._base.errors import InputError
from kconsole._load.tunables import describe_legal, parse_value
from kconsole._report.figures import timed

if TYPE_CHECKING:
    from kconsole._app.work.controller import Controller

_KEYS = (
    ("enter", "to case", "apply('case')"),
    ("o", "to op", "apply('op')"),
    ("x", "reset", "reset"),
    ("S", "save", "save"),
    ("c", "copy command", "copy"),
)
_MOST_STEPS = 64


def step_values(tunable: Tunable) -> list[Any]:
    """The values that the arrows step through. A long range offers its ends and its powers of two."""
    legal = tunable.legal
    if len(legal) <= _MOST_STEPS or not isinstance(legal, range):
        return list(legal)
    marks = (legal[0], legal[-1], tunable.default, *tunable.search[:_MOST_STEPS], *(2**n for n in range(63)))
    return sorted({value for value in marks if value in legal})


class TunablesDialog(Dialog, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k,shift+tab", "move(-1)", priority=True),
        Binding("down,j,tab", "move(1)", priority=True),
        Binding("left,h", "step(-1)", priority=True),
        Binding("right,l", "step(1)", priority=True),
        Binding("t", "screen.close_dialog", priority=True),
        Binding("s", "app.stop", priority=True),
        Binding("backspace", "type('')", priority=True),
        *(Binding(key, f"type('{key}')", priority=True) for key in "-0123456789"),
        *(Binding(key, action, priority=True) for key, _, action in _KEYS),
    ]

    def __init__(self, controller: Controller, row: Row) -> None:
        super().__init__(f"Tunables of {row.case.id}", _KEYS)
        self._controller, self._store, self._row = controller, controller.store, row
        self._tunables = list(controller.store.ops[row.case.op].tunables)
        self._place = 0
        self._drafts: dict[str, str] = {}
        self._typing = False
        self._fault = ""
        self._values = TextView(self._draw_values, classes="values")

    def body(self) -> Iterable[Widget]:
        yield from (self._values, TextView(self._draw_outcome))

    def _shown(self, tunable: Tunable) -> str:
        setting = self._store.settings(self._row).get(tunable.name)
        return self._drafts.get(tunable.name, value_text(setting.value if setting else tunable.default))

    def _draw_values(self, width: int, height: int) -> list[Text]:
        settings = self._store.settings(self._row)
        table: list[list[Part]] = [titles("  tunable", "value  ", "", "from", "legal")]
        for place, tunable in enumerate(self._tunables):
            here, drafted = place == self._place, tunable.name in self._drafts
            source = (
                "not applied"
                if drafted
                else settings[tunable.name].source
                if tunable.name in settings
                else ""
            )
            value = line(
                link(own(f"step(-1, {place})"), ("◂ ", "key" if here else "faint")),
                (f" {self._shown(tunable)} ", "key.chip" if here else "strong"),
                link(own(f"step(1, {place})"), (" ▸", "key" if here else "faint")),
            )
            name = link(own(f"step(0, {place})"), ("▌ " if here else "  ", "key"), tunable.name)
            legal = describe_legal(tunable).removeprefix("one of ").removeprefix("a whole number from ")
            style = "warn" if drafted else "muted" if source == "default" else "accent"
            meaning = "" if drafted else self._store.automatic(self._row, tunable.name)
            table.append([name, value, (meaning, "info"), (source.ljust(11), style), (legal, "muted")])
        return [fit(text, width) for text in grid(table, "<><<<")]

    def _draw_outcome(self, width: int, height: int) -> list[Text]:
        row, doc = self._row, self._tunables[self._place].doc
        about = paragraph(
            self._fault or f"{doc} Use ← → or type a number.".strip(),
            width,
            "bad" if self._fault else "muted",
        )
        running = row.phase != "idle"
        before, after = (row.result, None) if running else (row.before, row.result)
        table: list[list[Part]] = []
        for label, result, other in (("before", before, after), ("after", after, before)):
            if result is None:
                table.append(
                    [(label, "muted"), ("▶ running", "key") if running and label == "after" else "", "", ""]
                )
                continue
            differing = {n: v for n, v in result.tunables.items() if other and other.tunables.get(n) != v}
            notes = line((result.variant or "", "info"), " ", (settings_text(differing), "accent"))
            if result.reason:
                notes = line(notes, " ", gist(result))
            figure = line(status_word(result.status), " ", timed(result))
            table.append([(label, "muted"), figure, change(before, after) if result is after else "", notes])
        outcome = [fit(text, width) for text in grid(table, "<<><")]
        return [line(), *about, *[line()] * (2 - len(about)), heading("Result", width), *outcome]

    def action_type(self, typed: str) -> None:
        """Nothing typed is a backspace."""
        tunable = self._tunables[self._place]
        if type(tunable.default) is int:
            text = self._shown(tunable)
            self._drafts[tunable.name] = ((text if self._typing else "") + typed)[:20] if typed else text[:-1]
            self._edited(typing=True)

    def _edited(self, *, typing: bool = False, fault: str = "") -> None:
        self._typing, self._fault = typing, fault
        self.redraw()

    def action_move(self, step: int) -> None:
        self._place = (self._place + step) % len(self._tunables)
        self._values.scroll_to(y=self._place + 2 - self._values.size.height, animate=False)
        self._edited()

    def action_step(self, step: int, place: int | None = None) -> None:
        self._place = self._place if place is None else place
        tunable = self._tunables[self._place]
        stops = step_values(tunable)
        try:
            value = parse_value(tunable, self._shown(tunable))
        except InputError:
            value = tunable.default
        if value not in stops:
            stops = sorted([*stops, value])
        if step:
            self._drafts[tunable.name] = value_text(
                stops[max(min(stops.index(value) + step, len(stops) - 1), 0)]
            )
        self._edited()

    def action_apply(self, scope: EditScope) -> None:
        try:
            values = {
                t.name: parse_value(t, self._drafts[t.name]) for t in self._tunables if t.name in self._drafts
            }
        except InputError as error:
            self._edited(fault=str(error))
            return
        self._drafts = {}
        self._controller.override(self._row, scope, values)
        self._edited()

    def action_reset(self) -> None:
        self._drafts = {}
        self._controller.reset(self._row)
        self._edited()

    def action_save(self) -> None:
        if self._applied():
            self._controller.save_edits()

    def action_copy(self) -> None:
        if self._applied():
            self.app.call_later(self.app.run_action, "copy_command")

    def _applied(self) -> bool:
        self._edited(fault="Apply the change first: enter for this case, o for its op." * bool(self._drafts))
        return not self._drafts
