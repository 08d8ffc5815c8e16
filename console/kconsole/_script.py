"""`kconsole.run`: a headless run for scripts and notebooks. The engine is imported at its first call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from kconsole._base.errors import InputError, NoAdapter
from kconsole._model.results import Result


@dataclass(frozen=True, kw_only=True)
class Run:
    """What `run` came to."""

    ok: bool
    """As exit status 0: some case ran, all that ran passed, and no case file or plugin was at fault."""
    adapter: str | None
    """Its name and backend. None where no case was selected."""
    results: tuple[Result, ...]
    errors: tuple[str, ...]
    """Bad cases, and plugins that did not load."""
    warnings: tuple[str, ...]


def run(
    *paths: str | PathLike[str],
    preset: str | Iterable[str] = (),
    op: str | Iterable[str] = (),
    k: str | None = None,
    plugin: str | PathLike[str] | Iterable[str | PathLike[str]] = (),
    variant: str | None = None,
    tunables: Mapping[str, int | bool | str] | None = None,
    adapter: str | None = None,
    profile: Literal["baseline"] | None = None,
    tuning: str | PathLike[str] | None = None,
    check_only: bool = False,
    cache: Literal["cold", "hot"] = "cold",
    timeout: float = 60.0,
) -> Run:
    """Check and time cases, as `kconsole --headless` does with the flags of these names, and print nothing.

    `tunables` is `--set`. Raises `KconsoleError` at a bad argument, or where there is no adapter.
    """
    from kconsole._cli.options import run_options, selection_of, target_of
    from kconsole._features.session import Session
    from kconsole._run.outcome import Outcome

    for name, value, legal in (("cache", cache, ("cold", "hot")), ("profile", profile, (None, "baseline"))):
        if value not in legal:
            raise InputError(f"{name} must be {' or '.join(map(repr, legal))}, not {value!r}.")
    if not 0 < timeout <= 1e6:
        raise InputError(f"timeout must be above 0 and at most 1e6 seconds, not {timeout!r}.")
    flags = {
        "paths": tuple(map(Path, paths)),
        "presets": _several(preset),
        "ops": _several(op),
        "pattern": k,
        "plugins": tuple(map(Path, _several(plugin))),
        "variant": variant,
        "sets": [f"{name}={value}" for name, value in (tunables or {}).items()],
        "adapter": adapter,
        "profile": profile,
        "tuning": tuning,
        "check_only": check_only,
        "cache": cache,
        "timeout": timeout,
    }
    with Session(selection_of(flags), target_of(flags)) as session:
        cases = session.cases()
        outcome = Outcome(notices=list(session.notices))
        for event in session.run(cases, run_options(flags, session, cases)) if cases else ():
            outcome.take(event)
    if lost := next((notice for notice in outcome.notices if notice.kind == "adapter"), None):
        raise NoAdapter(lost.message, lost.remedy)
    return Run(
        ok=outcome.status == 0,
        adapter=outcome.adapter.label if outcome.adapter else None,
        results=tuple(outcome.results),
        errors=tuple(str(n) for n in outcome.notices if n.kind in ("input", "plugin")),
        warnings=tuple(str(n) for n in outcome.notices if n.kind in ("warning", "info")),
    )


def _several(value: Any) -> tuple[Any, ...]:
    return (value,) if isinstance(value, str | PathLike) else tuple(value)
