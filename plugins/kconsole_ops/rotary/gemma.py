"""Declares GemmaRotaryEmbedding, which is given angles, and the partner of each element."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

import kconsole as kc
from kconsole.kit import MACHINE_EPSILON, View, require_shape, shape_of_rank
from kconsole_ops._shared.tolerances import farthest
from kconsole_ops._shared.vector_map import MAP_TUNABLES, VectorMap, map_passes
from kconsole_wgsl import SHADERS

STATES = ("qT", "qRotT", "kT", "kRotT")
FACTORS = {"output1T": STATES[:2], "output2T": STATES[2:]}
"""Each output is the first of these times the cosine, plus the second times the sine."""
UNARY_ULPS = 5
"""Sin and Cos are within 4 ULP of a rounded value."""

_half = partial(kc.round_to, dtype="float16")


def shapes(inputs: Mapping[str, kc.Tensor], attrs: None) -> dict[str, kc.Shape]:
    shape = shape_of_rank(inputs, "qT", 4, 4)
    require_shape(inputs, "embT", (shape[0], *shape[2:]))
    for name in STATES:
        require_shape(inputs, name, shape)
    return dict.fromkeys(FACTORS, shape)


@np.errstate(all="ignore")
def _products(inputs: kc.Arrays, error: float = 0.0) -> dict[str, list[kc.Array]]:
    """The cosine, the sine and each product are rounded to float16. The first two are off by `error`."""
    turns = [_half(function(inputs["embT"]) * (1 + error))[:, None] for function in (np.cos, np.sin)]
    return {
        output: [_half(inputs[name] * turn) for name, turn in zip(names, turns, strict=True)]
        for output, names in FACTORS.items()
    }


def tolerance(call: kc.Call[None], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """A cosine or a sine near a midpoint may round to its other side."""
    want, *others = (_products(inputs, sign * UNARY_ULPS * MACHINE_EPSILON) for sign in (0, -1, 1))
    return {
        name: kc.Tolerance(
            ulps=1, absolute=np.add(*(farthest(want[name][k], (o[name][k] for o in others)) for k in (0, 1)))
        )
        for name in FACTORS
    }


def examples(size: int) -> Iterator[kc.Example]:
    for shape in ((2, 3, 1, size), (1, size, 2, 8)):
        yield kc.Example({"embT": (shape[0], *shape[2:])} | dict.fromkeys(STATES, shape))


def tables_first(problem: kc.Problem[None]) -> kc.Answer:
    """Takes the cosine and the sine of each angle once, and then rotates all heads of q and k in one pass."""
    angles, (batch, heads, length, size) = problem["embT"], problem["qT"].shape
    tables = {name: kc.Tensor(name, "float32", angles.shape) for name in ("cosine", "sine")}
    rotate = VectorMap(
        template=SHADERS / "rotary" / "gemma.wgsl.jinja",
        inputs={name: problem[name] for name in STATES},
        outputs={name: problem[name] for name in FACTORS},
        extents=(batch, heads, length * size),
        views={name: View(table, (length * size, 0, 1)) for name, table in tables.items()},
    )
    return [
        *problem.select("Cos", {"x": angles}, {"y": tables["cosine"]}),
        *problem.select("Sin", {"x": angles}, {"y": tables["sine"]}),
        *map_passes(problem, rotate),
    ]


GEMMA = kc.Op(
    name="com.microsoft.GemmaRotaryEmbedding",
    inputs=[kc.Port("embT", ("float32",)), *(kc.Port(name, ("float16",)) for name in STATES)],
    outputs=[kc.Port(name, ("float16",)) for name in FACTORS],
    shapes=shapes,
    reference=lambda inputs, attrs: {name: np.add(*terms) for name, terms in _products(inputs).items()},
    variants=[tables_first],
    tunables=MAP_TUNABLES,
    tolerance=tolerance,
    draw=lambda call, rng: {"embT": 8192.0 ** rng.uniform(-0.5, 1, call["embT"].shape)},
    examples=examples,
    batch_axes=lambda call: [dict.fromkeys((*STATES, *FACTORS), 1)],
)
