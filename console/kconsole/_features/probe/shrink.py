"""Makes a failing case smaller, for as long as it still fails."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from kconsole._api.op import Example, Op
from kconsole._api.tensor import Array, Shape
from kconsole._base.errors import Invalid, KconsoleError
from kconsole._features.probe.drafts import Draft, make_draft
from kconsole._load.cases.calls import call_of
from kconsole._load.cases.data import make_inputs
from kconsole._model.case import Case
from kconsole._model.options import RunOptions
from kconsole._model.results import Result
from kconsole._run.engine import Engine
from kconsole._run.pool import Pool, Task
from kconsole._worker.requests import Request

if TYPE_CHECKING:
    from kconsole._worker.service import Service

PRESET = "shrunk"
SECONDS = 10.0
"""Spent on one failure. What has been reached by then is the answer."""
MOST_SPELT_OUT = 1 << 14
"""Up to this size the inputs are cut down rather than drawn anew, which keeps a value that is to blame."""


@dataclass(frozen=True)
class Shrunk:
    case: Case
    """It states every tunable that is not at its default, so it fails by itself."""
    result: Result


@dataclass(frozen=True)
class _Shrink(Request[None]):
    """The search alternates between the op's code and the device, so all of it runs in the worker."""

    case: Case
    result: Result
    seconds: float
    lanes: tuple[int, ...]

    def serve(self, service: Service) -> None:
        search = _Search(service, self.case, self.result, time.monotonic() + self.seconds, self.lanes)
        _descend(search)
        for name in search.best.tunables:
            others = {other: value for other, value in search.best.tunables.items() if other != name}
            search.fails(replace(search.best, tunables=others))
        if not search.best.values and 0 < search.best.elements <= MOST_SPELT_OUT:
            search.best = replace(search.best, values=_inputs(search.op, search.parse(search.best)))
            if any(search.best.recipes.values()):
                search.fails(search.best)  # The values say more than the recipe does.
            _descend(search)


def shrink(pool: Pool, case: Case, result: Result, options: RunOptions) -> Shrunk:
    """A small case that the same variant fails; at worst, the same one."""
    found = Shrunk(case, result)
    request = _Shrink(case, result, SECONDS, options.lanes)
    task = Task(partial(Engine.on_device, request=request, timeout=SECONDS + options.timeout))
    # If the op or the device fails on the way, the smallest failure so far stands.
    with contextlib.suppress(KconsoleError):
        for progress in pool.perform(task):
            found = progress if isinstance(progress, Shrunk) else found
    return found


class _Search:
    """Holds the smallest failure so far, and reports each new one."""

    def __init__(
        self, service: Service, case: Case, result: Result, deadline: float, lanes: tuple[int, ...]
    ) -> None:
        self.op = service.op(case.op)
        self._service, self._deadline = service, deadline
        self._options = RunOptions(variant=result.variant, sampling=None, lanes=lanes)
        tunables = {
            t.name: value for t in self.op.tunables if (value := result.tunables[t.name]) != t.default
        }
        ports = {name: t for name, t in case.raw["inputs"].items() if case.inputs[name].tensor.values is None}
        given = any("data" in table for table in ports.values())
        recipes = {n: {k: v for k, v in t.items() if k not in ("dtype", "shape")} for n, t in ports.items()}
        attrs = {**case.raw.get("attrs", {}), **case.raw.get("args", {})}
        values = _inputs(self.op, case) if given else {}
        draft = Draft(call_of(case, self.op), attrs, tunables, values, case.data_dependent, recipes)
        self._keep(draft, Shrunk(self.parse(draft), result))

    def _keep(self, draft: Draft, found: Shrunk) -> None:
        self.best, self.found = draft, found
        self._service.report(found)

    def in_time(self) -> bool:
        return time.monotonic() < self._deadline

    def parse(self, draft: Draft) -> Case:
        return draft.case(self.op, PRESET, PRESET)

    def fails(self, draft: Draft) -> bool:
        """Run a draft, and keep it if it fails."""
        if not self.in_time():
            return False
        service, case = self._service, self.parse(draft)
        planned = service.plan(case, service.clock.backend.adapter, self._options, (), every=False)
        plan = next((c.plan for c in planned.choices if c.variant in planned.chosen), None)
        if plan:
            blank = replace(self.found.result, id=case.id, name=case.name, preset=case.preset, findings=())
            result = service.measure(case, None, plan, blank, self._options)
            if self._options.lanes and result.status == "pass":
                result, _ = service.sanitize(case, None, plan, result, self._options.lanes)
            if result.status == "fail":
                self._keep(draft, Shrunk(case, result))
                return True
        return False


def _inputs(op: Op, case: Case) -> dict[str, Array]:
    return {
        name: array
        for name, array in make_inputs(case, op).items()
        if case.inputs[name].tensor.values is None
    }


def _extents(draft: Draft) -> list[int]:
    """Those that can shrink, largest first. A host input's values count if they are extents of an output."""
    call = draft.call
    tensors = [t for t in (*call.inputs.values(), *call.outputs.values()) if t.values is None]
    return sorted({extent for tensor in tensors for extent in tensor.shape if extent > 1}, reverse=True)


def _descend(search: _Search) -> None:
    while search.in_time() and any(_reduce(search, extent) for extent in _extents(search.best)):
        pass


def _reduce(search: _Search, extent: int) -> bool:
    """Replace an extent, wherever it stands, by a much smaller one: upward from 1, then by bisection."""
    start = search.best
    miss = next((c.worst[0].index for c in search.found.result.checks if c.wrong), ())

    def fails(size: int) -> bool:
        return any(search.fails(draft) for draft in _resized(search.op, start, extent, size, miss))

    powers = [1 << n for n in range(extent.bit_length())]
    ladder = sorted({size for power in powers for size in (power, power + 1) if size < extent})
    high = next((size for size in ladder if fails(size)), extent)
    low = max((size for size in ladder if size < high), default=0)
    while high - low > 1 and search.in_time():
        middle = (low + high) // 2
        low, high = (low, middle) if fails(middle) else (middle, high)
    return high < extent


def _resized(op: Op, draft: Draft, extent: int, size: int, miss: Shape) -> Iterator[Draft]:
    """With `size` for `extent`. Spelt-out inputs keep the part at `miss`, their start or their end."""
    inputs: dict[str, Shape | Array] = {}
    for name, tensor in draft.call.inputs.items():
        if tensor.values is None:
            inputs[name] = tuple(size if n == extent else n for n in tensor.shape)
        else:
            inputs[name] = np.reshape([size if v == extent else v for v in tensor.values], tensor.shape)
    dtypes = {name: tensor.dtype for name, tensor in {**draft.call.inputs, **draft.call.outputs}.items()}
    outputs = {
        name: tuple(size if n == extent else n for n in t.shape) for name, t in draft.call.outputs.items()
    }
    smaller = None
    for declared in ({}, outputs):  # The second is for an op that reads the shapes of its outputs.
        with contextlib.suppress(Invalid):
            smaller = smaller or make_draft(op, Example(inputs, draft.attrs, declared), dtypes)
    if smaller is None or _total(smaller) >= _total(draft):
        return
    around = [min(index, extent - size) for index in miss if index < extent]
    for first in dict.fromkeys([*around[::-1], 0, extent - size]) if draft.values else [0]:
        kept = slice(first, first + size)
        values = {
            name: array[(*(kept if n == extent else slice(None) for n in array.shape), ...)]
            for name, array in draft.values.items()
        }
        yield replace(smaller, tunables=draft.tunables, values=values, recipes=draft.recipes)


def _total(draft: Draft) -> int:
    """Falls with any extent, also in an empty tensor."""
    outputs = [tensor for name, tensor in draft.call.outputs.items() if name not in draft.data_dependent]
    return sum(sum(tensor.shape) for tensor in (*draft.call.inputs.values(), *outputs))
