"""The editor of a case's shapes, dtype and attributes. A name in the place of an extent makes a sweep."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label

from kconsole._app.dialogs.dialog import Dialog
from kconsole._app.dialogs.paths import PathDialog, path_of
from kconsole._app.paint.text import line, paragraph, printable
from kconsole._app.paint.text_view import TextView
from kconsole._app.state.rows import Row
from kconsole._app.work import editing
from kconsole._app.work.context import Frontend
from kconsole._base.errors import KconsoleError

if TYPE_CHECKING:
    from kconsole._app.screen import MainScreen
    from kconsole._app.work.controller import Controller

_ABOUT = (
    "To sweep an extent, put a name such as N in its place, and give the values under sweep. "
    "An empty shape is worked out. The result is a new case; this one stays as it is."
)


async def edit_case(screen: MainScreen, controller: Controller, row: Row) -> None:
    context = controller.context
    form = await editing.form_of(context, row)

    async def run(texts: Sequence[str]) -> None:
        rows = await editing.add_edited(context, form, texts)
        controller.jobs.add(rows, first=True)
        if isinstance(screen.dialog, CaseDialog):
            screen.action_close_dialog()
        screen.action_detail("Sweep" if len(rows) > 1 else screen.detail.tab.replace("Sweep", "Live"))

    async def save(texts: Sequence[str]) -> None:
        rows = await editing.add_edited(context, form, texts)

        def write(text: str) -> None:
            context.frontend.spawn(editing.save(context, rows, path_of(text)))

        about = "A new case file: JSON, or TOML for a name in .toml."
        name = f"{row.case.op.rpartition('.')[2]}-{'sweep' if len(rows) > 1 else 'case'}.json"
        await screen.open(PathDialog("Save as a case file", about, name, write, writes=True, new=True))

    await screen.open(CaseDialog(form, context.frontend, run, save))


class CaseDialog(Dialog):
    """It stays open, with the reason, where the text gives no case."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,shift+tab", "move(-1)", priority=True),
        Binding("down,tab", "move(1)", priority=True),
        Binding("ctrl+s", "save"),
    ]

    def __init__(
        self,
        form: editing.CaseForm,
        frontend: Frontend,
        run: Callable[[Sequence[str]], Awaitable[None]],
        save: Callable[[Sequence[str]], Awaitable[None]],
    ) -> None:
        """`run` and `save` take the text of each field, and may raise `KconsoleError`."""
        keys = [("enter", "run", "run"), ("^s", "save as a case file", "save"), ("↓", "next", "move(1)")]
        super().__init__(f"Edit {form.case.id}", keys)
        self._run, self._save, self._fault, self._busy = run, save, "", False
        self._frontend = frontend
        self._labels = [printable(field.label) for field in form.fields]
        self._inputs = [
            Input(printable(field.text), printable(field.example), compact=True) for field in form.fields
        ]
        for each in self._inputs:
            each.cursor_blink = False

    def body(self) -> Iterable[Widget]:
        room = max(map(len, self._labels)) + 2
        for label, each in zip(self._labels, self._inputs, strict=True):
            yield Horizontal(Label(label.ljust(room), markup=False), each)
        yield TextView(self._draw)

    def _draw(self, width: int, height: int) -> list[Text]:
        return [line(), *paragraph(self._fault or _ABOUT, width, "bad" if self._fault else "muted")[:6]]

    def action_move(self, step: int) -> None:
        place = next((n for n, each in enumerate(self._inputs) if self.screen.focused is each), 0)
        self.screen.set_focus(self._inputs[(place + step) % len(self._inputs)])

    def on_input_submitted(self) -> None:
        self.action_run()

    def action_run(self) -> None:
        self._submit(self._run)

    def action_save(self) -> None:
        self._submit(self._save)

    def _submit(self, use: Callable[[Sequence[str]], Awaitable[None]]) -> None:
        async def submit() -> None:
            try:
                await use([each.value for each in self._inputs])
            except KconsoleError as error:
                self._fault = str(error)
                self.redraw()
            finally:
                self._busy = False

        if not self._busy:
            self._busy = True
            self._frontend.spawn(submit())
