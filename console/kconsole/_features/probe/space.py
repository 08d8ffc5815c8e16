"""The calls that an op's declaration spans: its examples, at any size, in each mix of dtypes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from kconsole._api.op import Example, Op
from kconsole._base.errors import Invalid, PluginError
from kconsole._features.probe.default_examples import default_examples, lacks_examples, objection
from kconsole._features.probe.drafts import Draft, LegalAnswer, ask, make_draft
from kconsole._load.cases.calls import stated_work
from kconsole._load.cases.ports import leader
from kconsole._load.plugins.blame import broken
from kconsole._load.plugins.guard import guarded
from kconsole._plan.selector import Selector

ORDINARY_SIZE = 12
"""A size at which every example should be valid."""
FLOPS_AN_ELEMENT = 128
"""A call with more operations than this for each element that it may have takes too long."""


@dataclass(frozen=True)
class Point:
    """One call of the space, and the name of its case."""

    dtypes: tuple[str, ...]
    """For each port that follows no other."""
    example: int
    size: int
    tunables: tuple[tuple[str, Any], ...] = ()

    def __str__(self) -> str:
        dtypes = self.dtypes[:1] if len(set(self.dtypes)) == 1 else self.dtypes
        settings = (f"{name}={value}" for name, value in self.tunables)
        return "-".join((*dtypes, f"e{self.example}", f"n{self.size}", *settings))


class Space:
    """Its methods raise `PluginError` where the op's examples or its shape rule fail."""

    def __init__(self, op: Op, selector: Selector) -> None:
        self.op = op
        self.device = selector.adapter.device
        self._selector = selector
        inputs = {port.name for port in op.inputs}
        self._ports = [*op.inputs, *(port for port in op.outputs if port.name not in inputs)]
        self._free = [port for port in self._ports if port.like is None]
        self._examples: dict[int, list[Example]] = {}
        self._drafts: dict[Point, Draft | Invalid] = {}
        self._answers: dict[tuple[Point, int], LegalAnswer | None] = {}

    @cached_property
    def examples(self) -> range:
        return range(len(self._examples_at(ORDINARY_SIZE)))

    @cached_property
    def mixes(self) -> list[tuple[str, ...]]:
        """Each dtype on all the ports that take it, then on each port alone."""
        first = tuple(port.dtypes[0] for port in self._free)
        every = dict.fromkeys(dtype for port in self._free for dtype in port.dtypes)
        mixes = [tuple(d if d in port.dtypes else port.dtypes[0] for port in self._free) for d in every]
        mixes += [(*first[:i], d, *first[i + 1 :]) for i, port in enumerate(self._free) for d in port.dtypes]
        mixes = list(dict.fromkeys([first, *mixes]))
        if self.op.examples is None:
            self._require_vectors(mixes)
        for example in self.examples:
            attempts = [self._attempt(Point(mix, example, ORDINARY_SIZE)) for mix in mixes]
            if all(isinstance(attempt, Invalid) for attempt in attempts):
                raise self._fault(
                    ValueError(f"example {example} at size {ORDINARY_SIZE} is not valid: {attempts[0]}")
                )
        return [mix for mix in mixes if any(self.points(mix, ORDINARY_SIZE))]

    def _require_vectors(self, mixes: list[tuple[str, ...]]) -> None:
        """One hint, in place of the same error from every case."""
        for example in self.examples:
            try:
                attempts = [self._attempt(Point(mix, example, ORDINARY_SIZE)) for mix in mixes]
            except PluginError as error:
                raise lacks_examples(self.op, str(error)) from error
            draft = next((attempt for attempt in attempts if isinstance(attempt, Draft)), None)
            if why := objection(self.op, draft, self._selector) if draft else str(attempts[0]):
                raise lacks_examples(self.op, why)

    def points(self, dtypes: tuple[str, ...], size: int, turn: int = 0) -> Iterator[Point]:
        """The valid examples at a size, starting from the one numbered `turn`."""
        for number in self.examples:
            point = Point(dtypes, (number + turn) % len(self.examples), size)
            if self.draft(point):
                yield point

    def draft(self, point: Point) -> Draft | None:
        """None where the op does not define the call."""
        attempt = self._attempt(replace(point, tunables=()))
        return None if isinstance(attempt, Invalid) else replace(attempt, tunables=dict(point.tunables))

    def elements(self, point: Point) -> int:
        draft = self.draft(point)
        return draft.elements if draft else 0

    def affords(self, point: Point, most_elements: int) -> bool:
        """True also where the op does not define the call."""
        draft = self.draft(point)
        if not draft or draft.elements > most_elements:
            return not draft
        return (stated_work(self.op, draft.call).flops or 0) <= most_elements * FLOPS_AN_ELEMENT

    def answer(self, point: Point, variant: int) -> LegalAnswer | None:
        if (point, variant) not in self._answers:
            draft = self.draft(point)
            self._answers[point, variant] = ask(self.op, variant, draft, self._selector) if draft else None
        return self._answers[point, variant]

    def answers(self, point: Point) -> list[LegalAnswer]:
        """Of the legal variants, in the selector's order."""
        return [answer for variant in range(len(self.op.variants)) if (answer := self.answer(point, variant))]

    def _attempt(self, point: Point) -> Draft | Invalid:
        if point not in self._drafts:
            examples = self._examples_at(point.size)
            try:
                if point.example >= len(examples):
                    raise Invalid("inputs", "has no such example at this size.")
                example = examples[point.example]
                self._drafts[point] = make_draft(self.op, example, self._dtypes(point, example))
            except Invalid as invalid:
                self._drafts[point] = invalid
        return self._drafts[point]

    def _dtypes(self, point: Point, example: Example) -> Mapping[str, str]:
        """By port. The optional outputs are those that the example names, or else in every other case."""
        dtypes = {port.name: dtype for port, dtype in zip(self._free, point.dtypes, strict=True)}
        for port in self._ports:
            if port.like is not None:
                dtypes[port.name] = dtypes[leader(self.op, port).name]
        optional = {port.name for port in self._ports[len(self.op.inputs) :] if port.optional}
        if optional & example.outputs.keys():
            return {name: d for name, d in dtypes.items() if name not in optional - example.outputs.keys()}
        if (point.example + point.size.bit_count()) % 2 and len(optional) < len(self.op.outputs):
            return {name: dtype for name, dtype in dtypes.items() if name not in optional}
        return dtypes

    def _examples_at(self, size: int) -> list[Example]:
        if size not in self._examples:
            with guarded(f"the `examples` of {self.op.name}"):
                try:
                    self._examples[size] = self._ask(size)
                except BaseException as error:
                    raise self._fault(error) from error
        return self._examples[size]

    def _ask(self, size: int) -> list[Example]:
        op = self.op
        if op.examples is None:
            if not op.inputs or any(port.host for port in op.inputs):
                raise TypeError("an op with no input, or with a `host` input, must have them to be probed")
            return default_examples(op, size)
        examples = list(op.examples(size))
        hosts = {port.name: port.host for port in op.inputs}
        for example in examples:
            if not isinstance(example, Example):
                raise TypeError(f"it gave a {type(example).__name__}, not a kconsole.Example")
            if strange := example.outputs.keys() - {port.name for port in op.outputs}:
                raise TypeError(f"it gave {strange.pop()!r} under `outputs`, which is not an output")
            for name, shape in example.inputs.items():
                if name not in hosts:
                    raise TypeError(f"it gave {name!r}, which is not an input")
                if not hosts[name] and not all(isinstance(n, int | np.integer) for n in shape):
                    raise TypeError(f"it gave {shape!r} for {name!r}, not a shape")
        if size == ORDINARY_SIZE and not examples:
            raise TypeError(f"it gave none at size {size}")
        return examples

    def _fault(self, error: BaseException) -> PluginError:
        return broken(self.op, "examples", self.op.examples or self.op.reference, error)
