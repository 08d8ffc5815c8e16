"""Declares the two ops that add a residual and a bias to their input, and normalise the sum."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import kconsole as kc
from kconsole.kit import View, require_shape, shape_of_rank
from kconsole_ops._shared.rows.problem import RowProblem, bound_as
from kconsole_ops._shared.rows.teams import ROW_TUNABLES
from kconsole_ops._shared.rows.variants import row_passes, row_variants
from kconsole_ops.normalisation import common, layer, rms


@dataclass(frozen=True)
class Attrs:
    epsilon: float = 1e-12

    @property
    def row(self) -> common.Attrs:
        return common.Attrs(epsilon=self.epsilon)


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    x = shape_of_rank(inputs, "inputT", 2, 3)
    require_shape(inputs, "skipT", x, *([(1, *x[1:]), x[1:]] if len(x) == 3 else []))
    for name in ("gammaT", "betaT", "biasT"):
        require_shape(inputs, name, x[-1:])
    return {"outputT": x, "residualT": x} | dict.fromkeys(("meanT", "invStdT"), (*x[:-1], 1))


def _as_row_inputs(inputs: kc.Arrays) -> kc.Arrays:
    """The sum is made in float32, whatever the dtype, and is normalised before it is rounded to that."""
    x = common.float32_sum(inputs, "inputT", "skipT", "biasT")
    return {"x": x, "scale": inputs["gammaT"]} | ({"b": inputs["betaT"]} if "betaT" in inputs else {})


def reference(inputs: kc.Arrays, attrs: Attrs, *, centred: bool) -> kc.Arrays:
    summed = _as_row_inputs(inputs)
    got = layer.standardised(summed, attrs.row) if centred else rms.reference(summed, attrs.row)
    inverse = got["invStdDev" if centred else "invStdVar"]
    mean = got["mean"] if centred else np.zeros_like(inverse)
    return {"outputT": got["y"], "meanT": mean, "invStdT": inverse, "residualT": summed["x"]}


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays, *, centred: bool) -> dict[str, kc.Tolerance]:
    if centred:
        of = layer.tolerances(_as_row_inputs(inputs), call.attrs.row)
        by_port = {"outputT": of["y"], "meanT": of["mean"], "invStdT": of["invStdDev"]}
    else:
        allowed = kc.Tolerance(ulps=1, relative=rms.relative_error(call["gammaT"].size))
        by_port = {"outputT": allowed, "invStdT": allowed}
    return {name: by_port.get(name, kc.Tolerance(ulps=1)) for name in call.outputs}


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    return {
        "inputT": common.draw_rows(
            call["inputT"].shape, (*call["inputT"].shape[:-1], 1), rng, common.NEAR_MEANS
        ),
        "skipT": rng.standard_normal(call["skipT"].shape),
        "gammaT": common.draw_gains(call["gammaT"].shape, rng),
    }


def examples(size: int, *, centred: bool) -> Iterator[kc.Example]:
    """Use `size` as the length of a row and as the count of rows, the second with a broadcast residual."""
    vectors = dict.fromkeys(("gammaT", "biasT", "betaT")[: 2 + centred], (size,))
    yield kc.Example({"inputT": (1, 3, size), "skipT": (1, 3, size), **vectors})
    yield kc.Example({"inputT": (size, 24), "skipT": (size, 24), "gammaT": (24,)}, {"epsilon": 0.25})
    yield kc.Example({"inputT": (size, 2, 5), "skipT": (2, 5), "gammaT": (5,)})


def _row_problem(problem: kc.Problem[Attrs], *, centred: bool) -> RowProblem:
    x, y, attrs = problem["inputT"], problem["outputT"], problem.attrs
    operands = [problem[name] for name in ("gammaT", "betaT") if name in problem.inputs]
    work = layer.rows(x, y, attrs.row, *operands) if centred else rms.rows(x, y, operands[0], attrs.epsilon)
    statistics = {"meanT": "mean", "invStdT": "invStdDev" if centred else "invStdVar"}
    return replace(
        work,
        addends=tuple(problem[name] for name in ("skipT", "biasT") if name in problem.inputs),
        alongside=frozenset(["skipT"] if problem["skipT"].shape == x.shape else []),
        total=problem.outputs.get("residualT"),
        statistics=tuple(
            bound_as(n, problem[port]) for port, n in statistics.items() if port in problem.outputs
        ),
    )


def _declare(name: str, *, centred: bool) -> kc.Op:
    optional = ("betaT", "biasT") if centred else ("biasT",)
    return kc.Op(
        name=name,
        inputs=[
            kc.Port("inputT"),
            *(kc.Port(name, like="inputT") for name in ("skipT", "gammaT")),
            *(kc.Port(name, like="inputT", optional=True) for name in optional),
        ],
        outputs=[
            kc.Port("outputT", like="inputT"),
            *(kc.Port(name, ("float32",), optional=True) for name in ("meanT", "invStdT")),
            kc.Port("residualT", like="inputT", optional=True),
        ],
        attrs=Attrs,
        shapes=shapes,
        reference=partial(reference, centred=centred),
        variants=skip_variants(partial(_row_problem, centred=centred)),
        tunables=ROW_TUNABLES,
        tolerance=partial(tolerance, centred=centred),
        draw=draw,
        examples=partial(examples, centred=centred),
        batch_axes=lambda call: range(len(call["inputT"].shape) - 1),
    )


def skip_variants(describe: Callable[[kc.Problem[Attrs]], RowProblem]) -> list[kc.Variant]:
    """Return the row kernels, and a last variant for a call with more ports than a pass can bind."""

    def sum_first(problem: kc.Problem[Attrs]) -> kc.Answer:
        """Writes the sum in a pass of its own, for a device that cannot bind all the ports at once."""
        work = describe(problem)
        x, skip, bias = work.x, problem["skipT"], problem.inputs.get("biasT")
        extents = (x.size // max(skip.size, 1), math.prod(skip.shape[:-1]), x.shape[-1])
        views = {"skip": View(skip, (0, x.shape[-1], 1))} | ({"bias": View(bias, (0, 0, 1))} if bias else {})
        wide = kc.Tensor("sum", "float32", x.shape)
        sums = {"sum": wide} | ({"copy": work.total} if work.total else {})
        rest = replace(work, x=wide, addends=(), alongside=frozenset(), total=None)
        return [*common.sum_passes(problem, x, extents, views, sums), *row_passes(problem, rest)]

    return [*row_variants(describe, addends=True), sum_first]


OPS = [
    _declare("com.microsoft.SkipLayerNormalization", centred=True),
    _declare("com.microsoft.SkipSimplifiedLayerNormalization", centred=False),
]
