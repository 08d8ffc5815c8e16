"""Declares the pools, over sliding windows and over whole planes, and MaxUnpool."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.pooling import definition as d
from kconsole_ops.pooling import variants
from kconsole_ops.pooling.unpool import MAX_UNPOOL

X = kc.Port("x")
Y = kc.Port("y", like="x")


def _sliding_examples(*own: dict[str, Any]) -> Callable[[int], Iterator[kc.Example]]:
    """Make `examples` that take turns at the op's own attributes."""

    def examples(size: int) -> Iterator[kc.Example]:
        calls: list[tuple[kc.Shape, dict[str, Any]]] = [
            ((1, 2, size), {"kernel_shape": [3], "pads": [1, 1]}),
            ((1, 1, size, 8), {"kernel_shape": [3, 3], "strides": [2, 2], "auto_pad": "SAME_LOWER"}),
            ((size, 1, 2, 3, 4), {"kernel_shape": [2, 1, 2], "dilations": [1, 1, 2], "pads": [1, 0, 0] * 2}),
            ((1, 1, 2 * size + 61), {"kernel_shape": [size + 60], "strides": [size + 2], "ceil_mode": 1}),
            ((1, 3, 2, size + 1), {"kernel_shape": [2, size + 1]}),
        ]
        for number, (shape, attrs) in enumerate(calls):
            yield kc.Example({"x": shape}, attrs | own[number % len(own)])

    return examples


def _max_examples(size: int) -> Iterator[kc.Example]:
    """The last has no indices, as in most models."""
    yield from _sliding_examples({}, {"storage_order": 1})(size)
    yield kc.Example({"x": (2, 3, 2, size + 1)}, {"kernel_shape": [2, 2]}, {"y": (2, 3, 1, size)})


def _global_examples(*own: dict[str, Any]) -> Callable[[int], Iterator[kc.Example]]:
    return lambda size: (
        kc.Example({"x": shape}, attrs) for attrs in own for shape in ((1, 3, size), (size, 2, 3, 3))
    )


def _pool(name: str, **fields: Any) -> kc.Op:
    common: dict[str, Any] = {
        "inputs": [X],
        "outputs": [Y],
        "shapes": d.shapes,
        "batch_axes": d.batch_axes,
        "variants": (variants.reduced, variants.blocks, variants.shared),
        "tunables": variants.TUNABLES,
    }
    return kc.Op(name=f"ai.onnx.{name}", **common | fields)


def _global(name: str, reduction: str, **fields: Any) -> kc.Op:
    def reduced(problem: kc.Problem[None]) -> kc.Answer:
        """Hands each plane to a Reduce op."""
        return variants.reduce_planes(problem, reduction)

    return _pool(name, variants=[reduced], tunables=(), examples=_global_examples({}), **fields)


@kc.hookimpl
def kconsole_family() -> kc.Family:
    extremes = (0.0, -0.0, -math.inf, math.inf, math.nan)
    norm = {"reference": d.norm, "tolerance": d.norm_tolerance}
    ops = [
        _pool(
            "MaxPool",
            inputs=[kc.Port("x", (*kc.FLOATS, "int8", "uint8"), specials=extremes)],
            outputs=[Y, kc.Port("indices", ("uint32",), optional=True)],
            attrs=d.MaxAttrs,
            reference=d.maximum,
            tolerance=d.equal,
            examples=_max_examples,
        ),
        _pool(
            "AveragePool",
            attrs=d.AverageAttrs,
            reference=d.mean,
            tolerance=d.mean_tolerance(d.mean),
            examples=_sliding_examples({}, {"count_include_pad": 1}),
        ),
        _pool("LpPool", attrs=d.LpAttrs, examples=_sliding_examples({"p": 3}, {}, {"p": 1}), **norm),
        _global("GlobalMaxPool", "ReduceMax", reference=d.global_maximum, tolerance=d.equal),
        _global(
            "GlobalAveragePool",
            "ReduceMean",
            reference=d.global_mean,
            tolerance=d.mean_tolerance(d.global_mean),
        ),
        _pool(
            "GlobalLpPool",
            attrs=d.NormAttrs,
            variants=(variants.reduced, variants.shared),
            tunables=(kc.WORKGROUP_SIZE, variants.LANES),
            examples=_global_examples({}, {"p": 3}),
            **norm,
        ),
        MAX_UNPOOL,
    ]
    return kc.Family(ops=ops, cases=[CASES / "pooling"])
