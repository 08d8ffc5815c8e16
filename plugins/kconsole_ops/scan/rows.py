"""Plans the scan of an axis whose elements are adjacent in memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole.kit import largest_workgroup, next_power_of_two, subgroups_objection, vector_width
from kconsole_ops._shared.layouts import FEW_WORKGROUPS
from kconsole_ops.scan.definition import Arithmetic, Attrs, scan_shape
from kconsole_wgsl import SHADERS

LARGEST_TILE = 32768
"""`position` in the shader is exact up to here."""
SHARED_BYTES = 32
"""This much workgroup memory is enough for one invocation of any of these kernels."""
SHORT_ROW = 170
"""A row of up to this many vectors shares its workgroup: three of them fill a tile."""
SMALL_TENSOR = 1 << 18
"""Up to so many elements, smaller tiles reach more of a large GPU."""
MANY_ROWS = 1024
"""From here on, rows queue for the device, so idle lanes cost more than further rounds."""


@dataclass(frozen=True)
class Tile:
    """A tile is what a workgroup holds at once."""

    invocations: int
    vectors: int
    width: int

    @property
    def size(self) -> int:
        """The tile holds this many elements."""
        return self.invocations * self.vectors * self.width


@dataclass(frozen=True)
class RowScan:
    """This is a scan of contiguous rows, with or without subgroup operations."""

    problem: kc.Problem[Attrs]
    arithmetic: Arithmetic
    subgroups: bool

    @property
    def length(self) -> int:
        """A row has this many elements."""
        return scan_shape(self.problem).length

    @property
    def width(self) -> int:
        """A vector has this many elements."""
        return vector_width(self.problem["x"])

    @property
    def skew(self) -> int:
        """At most this many elements of its first vector lie before a row."""
        return self.width - min(self.length & -self.length, self.width)

    @property
    def row_vectors(self) -> int:
        """A row touches at most this many vectors."""
        return kc.ceil_div(self.length + self.skew, self.width)

    def objection(self) -> kc.Wrong | None:
        """Say why no plan here can be right, if that is so."""
        if (inner := scan_shape(self.problem).inner) > 1:
            return kc.Wrong(f"the elements along the axis lie {inner:,} apart")
        return subgroups_objection(self.problem.device) if self.subgroups else None

    def tile(self, invocations: int, vectors: int) -> Tile:
        """Return the given tile, with the tunables laid over it."""
        tunables = self.problem.tunables
        invocations = tunables["WORKGROUP_SIZE"] or min(
            invocations, largest_workgroup(self.problem.device, SHARED_BYTES)
        )
        most = LARGEST_TILE // (invocations * self.width)
        return Tile(invocations, min(tunables["LOADS"] or vectors, most), self.width)

    def sequential_iterations(self, tile: Tile) -> int:
        """Return the loop iterations that adding in order costs an invocation."""
        return tile.vectors * self.row_vectors * self.arithmetic.sequential(self.problem)

    def bindings(self, window: range) -> dict[str, kc.Binding]:
        """Bind x and y as vectors."""
        x, y = self.problem["x"], self.problem["y"]
        return {"x": kc.read(x, self.width, window), "y": kc.write(y, self.width, window)}

    def uniforms(self, window: range) -> dict[str, int]:
        """Return what the tile needs to find the heads of rows."""
        return {
            "zero": 0,
            "count": len(window),
            "last_vector": (len(window) - 1) // self.width,
            "padding": -window.stop % self.width if self.problem.attrs.reverse else 0,
            "length": self.length,
            "reciprocal": 65536 // self.length,
            "lap": kc.ceil_div(self.width, self.length) * self.length,
            "heads": sum(1 << k for k in range(0, self.width, self.length)),
        }

    def constants(self, tile: Tile, *, unbroken: bool, **more: Any) -> dict[str, Any]:
        """Return the variables of the tile's template."""
        unbroken = unbroken and not self.arithmetic.sequential(self.problem)
        return self.arithmetic.constants(self.problem) | {
            "lanes": 1,
            "subgroups": self.subgroups,
            "vectors": tile.vectors,
            "aligned": self.skew == 0,
            "row_vectors": 0,
            "looped": False,
            "unbroken": unbroken,
            "long": not unbroken and self.length >= 2 * tile.size,
            **more,
        }


def _whole_rows(rows: RowScan, tile: Tile, per_workgroup: int) -> list[kc.Pass]:
    problem, length = rows.problem, rows.length
    rounds = kc.ceil_div(per_workgroup * length + rows.skew, tile.size)
    in_team = rows.skew == 0 and rows.row_vectors in (1, 2, 4, 8, 16, 32, 64) and tile.size % length == 0
    constants = rows.constants(
        tile,
        looped=rounds > 1,
        unbroken=per_workgroup == 1 and rows.skew == 0,
        row_vectors=rows.row_vectors if in_team else 0,
    )
    passes = []
    for run in problem.windows(scan_shape(problem).outer, problem["x"]):
        window = range(run.start * length, run.stop * length)
        passes.append(
            kc.Pass(
                SHADERS / "scan/rows.wgsl.jinja",
                bindings=rows.bindings(window),
                workgroups=kc.ceil_div(len(run), per_workgroup),
                workgroup_size=tile.invocations,
                zero_workgroup_memory=False,
                uniforms=rows.uniforms(window) | {"share": per_workgroup * length},
                constants=constants,
                iterations=rounds + rows.sequential_iterations(tile),
            )
        )
    return passes


def short_rows(rows: RowScan) -> kc.Answer:
    """Give a workgroup as many whole rows as fit in one tile."""
    if objection := rows.objection():
        return objection
    in_team = rows.subgroups and rows.skew == 0 and rows.row_vectors in (1, 2, 4, 8, 16, 32)
    if rows.problem["x"].size <= SMALL_TENSOR and rows.row_vectors <= 128:
        tile = rows.tile(128, 1)
    else:
        tile = rows.tile(256, 1 if in_team else 2)
    per_workgroup = (tile.size - rows.skew) // rows.length
    if per_workgroup == 0:
        return kc.Wrong(f"a row of {rows.length:,} does not fit in a tile of {tile.size:,} elements")
    passes = _whole_rows(rows, tile, per_workgroup)
    if rows.row_vectors > SHORT_ROW:
        return kc.Slow(f"a row of {rows.length:,} can fill a workgroup", passes)
    return passes


def row_per_workgroup(rows: RowScan) -> kc.Answer:
    """Give each row a workgroup, which takes it in as few and as even tiles as hold it."""
    if objection := rows.objection():
        return objection
    count, vectors = scan_shape(rows.problem).outer, rows.row_vectors
    invocations, most = max(next_power_of_two(kc.ceil_div(vectors, 3)), 32), 5
    if count >= MANY_ROWS and invocations > 128:
        invocations, most = (256, 4) if rows.skew == 0 and vectors % 256 == 0 else (128, 2)
    elif count >= 2 * FEW_WORKGROUPS and invocations > 512:
        invocations, most = 512, 4  # Two then share a core, and one loads while the other scans.
    invocations = rows.tile(invocations, most).invocations
    rounds = kc.ceil_div(vectors, invocations * most)
    tile = rows.tile(invocations, kc.ceil_div(vectors, invocations * rounds))
    passes = _whole_rows(rows, tile, 1)
    if objection := rows.arithmetic.chain_objection(
        rows.problem, kc.ceil_div(rows.length + rows.skew, tile.size)
    ):
        return objection
    if count < FEW_WORKGROUPS and rounds * tile.invocations > 1024 + 32 * count:
        return kc.Slow(f"with a workgroup for each of {count} long rows, most of the device is idle", passes)
    return passes
