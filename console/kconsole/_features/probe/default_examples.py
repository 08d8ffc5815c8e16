"""The calls of an op that declares no `examples`: all inputs are vectors of one length."""

from __future__ import annotations

from kconsole._api.op import Example, Op
from kconsole._base.errors import KconsoleError, PluginError
from kconsole._features.probe.drafts import Draft
from kconsole._plan.selector import Selector
from kconsole._worker.check.dataset import case_dataset


def default_examples(op: Op, size: int) -> list[Example]:
    """With the optional inputs, and without."""
    every = dict.fromkeys((port.name for port in op.inputs), (size,))
    needed = {port.name: (size,) for port in op.inputs if not port.optional}
    return [Example(every), Example(needed)] if needed and needed != every else [Example(every)]


def objection(op: Op, draft: Draft, selector: Selector) -> str | None:
    """How the op's own functions fail on a call, or all of its variants, which would fail every case."""
    try:
        case_dataset(op, draft.case(op))
    except KconsoleError as error:
        return str(error)
    tunables, faults = {tunable.name: tunable.default for tunable in op.tunables}, []
    for variant in op.variants:
        try:
            selector.answer(op, variant, draft.call, tunables)
        except BaseException as error:
            faults.append(f"each variant raises, the first {type(error).__name__}: {error}")
    return faults[0] if len(faults) == len(op.variants) else None


def lacks_examples(op: Op, why: str) -> PluginError:
    shapes = ", ".join(f"{port.name!r}: {'[...]' if port.host else '(3, size)'}" for port in op.inputs)
    return PluginError(
        f"It has no `examples`, so the probe gives it vectors of one length, and that fails: {why}\n"
        f"Say which calls are valid, as in: examples=lambda size: [kconsole.Example({{{shapes}}})]"
    )
