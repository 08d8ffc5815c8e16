"""Picks the command, and turns what goes wrong into a message and an exit status."""

from __future__ import annotations

import importlib
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from kconsole._base.errors import KconsoleError
from kconsole._report.streams import guard_streams, output_fault

COMMANDS = {
    "list": ("list_cases", "List the cases."),
    "ops": ("ops", "List the ops."),
    "adapters": ("adapters", "List the adapters."),
    "show": ("show", "Show a case's variants, plan and WGSL."),
    "trace": ("trace", "Show how an element was computed, or what each line costs."),
    "cases": ("cases", "Write an ONNX model's calls as case files."),
    "new": ("new", "Write a plugin project."),
    "tune": ("tune", "Find the fastest variant and tunables."),
    "compare": ("compare", "Compare result files, and gate on speed."),
    "export": ("export", "Write a page that runs a case in any browser."),
}
"""The module and the summary of each. Any other first word belongs to `run`."""
_ONCE_PATHS = ("cases", "trace")
"""A release took these first words for a PATH."""


def _is_run_of_folder(args: Sequence[str]) -> bool:
    """Whether the line is a valid run of case files alone, as `kconsole cases --headless` can be."""
    if args[0] not in _ONCE_PATHS or not Path(args[0]).exists():
        return False
    from kconsole._cli.run import command

    try:
        paths = command.make_context("kconsole", list(args), help_option_names=[]).params["paths"]
    except click.UsageError:
        return False
    return all(path.exists() and path.suffix.lower() not in (".onnx", ".wgsl", ".toml") for path in paths)


def _dispatch(args: Sequence[str]) -> int:
    named = bool(args) and args[0] in COMMANDS and not _is_run_of_folder(args)
    module = COMMANDS[args[0]][0] if named else "run"
    command: click.Command = importlib.import_module(f"kconsole._cli.{module}").command
    status = command.main(
        args[named:],
        f"kconsole {args[0]}" if named else "kconsole",
        standalone_mode=False,
        help_option_names=["-h", "--help"],
    )
    return status if isinstance(status, int) else 0


def invoke(args: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        return _dispatch(args)
    except click.ClickException as error:
        error.show()
        return 2
    except (KeyboardInterrupt, click.Abort):
        return 130
    except KconsoleError as error:
        from kconsole._report.printing import print_notice

        print_notice(error.notice)
        return {"adapter": 3, "input": 2}.get(error.kind, 1)


def _hang_up(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # The terminal sends one, and its shell another.
    raise KeyboardInterrupt


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A cancelled CI job keeps its results too.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _hang_up)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # NumPy's idle threads would spin beside the timer.
    sys.setswitchinterval(0.001)  # A job's thread, or the console's, waits this long for a busy one.
    guard_streams()
    status = invoke(sys.argv[1:])
    if fault := output_fault():
        click.echo(f"error: the standard output cannot be written: {fault}.", err=True)
    sys.exit(status or (2 if fault else 0))
