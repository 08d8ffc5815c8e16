"""Finds out which devices this machine has, and which of them open."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from kconsole._base.errors import NoAdapter, Notice, WorkerLost
from kconsole._model.adapter import Adapter
from kconsole._model.options import ALL_DEVICES, Target
from kconsole._run.engine import Engine
from kconsole._worker.requests import ListAdapters


@dataclass(frozen=True)
class Survey:
    opened: tuple[tuple[Target, Adapter], ...]
    """Each device once, with the target that opens it."""
    refused: tuple[tuple[str, NoAdapter], ...]
    """Each of the rest by its text, and why."""


def left_out(what: str, error: NoAdapter) -> Notice:
    return Notice("info", f"{what} is left out: {error.notice.message}", error.notice.remedy)


def _adapters(dawn: bool) -> list[Adapter] | NoAdapter:
    with Engine() as engine:
        try:
            return engine.ask(ListAdapters(dawn))
        except WorkerLost as error:
            return NoAdapter(f"the search for adapters failed: {error}")
        except NoAdapter as error:
            return error


def _libraries() -> dict[str, list[Adapter] | NoAdapter]:
    """Each library has a process of its own, as their drivers' libraries can clash."""
    with ThreadPoolExecutor() as threads:
        return dict(zip(("wgpu", "dawn"), threads.map(_adapters, (False, True)), strict=True))


def list_adapters() -> list[Adapter]:
    """wgpu's adapters, the default first, and then Dawn's. Raises `NoAdapter` where neither has one."""
    answers = _libraries()
    found = [adapter for answer in answers.values() if isinstance(answer, list) for adapter in answer]
    if not found and isinstance(answers["wgpu"], NoAdapter):
        raise answers["wgpu"]
    return found


def _open(target: Target) -> Adapter | NoAdapter:
    with Engine((), target) as engine:
        try:
            return engine.adapter()
        except NoAdapter as error:
            return error


def survey(on: Sequence[str], target: Target) -> Survey:
    """Try the devices that `--on` names, or without any, that of `target`."""
    texts: list[str | None] = [] if on else [target.adapter]
    refused = []
    for text in dict.fromkeys(on):
        if text.casefold() != ALL_DEVICES:
            texts.append(text)
            continue
        for library, found in _libraries().items():
            if isinstance(found, NoAdapter):
                refused.append((library, found))
            else:  # Identical GPUs are one device.
                texts += (each.text for place, each in enumerate(found) if each not in found[:place])
        texts.append("chromium")
    targets = [replace(target, adapter=text) for text in dict.fromkeys(texts)]
    opened: list[tuple[Target, Adapter]] = []
    with ThreadPoolExecutor() as threads:
        for each, adapter in zip(targets, threads.map(_open, targets), strict=True):
            if isinstance(adapter, NoAdapter):
                refused.append((each.adapter or "the default adapter", adapter))
            elif not any(adapter.is_same_gpu(other) for _, other in opened):
                opened.append((each, adapter))
    return Survey(tuple(opened), tuple(refused))
