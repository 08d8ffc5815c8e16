"""Tells of a user's own variants that a whole run never got to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from kconsole._base.errors import Notice
from kconsole._model.manifest import OpInfo
from kconsole._model.options import RunOptions
from kconsole._model.results import Result


def idle_notices(results: Sequence[Result], ops: Iterable[OpInfo], options: RunOptions) -> Iterator[Notice]:
    """One for each such variant. For a kernel file that is a fault."""
    for op in ops if results and options.variant in (None, "all") else ():
        yield from _notices(op, [result for result in results if result.op == op.name], options)


def _notices(op: OpInfo, results: Sequence[Result], options: RunOptions) -> Iterator[Notice]:
    ran = {result.variant for result in results if result.status != "skip"}
    idle = [name for name in op.own_variants if name not in ran]
    for name in (name for name in idle if name in op.kernels):
        why = next((f" The first skip: {r.reason}" for r in results if r.variant in (name, None)), "")
        remedy = "Give it a case that it fits, with --shape and --dtype, a case file or --preset all."
        yield Notice("input", f"{op.kernels[name].path}: {name} ran on no case.{why}", remedy)
    if results and (others := [name for name in idle if name not in op.kernels]):
        said = f"{op.name}: the loaded variant{'s' * (len(others) > 1)} {', '.join(others)} never ran."
        yield Notice("info", said, "" if options.variant else "--variant all runs each where it is legal.")
