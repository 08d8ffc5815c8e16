"""Declares NonZero."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

import kconsole as kc
from kconsole_ops.selection.common import SPECIALS, TUNABLES, any_values
from kconsole_ops.selection.compaction import compact

if TYPE_CHECKING:
    from numpy.random import Generator


def _draw(call: kc.Call[Any], rng: Generator) -> kc.Arrays:
    x = call["x"]
    return {"x": np.where(rng.random(x.shape) < 0.6, any_values(x.dtype, x.shape, rng), 0)}


def _examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"x": (size,)})
    yield kc.Example({"x": (2, size, 3)})


def compacted(problem: kc.Problem[Any]) -> kc.Answer:
    """Counts the nonzero elements of each tile, scans the counts, and writes the coordinates."""
    x, y = problem["x"], problem["y"]
    return compact(
        problem,
        "nonzero",
        x.size,
        y.shape[1],
        tested={"x": kc.read(x)},
        emitted={"y": kc.write(y)},
        uniforms={f"extent{axis}": extent for axis, extent in enumerate(x.shape)},
        constants={"rank": len(x.shape)},
    )


NONZERO = kc.Op(
    name="ai.onnx.NonZero",
    inputs=[kc.Port("x", kc.DTYPES, specials=SPECIALS)],
    outputs=[kc.Port("y", ("uint32",))],
    shapes=lambda inputs, attrs: {"y": (len(inputs["x"].shape), None)},
    reference=lambda inputs, attrs: {"y": np.argwhere(inputs["x"]).T},
    variants=[compacted],
    tunables=TUNABLES,
    draw=_draw,
    examples=_examples,
    signature="x",
)
