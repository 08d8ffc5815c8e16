"""Finds the value that a variant chose for a tunable at 0.

A variant does not say. So each value is planned in turn, and one that gives the very same plan is the answer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from kconsole._api.op import Tunable
from kconsole._app.work.context import Context
from kconsole._app.work.threads import in_thread
from kconsole._base.errors import KconsoleError
from kconsole._load.tunables import values_of
from kconsole._model.plan import Plan
from kconsole._worker.requests import AskVariant

_MOST_TRIED = 20
"""Of a tunable with more legal values, only those that a search takes are tried."""


def key(context: Context) -> object:
    store = context.store
    preview = store.preview
    return store.showing_tunables and preview and preview.row is store.listing.selected and preview


async def find(context: Context) -> None:
    store, engine = context.store, context.session.engine
    preview, adapter = store.preview, store.adapter
    choice = preview and preview.choice
    if not (key(context) and preview and adapter and choice and choice.plan):
        return
    case, values, digest = preview.row.case, values_of(preview.planned.tunables), choice.plan.digest()

    def same(name: str, value: int) -> bool:
        other = engine.ask(AskVariant(case, adapter, choice.variant, values | {name: value}))
        return bool(other and other.plan and other.plan.digest() == digest)

    for tunable in store.ops[case.op].tunables if case.op in store.ops else ():
        name, at_zero = tunable.name, type(tunable.default) is int and values.get(tunable.name) == 0
        if at_zero and tunable.default == 0 and name not in preview.automatic and key(context) is preview:
            try:
                words = await in_thread(partial(_meaning, tunable, choice.plan, partial(same, name)))
            except KconsoleError:
                return  # A run will say what is wrong with the variant.
            preview.automatic[name] = words
            context.frontend.changed()


def _meaning(tunable: Tunable, plan: Plan, same: Callable[[int], bool]) -> str:
    whole = len(tunable.legal) <= _MOST_TRIED
    values = sorted(set(map(int, tunable.legal if whole else tunable.search[:_MOST_TRIED])) - {0})
    found = [value for value in values if same(value)]
    if len(found) == len(values):
        return "no effect" * whole
    if not found and tunable.name == "WORKGROUP_SIZE":  # The passes differ, or the size is no legal value.
        return "as " + ", ".join(dict.fromkeys(str(math.prod(step.workgroup_size)) for step in plan.steps))
    return f"as {found[0]}" + f" to {found[-1]}" * (len(found) > 1) if found else ""
