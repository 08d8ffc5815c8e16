"""Plans an Einsum as a few matrix products, reductions, transposes and elementwise products."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, dense_strides, merge_axes
from kconsole_ops._shared.product.problem import Product, merge_batches
from kconsole_ops._shared.product.variants import best_form
from kconsole_ops._shared.strided_map import strided_map
from kconsole_ops.einsum.equation import Equation, Labels
from kconsole_wgsl import SHADERS


@dataclass(frozen=True)
class Operand:
    tensor: kc.Tensor
    strides: Mapping[str, int]
    """These are by label, from the largest. Axes of extent 1 have none, and those of a diagonal share one."""

    @property
    def dense(self) -> bool:
        """Say whether it is all of its tensor, and no diagonal."""
        return len(self.strides) == sum(extent != 1 for extent in self.tensor.shape)

    def view(self, labels: Iterable[str]) -> View:
        return View(self.tensor, tuple(self.strides.get(label, 0) for label in labels))


def operand_of(tensor: kc.Tensor, labels: Labels) -> Operand:
    strides: dict[str, int] = {}
    for label, extent, stride in zip(
        labels, tensor.shape, dense_strides(tensor.shape, len(labels)), strict=True
    ):
        if extent != 1:
            strides[label] = strides.get(label, 0) + stride
    return Operand(tensor, strides)


def _labels(operands: Iterable[Operand]) -> Labels:
    return tuple(dict.fromkeys(label for operand in operands for label in operand.strides))


def cheapest_pair(equation: Equation, labels: Sequence[Iterable[str]]) -> tuple[int, int]:
    """Return the places of the two operands whose product takes the fewest multiplications."""
    pairs = itertools.combinations(range(len(labels)), 2)
    return min(pairs, key=lambda pair: math.prod(equation.shape(tuple({*labels[pair[0]], *labels[pair[1]]}))))


class Refusal(Exception):
    """No form of the product can run with these tunables."""


@dataclass
class Planner:
    problem: kc.Problem[Any]
    equation: Equation
    passes: list[kc.Pass] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def plan(self) -> None:
        """Sum what only one operand has, and then multiply pairs until nothing is left to sum."""
        y = operand_of(self.problem["y"], self.equation.output)
        operands = [operand_of(self.problem[name], labels) for name, labels in self.equation.operands.items()]
        if 0 in self.equation.extents.values():
            nothing = View(kc.Tensor("nothing", "float32", (0,)), (0, 0, 0))
            views = {"a": nothing, "b": nothing, "y": View(y.tensor, (0, 1, 0))}
            return self._run(Product((1, y.tensor.size, 0), views))
        while set(_labels(operands)) - set(y.strides):
            places = self._next(operands, y)
            chosen, rest = (
                [operands[i] for i in places],
                [o for i, o in enumerate(operands) if i not in places],
            )
            kept = tuple(label for label in _labels(chosen) if label in _labels([*rest, y]))
            result = self._scratch(kept, "float32") if rest else y
            self._contract(chosen, result)
            if not rest:
                return None
            operands = [*rest, result]
        return self._multiply(operands, y)

    def _next(self, operands: Sequence[Operand], y: Operand) -> tuple[int, ...]:
        for place, operand in enumerate(operands):
            if set(operand.strides) - set(_labels([*operands[:place], *operands[place + 1 :], y])):
                return (place,)
        return cheapest_pair(self.equation, [operand.strides for operand in operands])

    def _name(self) -> str:
        return f"step {next(self.numbers)}"

    def _scratch(self, labels: Labels, dtype: str) -> Operand:
        return operand_of(kc.Tensor(self._name(), dtype, self.equation.shape(labels)), labels)

    def _run(self, product: Product) -> None:
        passes = best_form(self.problem, product)
        if isinstance(passes, kc.Wrong):
            raise Refusal(passes.reason)
        self.passes += passes

    def _shaped(self, operand: Operand) -> kc.Tensor:
        return operand.tensor.view(shape=self.equation.shape(tuple(operand.strides)))

    def _multiply(self, operands: Sequence[Operand], result: Operand) -> None:
        """Make each element of the result from one of each operand."""
        labels, (first, *others) = tuple(result.strides), operands
        if not others and first.dense and first.tensor.dtype == result.tensor.dtype:
            perm = [tuple(first.strides).index(label) for label in labels]
            self.passes += self.problem.select(
                "ai.onnx.Transpose",
                {"x": self._shaped(first)},
                {"y": self._shaped(result)},
                attrs={"perm": perm},
            )
            return
        views = {f"x{number}": operand.view(labels) for number, operand in enumerate(operands)}
        for gather in (False, True):
            template, extents = SHADERS / "einsum" / "multiply.wgsl.jinja", self.equation.shape(labels)
            passes = strided_map(
                self.problem, template, extents, views, result.tensor, size=256, gather=gather, constants={}
            )
            if not isinstance(passes, kc.Wrong):
                self.passes += passes
                return

    def _arranged(self, operand: Operand, last: Labels) -> Operand:
        """Return a dense copy that ends in those axes."""
        copy = self._scratch(
            (*(label for label in operand.strides if label not in last), *last), operand.tensor.dtype
        )
        self._multiply([operand], copy)
        return copy

    def _contract(self, operands: Sequence[Operand], result: Operand) -> None:
        larger = max(operands, key=lambda operand: operand.tensor.size)
        summed = tuple(label for label in larger.strides if label not in result.strides)
        if not summed:
            self._multiply(operands, result)
        elif len(operands) == 2:
            self._product(operands[0], operands[1], summed, result)
        elif larger.dense and larger.tensor.dtype == result.tensor.dtype:
            self._reduce(larger, summed, result)
        else:
            ones = kc.table(np.ones(1, np.float32))
            self._product(Operand(ones, {}), larger, summed, result)

    def _reduce(self, operand: Operand, summed: Labels, result: Operand) -> None:
        kept = tuple(label for label in operand.strides if label not in summed)
        sums = result if kept == tuple(result.strides) else self._scratch(kept, result.tensor.dtype)
        attrs = {"axes": [tuple(operand.strides).index(label) for label in summed], "keepdims": 0}
        self.passes += self.problem.select(
            "ai.onnx.ReduceSum", {"x": self._shaped(operand)}, {"y": self._shaped(sums)}, attrs=attrs
        )
        if sums is not result:
            self._multiply([sums], result)

    def _product(self, a: Operand, b: Operand, summed: Labels, result: Operand) -> None:
        """The result's last axis becomes n where it can, so that its stores are vectors."""
        innermost = tuple(result.strides)[-1:]
        if all(label in a.strides and label not in b.strides for label in innermost) and innermost:
            a, b = b, a
        (a, rows), (b, columns) = self._matrix(a, b, summed, result), self._matrix(b, a, summed, result)
        batch = tuple(label for label in result.strides if label not in rows + columns)
        runs = [*((label,) for label in batch), rows, columns, summed]
        views = {
            name: View(operand.tensor, tuple(operand.strides.get(run[-1], 0) if run else 0 for run in runs))
            for name, operand in zip("aby", (a, b, result), strict=True)
        }
        extents = tuple(math.prod(self.equation.shape(run)) for run in runs)
        merged = merge_batches(extents, views) if rows else (extents, views)
        self._run(Product(*merged, scratch=self._name()))

    def _matrix(
        self, operand: Operand, other: Operand, summed: Labels, result: Operand
    ) -> tuple[Operand, Labels]:
        """Return the operand, copied if the product cannot walk it, and the axes that count its lines."""
        own = tuple(
            label for label in operand.strides if label in result.strides and label not in other.strides
        )
        lines = next((own[i:] for i in range(len(own)) if self._one_axis(own[i:], operand, result)), ())
        adjacent = not lines or 1 in (operand.strides[lines[-1]], operand.strides.get(summed[-1]))
        if adjacent and self._one_axis(summed, operand):
            return operand, lines
        in_order = tuple(label for label in result.strides if label in own)
        return self._matrix(self._arranged(operand, in_order + summed), other, summed, result)

    def _one_axis(self, labels: Labels, *operands: Operand) -> bool:
        """Say whether all the operands walk those axes as one."""
        views = {str(number): operand.view(labels) for number, operand in enumerate(operands)}
        return len(merge_axes(self.equation.shape(labels), views)[0]) <= 1


def contraction(problem: kc.Problem[Any], equation: Equation) -> kc.Answer:
    planner = Planner(problem, equation)
    try:
        planner.plan()
    except Refusal as refusal:
        return kc.Wrong(str(refusal))
    return planner.passes
