"""Declares Einsum, which is composed of the kernels of other ops."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import pairwise_sum_error
from kconsole_cases import CASES
from kconsole_ops._shared.product.matmul import product_error
from kconsole_ops._shared.product.variants import TUNABLES
from kconsole_ops.einsum.contraction import cheapest_pair, contraction
from kconsole_ops.einsum.equation import Equation, parse


@dataclass(frozen=True)
class Attrs:
    equation: str


def _equation(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> Equation:
    return parse(attrs.equation, {name: inputs[name].shape for name in sorted(inputs)})


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    equation = _equation(inputs, attrs)
    return {"y": equation.shape(equation.output)}


def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    operands = [inputs[name] for name in sorted(inputs)]
    # Without a limit on the intermediates, NumPy always multiplies in pairs.
    order = ("greedy", 1 << 62)
    return {"y": np.asarray(np.einsum("".join(attrs.equation.split()), *operands, optimize=order))}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Allow each operand a running sum over all the summed axes, and a tree, which covers a short one."""
    equation = _equation(call.inputs, call.attrs)
    terms = math.prod(n for label, n in equation.extents.items() if label not in equation.output)
    sizes = reference({name: np.abs(array) for name, array in inputs.items()}, call.attrs)["y"]
    error = product_error(terms, sizes, reference(inputs, call.attrs)["y"]) * max(len(inputs) - 1, 1)
    tree = pairwise_sum_error(terms).of_terms * np.nan_to_num(sizes, posinf=0.0)
    return {"y": kc.Tolerance(ulps=1, absolute=error + tree * (terms > 1))}


def flops(call: kc.Call[Attrs]) -> float:
    """Count the products of pairs, the cheapest first, once each operand's own axes are summed."""
    equation, count = _equation(call.inputs, call.attrs), 0
    operands = [set(labels) for labels in equation.operands.values()]
    while len(operands) > 1:
        operands = [
            own & {*equation.output}.union(*operands[:i], *operands[i + 1 :])
            for i, own in enumerate(operands)
        ]
        first, second = cheapest_pair(equation, operands)
        operands[first] |= operands.pop(second)
        count += 2 * math.prod(equation.shape(tuple(operands[first])))
    return count or call["a"].size


def batch_axes(call: kc.Call[Attrs]) -> Iterator[dict[str, int]]:
    equation = _equation(call.inputs, call.attrs)
    for axis, label in enumerate(equation.output):
        if all(labels.count(label) < 2 for labels in equation.operands.values()):
            yield {"y": axis} | {
                name: axes.index(label) for name, axes in equation.operands.items() if label in axes
            }


def examples(size: int) -> Iterator[kc.Example]:
    calls: list[tuple[str, list[kc.Shape]]] = [
        ("ij,jk->ik", [(size, 20), (20, 36)]),
        ("bqhd,bkhd->bhqk", [(2, 9, 3, size), (2, 12, 3, size)]),
        ("ijk,kjl->li", [(5, size, 3), (3, size, 4)]),
        ("ij->j", [(size, 12)]),
        ("...ij->...ji", [(2, size, 5)]),
        ("iij->i", [(3, 3, size)]),
        ("i,j", [(size,), (8,)]),
        ("ab,bc,cd,e->ad", [(3, size), (size, 4), (4, 5), (6,)]),
    ]
    for equation, operands in calls:
        yield kc.Example(dict(zip("abcd", operands, strict=False)), {"equation": equation})


def composed(problem: kc.Problem[Any]) -> kc.Answer:
    """Multiplies the cheapest pair first, as a matrix product that reads in place where it can."""
    return contraction(problem, _equation(problem.inputs, problem.attrs))


@kc.hookimpl
def kconsole_family() -> kc.Family:
    op = kc.Op(
        name="ai.onnx.Einsum",
        inputs=(kc.Port("a"), *(kc.Port(name, like="a", optional=True) for name in "bcd")),
        outputs=(kc.Port("y", like="a"),),
        attrs=Attrs,
        shapes=shapes,
        reference=reference,
        tolerance=tolerance,
        flops=flops,
        batch_axes=batch_axes,
        examples=examples,
        variants=(composed,),
        tunables=TUNABLES,
    )
    return kc.Family(ops=(op,), cases=(CASES / "einsum",))
