"""What every piece of work needs."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from kconsole._app.state.store import Store
from kconsole._model.case import Case
from kconsole._model.options import Placement, RunOptions, Selection, Target

if TYPE_CHECKING:
    from kconsole._features.session import Session


@dataclass(frozen=True, kw_only=True)
class LaunchOptions:
    """What the command line asked for."""

    selection: Selection
    target: Target
    placement: Placement = field(default_factory=Placement)
    configure: Callable[[Session, Iterable[Case]], RunOptions]
    """Gives the options once the ops are known, reading `kconsole.toml` anew. Raises `InputError`."""
    timeout: float = RunOptions.timeout
    watch: bool = False
    reports: Sequence[tuple[Path, str]] = ()
    """The files to write at the end, each with the usual suffix of its format."""


class Frontend(Protocol):
    """The screen, as the work sees it."""

    def changed(self, *, now: bool = False) -> None:
        """The store has changed: draw it with the next frame, or `now` in answer to a key."""

    def say(self, message: str, *, bad: bool = False) -> None:
        """Show a passing message."""

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` on the UI loop, and show any `KconsoleError` that it raises."""


@dataclass
class Context:
    launch: LaunchOptions
    store: Store
    frontend: Frontend
    opened: Session | None = None
    wanted: int = 0
    """How many wait for a turn."""
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def session(self) -> Session:
        assert self.opened, "the cases are loaded first"
        return self.opened

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    @contextlib.asynccontextmanager
    async def turn(self, activity: str) -> AsyncIterator[None]:
        """Have the session alone, and say in the header what for."""
        self.wanted += 1
        async with self._turn:
            self.wanted -= 1
            self.store.activity = activity
            self.frontend.changed()
            try:
                yield
            finally:
                self.store.activity = ""
                self.frontend.changed()
