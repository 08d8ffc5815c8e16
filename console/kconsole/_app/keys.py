"""Every command, once: for the bindings, the palette, the footer and the help."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from rich.text import Text

from kconsole._app.paint.text import fit, heading, line, paragraph
from kconsole._app.paint.verdicts import MARKS

_NUMBERED = ("Live", "Check", "Variants", "Shader", "Case", "Tune", "Sweep", "Trace", "Costs", "Model")
TABS = {**dict(zip(_NUMBERED, "1234567890", strict=True)), "Devices": "M"}
"""With the key of each. The last two are there only with a model, and with several devices."""


@dataclass(frozen=True)
class Command:
    group: str
    key: str
    action: str
    title: str
    brief: str = ""
    """Its label in the footer, which shows as many as fit."""

    @property
    def shown(self) -> str:
        return {"left": "←", "right": "→", "escape": "esc"}.get(self.key, self.key.replace("ctrl+", "^"))


COMMANDS = (
    Command("Run", "r", "app.run_listed", "Run the listed cases", "run"),
    Command("Run", "enter", "app.run_selected", "Run the selected case", "run one"),
    Command("Run", "s", "app.stop", "Stop", "stop"),
    Command("List", "/", "screen.filter", "Filter by text", "filter"),
    Command("Tunables", "t", "app.tunables", "Edit the tunables", "tunables"),
    Command("Run", "v", "app.race", "Race the variants", "race"),
    Command("List", "f", "screen.failures", "Show only the failures", "failures"),
    Command("Run", "E", "app.edit_case", "Edit or sweep the case", "edit"),
    Command("Simulator", "x", "app.sanitise", "Sanitise the case", "sanitise"),
    Command("Simulator", "T", "app.trace", "Trace its worst element", "trace"),
    Command("Simulator", "C", "app.costs", "Model each line's costs", "costs"),
    Command("Detail", "V", "app.next_variant", "Show the next variant", "variant"),
    Command("Run", "u", "app.tune", "Tune the selected case", "tune"),
    Command("Run", "m", "app.measure", "Measure it continuously", "measure"),
    Command("Run", "w", "app.watch", "Watch: rerun on save", "watch"),
    Command("Run", "R", "app.run_failures", "Rerun the failures", "rerun failures"),
    Command("List", "o", "screen.sort_next", "Sort by the next column", "sort"),
    Command("List", "O", "screen.sort_reverse", "Reverse the order"),
    Command("List", "[", "screen.preset_step(-1)", "Previous preset"),
    Command("List", "]", "screen.preset_step(1)", "Next preset"),
    Command("List", "escape", "screen.back", "Unzoom, unfilter or unpick"),
    Command("Tunables", "X", "app.reset_all", "Reset all overrides"),
    Command("Tunables", "S", "app.save_overrides", "Save them to kconsole.toml"),
    Command("Tunables", "c", "app.copy_command", "Copy the headless command"),
    Command("Files and device", "e", "app.save_results", "Save the results", "save"),
    Command("Files and device", "b", "app.baseline", "Load a baseline", "baseline"),
    Command("Files and device", "a", "app.adapter", "Change the adapter", "adapter"),
    Command("Files and device", "A", "app.show_device", "Show the next device"),
    Command("Files and device", "L", "app.reload", "Reload plugins and cases"),
    Command("Files and device", "n", "app.notices", "Read the notices"),
    *(Command("Detail", key, f"screen.detail('{tab}')", f"{tab} tab") for tab, key in TABS.items()),
    Command("View", "tab", "screen.switch_pane", "Switch pane"),
    Command("View", "z", "screen.zoom", "Zoom the pane", "zoom"),
    Command("View", "d", "app.light_or_dark", "Light or dark theme"),
    Command("View", "D", "app.themes", "Choose a theme"),
    Command("View", "ctrl+p", "app.palette", "Command palette", "palette"),
    Command("View", "?", "app.help", "Help", "help"),
    Command("View", "q", "app.quit", "Quit", "quit"),
)

_LEGEND = (
    "Arrows or j and k move, and ← → change tab. Click a row, a tab, a column's title or a key. "
    "* marks a case with overridden tunables, and ◆ one that ran with a saved tuning. "
    "▲ is slower and ▼ faster, by more than the noise. "
    "“of ceiling” is its speed over that of a plain copy or of plain multiply-adds, whichever bounds it."
)


def help_lines(width: int, height: int) -> list[Text]:
    return _help(width)


@cache
def _help(width: int) -> list[Text]:
    count = 2 if width >= 70 else 1
    room = (width - 2 * (count - 1)) // count
    columns: list[list[Text]] = [[] for _ in range(count)]
    for group in dict.fromkeys(command.group for command in COMMANDS):
        column = min(columns, key=len)
        column.append(heading(group, room))
        column += [
            line((command.shown.rjust(5), "key.strong"), f" {command.title}")
            for command in COMMANDS
            if command.group == group
        ]
    rows = [
        Text("  ").join(fit(column[y] if y < len(column) else line(), room) for column in columns)
        for y in range(max(map(len, columns)))
    ]
    marks = [line((glyph, style), f" {status}   ") for status, (glyph, style) in MARKS.items()]
    marks.append(line(("▶", "key"), " running   ", ("◌", "muted"), " queued"))
    return [*rows, line(), line(*marks), *paragraph(_LEGEND, width, "muted")]
