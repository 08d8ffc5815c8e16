"""Lists the calls from which the probe makes the convolutions' cases."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import kconsole as kc


def conv_examples(size: int) -> Iterator[kc.Example]:
    calls: list[tuple[kc.Shape, kc.Shape, dict[str, Any]]] = [
        ((1, 2, size), (4, 1, 3), {"group": 2, "pads": [1, 1]}),
        ((size, 3, 4, 8), (3, 3, 2, 3), {"strides": [1, 2], "auto_pad": "SAME_LOWER"}),
        ((2, size, 3, 2), (10, size, 2, 2), {"dilations": [2, 1], "pads": [0, 1, 0, 0]}),
        ((2, 36, 2, 2), (size, 36, 1, 1), {}),
        ((1, 4, 2, size, 3), (2, 2, 2, 1, 2), {"group": 2}),
    ]
    for number, (x, w, attrs) in enumerate(calls):
        yield kc.Example({"x": x, "w": w, **({} if number % 2 else {"bias": w[:1]})}, attrs)


def fused_examples(size: int) -> Iterator[kc.Example]:
    depthwise, few, _, pointwise, _ = conv_examples(size)
    for example, name, values, residual in (
        (depthwise, "Clip", [-0.5, 1], {"zResidual": (1, 4, size)}),
        (few, "HardSwish", [], {}),
        (pointwise, "LeakyRelu", [0.1], {"zResidual": (2, size, 2, 2)}),
    ):
        attrs = {**example.attrs, "activation": name, "activation_params": values}
        yield replace(example, inputs={**example.inputs, **residual}, attrs=attrs)


def transpose_examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example(
        {"x": (1, 2, size), "w": (2, 1, 4), "bias": (2,)}, {"group": 2, "strides": [2], "pads": [1, 1]}
    )
    yield kc.Example({"x": (2, size, 2, 3), "w": (size, 10, 2, 3)}, {"strides": [2, 1], "dilations": [1, 2]})
    yield kc.Example(
        {"x": (size, 3, 3), "w": (3, 2, 2), "bias": (2,)}, {"strides": [3], "output_padding": [1]}
    )
