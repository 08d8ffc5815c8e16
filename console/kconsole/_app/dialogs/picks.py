"""What the pickers offer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from textual.app import App

from kconsole._app.dialogs.picker import Pick
from kconsole._app.keys import COMMANDS
from kconsole._app.state.store import Store
from kconsole._model.adapter import Adapter
from kconsole._model.options import Target

_IN_USE = "●"
_OTHERS = {"chromium": "Chromium, through Playwright", "simulator": "The simulator, which only checks"}


def command_picks(app: App[Any]) -> list[Pick]:
    offered = (command for command in COMMANDS if command.action != "app.palette")
    return [
        Pick(command.title, partial(app.run_action, command.action), command.shown) for command in offered
    ]


def theme_picks(app: App[Any]) -> list[Pick]:
    return [
        Pick(name, partial(setattr, app, "theme", name), _IN_USE * (name == app.theme))
        for name in sorted(app.available_themes, key=lambda name: (not name.startswith("kconsole"), name))
    ]


def device_picks(store: Store, show: Callable[[int], None], use: Callable[[Target], None]) -> list[Pick]:
    """Where `--on` or `--cluster` decides which there are."""
    picks = [
        Pick(f"{place + 1} {adapter.title}", partial(show, place), _IN_USE * (name == store.device))
        for place, (name, adapter) in enumerate(store.devices.items())
    ]
    return [*picks, Pick("Look for the devices again, and forget the results", partial(use, store.target))]


def adapter_picks(store: Store, adapters: Sequence[Adapter], use: Callable[[Target], None]) -> list[Pick]:
    target, present = store.target, store.adapter.text if store.adapter else None
    picks = [
        Pick(text, partial(use, replace(target, adapter=text)), _IN_USE * (text == present))
        for text in (adapter.text for adapter in adapters)
    ]
    for name, title in _OTHERS.items():
        in_use = name == target.adapter and bool(present)
        picks.append(Pick(title, partial(use, replace(target, adapter=name)), _IN_USE * in_use))
    if target.profile:
        title, other = "This adapter, with all its features and limits", replace(target, profile=None)
    else:
        title, other = "This adapter, held to WebGPU's default limits", replace(target, profile="baseline")
    return [*picks, Pick(title, partial(use, other))]
