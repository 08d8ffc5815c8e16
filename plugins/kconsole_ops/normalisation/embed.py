"""Declares EmbedLayerNormalization: the sum of BERT's embeddings, normalised."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import require_shape, shape_of_rank, vector_width
from kconsole_ops._shared.rows.teams import ROW_TUNABLES
from kconsole_ops._shared.rows.variants import row_passes
from kconsole_ops.normalisation import common, layer

IDS = {"word": "inputIdsT", "position": "positionIdsT", "segment": "segmentIdsT"}
TABLES = {name: f"{name}EmbeddingT" for name in IDS}


@dataclass(frozen=True)
class Attrs:
    epsilon: float = 1e-12
    mask_index_type: int = 1
    """It is a hint for shape inference, and changes nothing."""


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    tokens = batch, length = shape_of_rank(inputs, "inputIdsT", 2, 2)
    _, hidden = shape_of_rank(inputs, "wordEmbeddingT", 2, 2)
    for name in (name for name in TABLES.values() if name in inputs):
        require_shape(inputs, name, (shape_of_rank(inputs, name, 2, 2)[0], hidden))
    for name, shape in (
        ("segmentIdsT", tokens),
        ("maskT", tokens),
        ("gammaT", (hidden,)),
        ("betaT", (hidden,)),
    ):
        require_shape(inputs, name, shape)
    require_shape(inputs, "positionIdsT", tokens, (1, length))
    if "segmentIdsT" in inputs and "segmentEmbeddingT" not in inputs:
        raise kc.Invalid("inputs.segmentIdsT", "needs segmentEmbeddingT")
    if "positionIdsT" not in inputs and inputs["positionEmbeddingT"].shape[0] < length:
        raise kc.Invalid("inputs.positionEmbeddingT.shape", f"has fewer rows than the {length} positions")
    return {"outputT": (*tokens, hidden), "embeddingSumT": (*tokens, hidden), "maskIndexT": (batch,)}


def _order(call: kc.Call[Attrs]) -> list[str]:
    """Return the tables in the order in which they are added."""
    order = ("word", "segment", "position") if call["outputT"].dtype == "float16" else IDS
    return [name for name in order if TABLES[name] in call.inputs]


def _as_row_inputs(inputs: kc.Arrays, call: kc.Call[Attrs]) -> kc.Arrays:
    """Each sum is rounded to the dtype. An id outside its table adds nothing."""
    tokens, total = inputs["inputIdsT"].shape, np.zeros(call["outputT"].shape)
    for name in _order(call):
        table = inputs[TABLES[name]]
        ids = np.broadcast_to(
            inputs.get(IDS[name], np.arange(tokens[1]) if name == "position" else 0), tokens
        )
        inside = (ids >= 0) & (ids < len(table))
        total[inside] = kc.round_to(total[inside] + table[ids[inside]], call["outputT"].dtype)
    return {"x": total, "scale": inputs["gammaT"], "b": inputs["betaT"]}


def reference(inputs: kc.Arrays, attrs: Attrs, call: kc.Call[Attrs]) -> kc.Arrays:
    summed = _as_row_inputs(inputs, call)
    mask = inputs.get("maskT", np.zeros_like(inputs["inputIdsT"]))
    return {
        "outputT": layer.standardised(summed, common.Attrs(epsilon=attrs.epsilon))["y"],
        "maskIndexT": np.cumprod(mask != 0, axis=1).sum(axis=1),
        "embeddingSumT": summed["x"],
    }


def tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    y = layer.tolerances(_as_row_inputs(inputs, call), common.Attrs(epsilon=call.attrs.epsilon))["y"]
    return {"outputT": y} | (
        {"embeddingSumT": kc.Tolerance(ulps=1)} if "embeddingSumT" in call.outputs else {}
    )


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    """Ids lie in their tables, and each row of the mask is ones and then zeros."""
    drawn = {"gammaT": common.draw_gains(call["gammaT"].shape, rng)}
    for name, port in IDS.items():
        if port in call.inputs:
            drawn[port] = rng.integers(0, max(call[TABLES[name]].shape[0], 1), call[port].shape)
    if "maskT" in call.inputs:
        batch, length = call["maskT"].shape
        drawn["maskT"] = (np.arange(length) < rng.integers(0, length + 1, (batch, 1))).astype(np.int64)
    return drawn


def examples(size: int) -> Iterator[kc.Example]:
    """Use `size` as the hidden size, with every port, and as the length, with few."""
    tokens = dict.fromkeys(("inputIdsT", "segmentIdsT", "maskT"), (2, 3)) | {"positionIdsT": (1, 3)}
    tables = {port: (rows, size) for port, rows in zip(TABLES.values(), (11, 5, 2), strict=True)}
    yield kc.Example({**tokens, **tables, "gammaT": (size,), "betaT": (size,)})
    tables = {"wordEmbeddingT": (9, 8), "positionEmbeddingT": (size + 1, 8)}
    tokens = dict.fromkeys(("inputIdsT", "maskT"), (2, size))
    yield kc.Example({**tokens, **tables, "gammaT": (8,), "betaT": (8,)}, {"epsilon": 0.25})


def bytes_moved(call: kc.Call[Attrs]) -> int:
    """Count no more rows of a table than there are tokens."""
    most = call["outputT"].nbytes
    inputs = (min(t.nbytes, most) if name in TABLES.values() else t.nbytes for name, t in call.inputs.items())
    return sum(inputs) + sum(tensor.nbytes for tensor in call.outputs.values())


def _sum_passes(problem: kc.Problem[Attrs], total: kc.Tensor, size: int) -> list[kc.Pass]:
    batch, length, hidden = total.shape
    width, order = math.gcd(vector_width(total), hidden), _order(problem)
    bindings = {name: kc.read(problem[TABLES[name]], width) for name in order}
    bindings |= {f"{name}_ids": kc.read(problem[IDS[name]]) for name in order if IDS[name] in problem.inputs}
    uniforms = {f"{name}_rows": problem[TABLES[name]].shape[0] for name in order}
    positions = problem["positionIdsT"].size if "positionIdsT" in problem.inputs else length
    uniforms |= {"values": hidden // width, "positions": positions, "zero": 0}
    return [
        kc.Pass(
            common.FOLDER / "embed.wgsl.jinja",
            bindings=bindings
            | {"total": kc.write(total, width, range(part.start * hidden, part.stop * hidden))},
            workgroups=kc.ceil_div(len(part) * hidden // width, size),
            workgroup_size=size,
            uniforms={**uniforms, "first_token": part.start, "count": len(part) * hidden // width},
            constants={"order": order},
        )
        for part in problem.windows(batch * length, total)
    ]


def _mask_pass(problem: kc.Problem[Attrs], size: int) -> kc.Pass:
    batch, length = problem["inputIdsT"].shape
    mask = {"mask": kc.read(problem["maskT"])} if "maskT" in problem.inputs else {}
    return kc.Pass(
        common.FOLDER / "mask_index.wgsl.jinja",
        bindings={**mask, "first_zero": kc.write(problem["maskIndexT"])},
        workgroups=batch,
        workgroup_size=size,
        uniforms={"batch": batch, "tokens": length},
        iterations=kc.ceil_div(length, size),
        zero_workgroup_memory=False,
    )


def sum_first(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Writes the sum of the embeddings, and then runs the row kernels on it. No pass binds over 7 buffers."""
    y, size = problem["outputT"], problem.tunables["WORKGROUP_SIZE"] or 256
    total = problem.outputs.get("embeddingSumT") or kc.Tensor("sum", y.dtype, y.shape)
    work = layer.rows(
        total, y, common.Attrs(epsilon=problem.attrs.epsilon), problem["gammaT"], problem["betaT"]
    )
    passes = [*_sum_passes(problem, total, size), *row_passes(problem, work)] if y.size else []
    return [*passes, _mask_pass(problem, size)] if "maskIndexT" in problem.outputs else passes


def _ids(name: str, *, optional: bool = True) -> kc.Port:
    return kc.Port(name, ("int32",), optional=optional, specials=(0, 1, -1, 2**31 - 1))


EMBED = kc.Op(
    name="com.microsoft.EmbedLayerNormalization",
    inputs=[
        _ids("inputIdsT", optional=False),
        _ids("segmentIdsT"),
        kc.Port("wordEmbeddingT"),
        kc.Port("positionEmbeddingT", like="wordEmbeddingT"),
        kc.Port("segmentEmbeddingT", like="wordEmbeddingT", optional=True),
        *(kc.Port(name, like="wordEmbeddingT") for name in ("gammaT", "betaT")),
        _ids("maskT"),
        _ids("positionIdsT"),
    ],
    outputs=[
        kc.Port("outputT", like="wordEmbeddingT"),
        kc.Port("maskIndexT", ("int32",), optional=True),
        kc.Port("embeddingSumT", like="wordEmbeddingT", optional=True),
    ],
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    variants=[sum_first],
    tunables=ROW_TUNABLES,
    tolerance=tolerance,
    draw=draw,
    examples=examples,
    bytes=bytes_moved,
    signature="outputT",
)
