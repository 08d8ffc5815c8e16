"""The settings that a search may try, and the order in which it tries them."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from kconsole._base.errors import InputError, Notice
from kconsole._load.tunables import lacking, parse_value, tunables_of
from kconsole._model.case import Case
from kconsole._model.events import Setting
from kconsole._model.manifest import OpInfo

Axes: TypeAlias = Mapping[str, Sequence[Any]]

SHORT_AXIS = 8
"""Up to this many values are all neighbours of each other."""


def axes_of(op: OpInfo, case: Case, settings: Mapping[str, Setting]) -> tuple[Axes, list[Notice]]:
    """The values of each tunable: the case's `tunableSpace`, else the op's own. One that is set stays put."""
    known = tunables_of(op)
    space: dict[str, Sequence[Any]] = {}
    problems = []
    for name, written in case.space.items():
        if name not in known:
            problems.append(lacking(op, name))
            continue
        legal: dict[Any, None] = {}
        for value in written:
            try:
                legal[parse_value(known[name], value)] = None
            except InputError as error:
                problems.append(error.notice.message)
        if legal:
            space[name] = tuple(legal)
    if not space:
        for name, tunable in known.items():
            values = tunable.search or tunable.legal
            space[name] = values if tunable.default in values else (tunable.default, *values)
    axes = {
        name: space[name] if name in space and setting.source == "default" else (setting.value,)
        for name, setting in settings.items()
    }
    where = f"{case.file or case.id}: tunableSpace: left out of the search:"
    return axes, [Notice("warning", f"{where} {problem}") for problem in problems]


@dataclass(frozen=True)
class Configuration:
    variant: str
    indices: tuple[int, ...]
    """One for each axis."""


class Frontier:
    """Hands out every configuration once: each variant, then the neighbours of the best so far.

    A neighbour differs in one tunable. The space is never listed, so its size costs nothing.
    """

    def __init__(self, variants: Sequence[str], axes: Axes, start: Mapping[str, Any]) -> None:
        self._axes = axes
        self._order = itertools.count()
        self._queue: list[tuple[float, int, Configuration]] = []
        self._costs: dict[Configuration, float] = {}
        self._taken: set[Configuration] = set()
        indices = tuple(axis.index(start[name]) if start[name] in axis else 0 for name, axis in axes.items())
        for variant in variants:
            self._push(Configuration(variant, indices), 0.0)

    @property
    def exhausted(self) -> bool:
        return len(self._taken) == len(self._costs)

    def take(self) -> tuple[Configuration, float]:
        """The most promising configuration, and the cost of the neighbour that led to it (0 if none did)."""
        while True:
            cost, _, config = heapq.heappop(self._queue)
            if config not in self._taken:
                self._taken.add(config)
                return config, cost

    def rate(self, config: Configuration, cost: float) -> None:
        """Say how good a configuration was, lower being better. Its neighbours are queued at that cost."""
        for position, axis in enumerate(self._axes.values()):
            for index in _near(config.indices[position], len(axis)):
                indices = (*config.indices[:position], index, *config.indices[position + 1 :])
                self._push(Configuration(config.variant, indices), cost)

    def tunables(self, config: Configuration) -> dict[str, Any]:
        return {name: axis[i] for (name, axis), i in zip(self._axes.items(), config.indices, strict=True)}

    def _push(self, config: Configuration, cost: float) -> None:
        if config not in self._costs or cost < self._costs[config]:
            self._costs[config] = cost
            heapq.heappush(self._queue, (cost, next(self._order), config))


def _near(index: int, length: int) -> Iterator[int]:
    """Along a long axis, the strides halve from coarse to fine."""
    strides = range(1, length) if length <= SHORT_AXIS else [1 << n for n in range(length.bit_length())][::-1]
    for stride in strides:
        yield from (other for other in (index + stride, index - stride) if 0 <= other < length)
