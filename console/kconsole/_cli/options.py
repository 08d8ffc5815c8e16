"""The options that several commands share, and what they mean."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from kconsole._base.errors import InputError
from kconsole._base.text import suggest
from kconsole._model.options import RunOptions, Sampling, Selection, Target

if TYPE_CHECKING:
    from kconsole._features.session import Session
    from kconsole._model.case import Case

F = TypeVar("F", bound=Callable[..., Any])
Flags = Mapping[str, Any]
"""A command's keyword arguments."""


def _together(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


class OutputFile(click.Path):
    """Refused before the run rather than after it, where it cannot be written."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = super().convert(value, param, ctx)
        folder = next(parent for parent in Path(str(path)).absolute().parents if parent.exists())
        click.Path(file_okay=False, writable=True).convert(folder, param, ctx)
        return path


class Seconds(click.FloatRange):
    def __init__(self) -> None:
        super().__init__(0, 1e6, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(seconds := super().convert(value, param, ctx)):
            self.fail(f"{value!r} is not a number.", param, ctx)
        return seconds


paths_argument = click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
plugin_option = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Load a plugin's file or project folder without installing it. Repeatable.",
)
op_option = click.option("--op", "ops", multiple=True, metavar="NAME", help="Only this op. Repeatable.")
json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
selection_options = _together(
    paths_argument,
    click.option(
        "--preset",
        "presets",
        multiple=True,
        metavar="NAME",
        help="Only this preset, or `all`, or `probe`. Repeatable. Default: smoke, or all with PATH.",
    ),
    op_option,
    click.option("-k", "pattern", metavar="TEXT", help="Part of a case's name, a glob, or a whole id."),
    plugin_option,
)
planning_options = _together(
    click.option("--set", "sets", multiple=True, metavar="NAME=VALUE", help="Set a tunable. Repeatable."),
    click.option("--variant", metavar="NAME|all", help="Force a variant, or run each legal one."),
    click.option("--adapter", metavar="TEXT", help="Part of an adapter's name or backend, or `chromium`."),
    click.option(
        "--profile", type=click.Choice(["baseline"]), help="WebGPU's default limits, and no feature."
    ),
    click.option("--tuning", metavar="FILE|none", help="Saved tunings. Default: in your data folder."),
)
measuring_options = _together(
    click.option(
        "--cache", type=click.Choice(["cold", "hot"]), default="cold", help="Rotate buffers, or not."
    ),
    click.option(
        "--timeout", type=Seconds(), default=60.0, metavar="SECONDS", help="For a case. Default: 60."
    ),
)


def selection_of(flags: Flags, *, everything: bool = False) -> Selection:
    """`everything` selects all presets unless some are named."""
    return Selection(
        paths=flags.get("paths", ()),
        presets=flags.get("presets") or (("all",) if everything else ()),
        ops=flags.get("ops", ()),
        pattern=flags.get("pattern"),
        plugins=flags.get("plugins", ()),
    )


def target_of(flags: Flags) -> Target:
    return Target(adapter=flags.get("adapter"), profile=flags.get("profile"))


def plain_options(flags: Flags) -> RunOptions:
    """All but the overrides, which `run_options` adds once the ops are known."""
    from kconsole._load.tunings import default_path

    tuning = flags.get("tuning")
    return RunOptions(
        variant=flags.get("variant"),
        sampling=None if flags.get("check_only") else Sampling(),
        cache=flags.get("cache", RunOptions.cache),
        timeout=flags.get("timeout", RunOptions.timeout),
        tuning=None if tuning == "none" else Path(tuning) if tuning else default_path(),
        save_failures=flags.get("save_failures"),
    )


def run_options(flags: Flags, session: Session, cases: Iterable[Case]) -> RunOptions:
    """With `kconsole.toml` and `--set`. Raises `InputError` at what none of the cases' ops has."""
    import dataclasses

    from kconsole._load.plugins.variants import variant_name
    from kconsole._load.project import load_project
    from kconsole._load.tunables import parse_set

    options = plain_options(flags)
    ops = [session.registry.ops[name] for name in dict.fromkeys(case.op for case in cases)]
    variants = dict.fromkeys(variant_name(variant) for op in ops for variant in op.variants)
    if ops and options.variant not in (None, "all", *variants):
        unknown = (
            f"no selected op has the variant {options.variant!r}.{suggest(str(options.variant), variants)}"
        )
        raise InputError(unknown, f"Their variants: {', '.join(variants)}.")
    layers = load_project(Path.cwd(), session.registry), parse_set(flags.get("sets", ()) if ops else (), ops)
    return dataclasses.replace(options, overrides=layers)
