"""The options that several commands share, and what they mean."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from kconsole._model.options import MAX_JOBS, Placement, RunOptions, Sampling, Selection, Target, lanes_of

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
model_options = _together(
    click.option("--dim", multiple=True, metavar="NAME=N", help="A model's symbolic extent. Repeatable."),
    click.option("--fuse", is_flag=True, help="Take a model's graph after onnxruntime's fusions."),
    click.option("--float16", is_flag=True, help="Run a model's calls in float16, and list what that loses."),
)
case_options = _together(
    click.option(
        "--shape",
        multiple=True,
        metavar="PORT=4096,N",
        help="A case without a file. Repeatable, as the next.",
    ),
    click.option("--dtype", multiple=True, metavar="[PORT=]DTYPE", help="Its dtype, or that of one port."),
    click.option("--attr", multiple=True, metavar="NAME=VALUE", help="One of its attributes."),
    click.option(
        "--input",
        multiple=True,
        metavar="PORT=FILE.npy",
        help="The elements of one of its inputs, or of a model's.",
    ),
    click.option(
        "--sweep", multiple=True, metavar="N=256,1024", help="A case for each value. N=2^10..2^24 doubles."
    ),
    model_options,
)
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
    case_options,
)
planning_options = _together(
    click.option("--set", "sets", multiple=True, metavar="NAME=VALUE", help="Set a tunable. Repeatable."),
    click.option("--variant", metavar="NAME|all", help="Force a variant, or run each legal one."),
    click.option(
        "--adapter",
        metavar="TEXT",
        help="Part of an adapter's name or backend, `dawn`, `chromium` or `simulator`. "
        "TEXT:1 is the second match.",
    ),
    click.option(
        "--profile", type=click.Choice(["baseline"]), help="WebGPU's default limits, and no feature."
    ),
    click.option("--tuning", metavar="FILE|none", help="Saved tunings. Default: in your data folder."),
)
placement_options = _together(
    click.option(
        "--jobs",
        type=click.IntRange(1, MAX_JOBS),
        metavar="N",
        help="Workers for each device. They share its identical GPUs.",
    ),
    click.option(
        "--on",
        multiple=True,
        metavar="TEXT|all",
        help="Several devices, each as --adapter takes it. Repeatable.",
    ),
    click.option("--cluster", metavar="ADDRESS", help="Use the devices of a Dask cluster."),
)
timeout_option = click.option(
    "--timeout",
    type=Seconds(),
    default=RunOptions.timeout,
    metavar="SECONDS",
    help="For a case, and for each call of a plugin's code. Default: 60.",
)
measuring_options = _together(
    click.option(
        "--cache", type=click.Choice(["cold", "hot"]), default="cold", help="Rotate buffers, or not."
    ),
    timeout_option,
)


def selection_of(flags: Flags, *, everything: bool = False) -> Selection:
    """`everything` selects all presets unless some are named."""
    from kconsole._load.given import from_flags, with_model

    selection = Selection(
        paths=flags.get("paths", ()),
        presets=flags.get("presets") or (("all",) if everything else ()),
        ops=flags.get("ops", ()),
        pattern=flags.get("pattern"),
        plugins=flags.get("plugins", ()),
        given=from_flags(flags),
        small_probe=bool(flags.get("sanitize") or flags.get("lanes")),
    )
    return with_model(selection, dims_of(flags), flags.get("fuse", False), flags.get("float16", False))


def dims_of(flags: Flags) -> dict[str, str]:
    from kconsole._load.given import assignments

    return assignments("--dim", flags.get("dim", ()), "NAME=N, as in batch_size=1", str)


def target_of(flags: Flags) -> Target:
    return Target(adapter=flags.get("adapter"), profile=flags.get("profile"), cluster=flags.get("cluster"))


def placement_of(flags: Flags) -> Placement:
    if (on := flags.get("on", ())) and flags["adapter"]:
        raise click.UsageError("--on takes the place of --adapter. Give each device with an --on of its own.")
    return Placement(jobs=flags.get("jobs"), on=on)


def reports_of(flags: Flags) -> list[tuple[Path, str]]:
    """The files to write, each with the usual suffix of its format."""
    forms = {"json_path": ".json", "junit_path": ".xml", "html_path": ".html"}
    return [(flags[flag], form) for flag, form in forms.items() if flags.get(flag)]


def open_session(flags: Flags, *, everything: bool = False, runs: bool = True) -> Session:
    from kconsole._features.session import Session
    from kconsole._report.printing import status_line

    selection, target = selection_of(flags, everything=everything), target_of(flags)
    with contextlib.ExitStack() as stack, status_line() as progress:
        session = stack.enter_context(
            Session(
                selection, target, placement_of(flags), timeout=flags["timeout"], runs=runs, progress=progress
            )
        )
        if not flags.get("watch"):  # There the next save can mend a kernel file.
            session.require_kernels()
        stack.pop_all()
    return session


def run_options(flags: Flags, session: Session, cases: Iterable[Case]) -> RunOptions:
    """With `kconsole.toml` and `--set`. Raises `InputError` at what none of the cases' ops has."""
    from kconsole._load.tunings import tuning_path

    options = RunOptions(
        variant=flags.get("variant"),
        sampling=None if flags.get("check_only") else Sampling(),
        cache=flags.get("cache", RunOptions.cache),
        timeout=flags["timeout"],
        tuning=tuning_path(flags.get("tuning")),
        save_failures=flags.get("save_failures"),
        own_variants=flags.get("own_variants", False),
        lanes=lanes_of(flags.get("sanitize", False), map(int, flags.get("lanes", ()))),
        dump=flags.get("dump"),
    )
    return session.configure(options, parse_set(flags.get("sets", ())), cases)


def parse_set(items: Iterable[str]) -> dict[str, str]:
    from kconsole._load.given import assignments

    return assignments("--set", items, "NAME=VALUE, as in WORKGROUP_SIZE=128", str)
