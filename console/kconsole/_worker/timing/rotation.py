"""How many sets of buffers a timed program rotates through, so that its runs miss the cache."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kconsole._api.tensor import ceil_div
from kconsole._model.adapter import Adapter
from kconsole._model.options import Cache
from kconsole._model.plan import Plan


@dataclass(frozen=True)
class _Budget:
    rotated: int
    """The bytes that one program rotates through."""
    sets: int
    together: int
    """The most bytes that programs hold while they are timed in turns, unless two alone need more."""


_BUDGETS = {"DiscreteGPU": _Budget(400_000_000, 128, 1 << 30), "CPU": _Budget(64_000_000, 16, 1 << 29)}
_INTEGRATED = _Budget(200_000_000, 128, 1 << 29)
"""Also for a browser's GPU, whose kind is not known."""


def set_count(plan: Plan, adapter: Adapter, cache: Cache, rivals: int = 1) -> int:
    """Any number of `rivals`, which are timed in turns, share the bytes that two would rotate through."""
    budget = _BUDGETS.get(adapter.type, _INTEGRATED)
    rotated = budget.rotated * 2 // max(rivals, 2)
    return min(ceil_div(rotated, plan.nbytes), budget.sets) if cache == "cold" else 1


def held_bytes(plans: Sequence[Plan], adapter: Adapter, cache: Cache) -> int:
    """What plans hold while they are timed in turns, with the kept copy of what they overwrite in place."""
    return sum(
        set_count(plan, adapter, cache, len(plans)) * plan.nbytes
        + sum(buffer.nbytes for buffer in plan.buffers if buffer.output)
        for plan in plans
    )


def host_bytes(plans: Sequence[Plan], adapter: Adapter, cache: Cache) -> int:
    """What of that comes out of the host's memory."""
    return 0 if adapter.type == "DiscreteGPU" else held_bytes(plans, adapter, cache)


def affordable(plans: Sequence[Plan], adapter: Adapter, cache: Cache) -> int:
    """How many of the first plans can be timed in turns: two at least."""
    most = _BUDGETS.get(adapter.type, _INTEGRATED).together
    fitting = (n for n in range(len(plans), 2, -1) if held_bytes(plans[:n], adapter, cache) <= most)
    return next(fitting, 2)
