"""Makes inputs and calls that tell a right broadcasting kernel from a wrong one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole_ops._shared.draws import any_integers

if TYPE_CHECKING:
    from numpy.random import Generator


def _wide(tensor: kc.Tensor, rng: Generator) -> kc.Array:
    if tensor.dtype in kc.FLOATS:
        return rng.normal(0, 2, tensor.shape)
    if tensor.dtype == "bool":
        return rng.integers(0, 2, tensor.shape)
    return any_integers(tensor.dtype, tensor.shape, rng)


def wide(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw integers over their whole range, so that sums and products wrap."""
    return {name: _wide(tensor, rng) for name, tensor in call.inputs.items()}


def among(values: Sequence[int], call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw few distinct values, so that pairs are often equal. Unsigned ones wrap to the top of the range."""
    return {
        name: np.asarray(rng.choice((0, 1) if t.dtype == "bool" else values, t.shape))
        for name, t in call.inputs.items()
    }


def divisors(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw integer divisors of every magnitude, so that quotients are not all 0 and 1."""
    a, b = (_wide(call[name], rng) for name in "ab")
    if call["b"].dtype in kc.INTEGERS:
        b = b >> rng.integers(0, np.iinfo(call["b"].dtype).bits - 2, call["b"].shape)
    return {"a": a, "b": b}


def shifts(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw counts of which most lie within the dtype's width."""
    y = call["y"]
    return {"x": _wide(call["x"], rng), "y": rng.integers(-1, np.iinfo(y.dtype).bits + 2, y.shape)}


def bounds(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw bounds that leave the middle third of the input as it is."""
    drawn = {"input": _wide(call["input"], rng)}
    sample = np.sort(_wide(kc.Tensor("sample", call["input"].dtype, (99,)), rng))
    return drawn | {
        n: np.full(call[n].shape, sample[i]) for n, i in (("min", 33), ("max", 66)) if n in call.inputs
    }


def powers(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    """Draw mostly positive bases, and exponents of which some are whole, so that most results are finite."""
    x, y = call["x"], call["y"]
    exponents = rng.integers(0 if y.dtype.startswith("u") else -3, 8, y.shape)
    if x.dtype not in kc.FLOATS:
        return {"x": rng.integers(-20, 21, x.shape), "y": exponents}
    bases = rng.uniform(-0.5, 4, x.shape)
    if y.dtype not in kc.FLOATS:
        return {"x": bases, "y": exponents}
    return {"x": bases, "y": exponents + rng.uniform(-1, 1, y.shape) * rng.integers(0, 2, y.shape)}


def examples(
    size: int, ports: Sequence[kc.Port], rule: str, attrs: Sequence[Mapping[str, Any]]
) -> Iterator[kc.Example]:
    """Read an operand in each way: whole, as one element, along rows, down columns, and both at once."""
    calls: list[tuple[kc.Shape, ...]] = [
        ((size,), (size,), (size,), (size,), (size,)),
        ((size,), (), (1,)),
        ((3, size), (size,), (3, 1)),
        ((size, 8), (size, 1), (8,), ()),
        ((2, size, 3), (2, 1, 3)),
    ]
    if rule == "mutual":
        calls += [((size, 1), (1, 5)), ((), (size,))]
    elif rule == "scalars":
        calls = [((size,), (), ()), ((2, size), (1,))]
        yield kc.Example({ports[0].name: (size,), ports[2].name: ()})
    required = sum(not port.optional for port in ports)
    if required == 1:
        calls.append(((size,),))
    for i, shapes in enumerate(calls):
        filled = shapes + shapes[-1:] * (required - len(shapes))
        yield kc.Example(
            {port.name: shape for port, shape in zip(ports, filled, strict=False)}, attrs[i % len(attrs)]
        )
