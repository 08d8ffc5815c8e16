"""Declares GatherBlockQuantized, which looks rows up in a table of 4-bit or 8-bit codes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import require_shape, shape_of_rank
from kconsole_ops._shared.draws import any_integers
from kconsole_ops._shared.layouts import UNROLL_FROM
from kconsole_ops._shared.vector_map import MAP_TUNABLES
from kconsole_ops.quantise.linear import FOLDER

TABLES = {"data": "dataT", "scales": "scalesT", "zero_points": "zeroPointsT"}


@dataclass(frozen=True)
class Attrs:
    bits: int = 4
    block_size: int = 128
    gather_axis: int = 0
    quantize_axis: int = 1

    def __post_init__(self) -> None:
        if self.bits not in (4, 8):
            raise kc.Invalid("attrs.bits", f"must be 4 or 8, not {self.bits}")
        if not 16 <= self.block_size <= 2**30 or self.block_size.bit_count() != 1:
            raise kc.Invalid(
                "attrs.block_size", f"must be a power of two from 16 to 2^30, not {self.block_size}"
            )
        if self.gather_axis not in (0, -2):
            raise kc.Invalid("attrs.gather_axis", f"can only be the first axis, not {self.gather_axis}")
        if self.quantize_axis not in (1, -1):
            raise kc.Invalid("attrs.quantize_axis", f"can only be the last axis, not {self.quantize_axis}")

    def table_shapes(self, rows: int, row_bytes: int) -> dict[str, kc.Shape]:
        blocks = kc.ceil_div(row_bytes * 8 // self.bits, self.block_size)
        zero_points = kc.ceil_div(blocks * self.bits, 8)
        return {"dataT": (rows, row_bytes), "scalesT": (rows, blocks), "zeroPointsT": (rows, zero_points)}


def shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> dict[str, kc.Shape]:
    rows, row_bytes = shape_of_rank(inputs, "dataT", 2, 2)
    for name, shape in attrs.table_shapes(rows, row_bytes).items():
        require_shape(inputs, name, shape)
    return {"outputT": (*inputs["indicesT"].shape, row_bytes * 8 // attrs.bits)}


def _code(packed: kc.Array, columns: kc.Array, bits: int) -> kc.Array:
    """Return the codes at those columns. The earlier code of a byte is in its low bits."""
    return np.asarray(packed[:, columns * bits // 8] >> (columns * bits % 8) & (2**bits - 1))


@np.errstate(all="ignore")
def reference(inputs: kc.Arrays, attrs: Attrs) -> kc.Arrays:
    """An index past the table gives zeros."""
    indices, (rows, row_bytes) = inputs["indicesT"], inputs["dataT"].shape
    columns, picked = np.arange(row_bytes * 8 // attrs.bits), indices[indices < rows]
    blocks = columns // attrs.block_size
    codes = _code(inputs["dataT"][picked], columns, attrs.bits)
    if "zeroPointsT" in inputs:
        codes = codes - _code(inputs["zeroPointsT"][picked], blocks, attrs.bits)
    else:
        codes = codes - 2 ** (attrs.bits - 1)
    output = np.zeros((*indices.shape, columns.size))
    output[indices < rows] = codes * inputs["scalesT"][picked][:, blocks]
    return {"outputT": output}


def draw(call: kc.Call[Attrs], rng: np.random.Generator) -> kc.Arrays:
    drawn = {
        name: any_integers("uint8", t.shape, rng) for name, t in call.inputs.items() if t.dtype == "uint8"
    }
    return drawn | {
        "indicesT": np.asarray(rng.integers(0, max(call["dataT"].shape[0], 1), call["indicesT"].shape)),
        "scalesT": rng.uniform(0.005, 0.05, call["scalesT"].shape),
    }


def examples(size: int) -> Iterator[kc.Example]:
    """Use `size` as the bytes of a row, as the count of indices and as the rows of the table."""
    for rows, row_bytes, count, bits, zero_points in (
        (5, size, 3, 4, True),
        (5, size, 3, 8, True),
        (7, 24, size, 4, False),
        (size, 20, 9, 8, False),
    ):
        tables = Attrs(bits, 16).table_shapes(rows, row_bytes)
        inputs = {name: shape for name, shape in tables.items() if zero_points or name != "zeroPointsT"}
        yield kc.Example(inputs | {"indicesT": (count,)}, {"bits": bits, "block_size": 16})


def bytes_moved(call: kc.Call[Attrs]) -> int:
    """Count only the rows of the tables that are gathered."""
    row = sum(call[name].shape[1] * call[name].itemsize for name in TABLES.values() if name in call.inputs)
    return call["indicesT"].size * row + call["indicesT"].nbytes + call["outputT"].nbytes


def vector(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Decodes up to four neighbours an invocation. A table past the binding limit takes a pass a window."""
    attrs, indices, y = problem.attrs, problem["indicesT"], problem["outputT"]
    tables = {name: problem[port] for name, port in TABLES.items() if port in problem.inputs}
    rows, columns, size = tables["data"].shape[0], y.shape[-1], problem.tunables["WORKGROUP_SIZE"]
    width = math.gcd(4, columns)
    vectors = math.gcd(
        columns // width, problem.tunables["VECTORS_PER_THREAD"] or (2 if y.size >= UNROLL_FROM else 1)
    )
    shares = columns // (width * vectors)
    widths = {"data": width * attrs.bits // 8, "scales": 1, "zero_points": 1}
    steps = {f"{name}_row": t.shape[1] // widths[name] for name, t in tables.items()}
    return [
        kc.Pass(
            FOLDER / "gather.wgsl.jinja",
            bindings={
                "indices": kc.read(indices),
                "y": kc.write(y, width, range(part.start * columns, part.stop * columns)),
                **{
                    name: kc.read(t, widths[name], range(held.start * t.shape[1], held.stop * t.shape[1]))
                    for name, t in tables.items()
                },
            },
            workgroups=kc.ceil_div(len(part) * shares, size),
            workgroup_size=size,
            uniforms={
                **steps,
                "count": len(part) * shares,
                "shares": shares,
                "first_index": part.start,
                "first_row": held.start,
                "end_row": held.stop,
                "rows": rows,
                "block_shift": attrs.block_size.bit_length() - 1,
            },
            constants={"bits": attrs.bits, "vectors": vectors},
        )
        for held in problem.windows(rows, *tables.values()) or [range(0)]
        for part in problem.windows(indices.size, y)
    ]


GATHER = kc.Op(
    name="com.microsoft.GatherBlockQuantized",
    inputs=[
        kc.Port("dataT", ("uint8",), domain=(0, 255)),
        kc.Port("indicesT", ("uint32",), specials=(0, 5, 2**31, 2**32 - 1)),
        kc.Port("scalesT", ("float32",)),
        kc.Port("zeroPointsT", ("uint8",), optional=True),
    ],
    outputs=[kc.Port("outputT", like="scalesT")],
    attrs=Attrs,
    shapes=shapes,
    reference=reference,
    variants=[vector],
    tunables=MAP_TUNABLES,
    tolerance=lambda call, inputs: {"outputT": kc.Tolerance(ulps=1)},
    draw=draw,
    examples=examples,
    bytes=bytes_moved,
    signature="outputT",
)
