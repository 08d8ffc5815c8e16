"""The commands of the palette: a line each, with its key."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from kconsole._app.keys import COMMANDS, Command

_OFFERED = [command for command in COMMANDS if command.action != "app.palette"]


class Commands(Provider):
    def _runner(self, command: Command) -> Callable[[], object]:
        return partial(self.app.run_action, command.action, self.screen)

    async def discover(self) -> Hits:
        for command in _OFFERED:
            yield DiscoveryHit(_entry(command, Content(command.title)), self._runner(command), command.title)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for command in _OFFERED:
            if score := matcher.match(command.title):
                yield Hit(
                    score,
                    _entry(command, matcher.highlight(command.title)),
                    self._runner(command),
                    command.title,
                )


def _entry(command: Command, title: Content) -> Content:
    return Content.assemble((command.shown.ljust(7), "bold $primary"), title.stylize_before("not bold"))
