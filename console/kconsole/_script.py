"""`kconsole.run` is a headless run for scripts and notebooks. Its first call imports the engine."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from kconsole._base.errors import InputError, NoAdapter
from kconsole._model.options import MAX_JOBS, Placement, RunOptions, Sampling, Selection, Target, lanes_of
from kconsole._model.results import Result

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


@dataclass(frozen=True, kw_only=True)
class Run:
    """This is what `run` came to."""

    ok: bool
    """This is true as for exit status 0: some case ran, all passed, and no file or plugin was at fault."""
    adapter: str | None
    """This gives the adapter's name and backend. It is None where no case was selected."""
    results: tuple[Result, ...]
    errors: tuple[str, ...]
    """These tell of bad cases, and of plugins that did not load."""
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
    shape: Mapping[str, str | Sequence[int | str]] | None = None,
    dtype: DTypeLike | Mapping[str, DTypeLike] | None = None,
    attr: Mapping[str, Any] | None = None,
    input: Mapping[str, str | PathLike[str] | ArrayLike] | None = None,
    sweep: Mapping[str, str | Iterable[int]] | None = None,
    dump: str | PathLike[str] | None = None,
    sanitize: bool = False,
    lanes: int | Iterable[int] = (),
    dim: Mapping[str, int] | None = None,
    fuse: bool = False,
    float16: bool = False,
    jobs: int = 1,
) -> Run:
    """Check and time cases, as `kconsole --headless` does with the flags of these names, and print nothing.

    `tunables` is `--set`. A flag of the form `NAME=VALUE` is a mapping here, and an input can be an array.
    Raises `KconsoleError` at a bad argument, or where there is no adapter.
    """
    from kconsole._features.session import Session
    from kconsole._load.given import from_arguments, with_model
    from kconsole._load.tunings import tuning_path
    from kconsole._run.outcome import Outcome

    for name, value, legal in (("cache", cache, ("cold", "hot")), ("profile", profile, (None, "baseline"))):
        if value not in legal:
            raise InputError(f"{name} must be {' or '.join(map(repr, legal))}, not {value!r}.")
    if not 0 < timeout <= 1e6:
        raise InputError(f"timeout must be above 0 and at most 1e6 seconds, not {timeout!r}.")
    if not (isinstance(jobs, Integral) and 1 <= jobs <= MAX_JOBS):
        raise InputError(f"jobs must be a whole number from 1 to {MAX_JOBS}, not {jobs!r}.")
    sizes = lanes_of(sanitize, lanes)
    selection = Selection(
        paths=tuple(map(Path, paths)),
        presets=_several(preset),
        ops=_several(op),
        pattern=k,
        plugins=tuple(map(Path, _several(plugin))),
        given=from_arguments(shape, dtype, attr, input, sweep),
        small_probe=bool(sizes),
    )
    selection = with_model(selection, dim, fuse, float16)
    options = RunOptions(
        variant=variant,
        sampling=None if check_only else Sampling(),
        cache=cache,
        timeout=timeout,
        tuning=tuning_path(tuning),
        lanes=sizes,
        dump=None if dump is None else Path(dump),
    )
    given = {name: str(value) for name, value in (tunables or {}).items()}
    target = Target(adapter=adapter, profile=profile)
    with Session(selection, target, Placement(jobs=int(jobs)), timeout=timeout) as session:
        session.require_kernels()
        cases = session.cases()
        outcome = Outcome(notices=list(session.notices))
        for _, event in session.run_whole(cases, session.configure(options, given, cases)):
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
    return (value,) if isinstance(value, str) or not isinstance(value, Iterable) else tuple(value)
