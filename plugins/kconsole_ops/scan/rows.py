"""Plans for an axis whose elements are adjacent in memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole_ops._views import power_of_two_above
from kconsole_ops._workgroups import FEW_WORKGROUPS, largest_workgroup
from kconsole_ops.scan.definition import Arithmetic, Attrs, geometry
from kconsole_wgsl import SHADERS

LARGEST_TILE = 32768
"""`position` in the shader is exact up to here."""
SHARED_BYTES = 32
"""Workgroup memory that is enough for one invocation of any of these kernels."""
SHORT_ROW = 170
"""The most vectors in a row that shares its workgroup: three of them fill a tile."""
SMALL_TENSOR = 1 << 18
"""Up to so many elements, smaller tiles reach more of a large GPU."""
MANY_ROWS = 1024
"""From here on, rows queue for the device, so idle lanes cost more than further rounds."""


@dataclass(frozen=True)
class Tile:
    """What a workgroup holds at once."""

    invocations: int
    vectors: int
    width: int

    @property
    def size(self) -> int:
        """In elements."""
        return self.invocations * self.vectors * self.width


@dataclass(frozen=True)
class Rows:
    """A scan of contiguous rows, with or without subgroup operations."""

    problem: kc.Problem[Attrs]
    arithmetic: Arithmetic
    subgroups: bool

    @property
    def length(self) -> int:
        """The elements of a row."""
        return geometry(self.problem).length

    @property
    def width(self) -> int:
        """The elements in 16 bytes."""
        return 8 if self.problem["x"].dtype == "float16" else 4

    @property
    def skew(self) -> int:
        """The most elements of its first vector that lie before a row."""
        return self.width - min(self.length & -self.length, self.width)

    @property
    def row_vectors(self) -> int:
        """The most vectors that a row touches."""
        return kc.ceil_div(self.length + self.skew, self.width)

    def objection(self) -> kc.Wrong | None:
        """Why no plan here can be right."""
        if (inner := geometry(self.problem).inner) > 1:
            return kc.Wrong(f"the elements along the axis lie {inner:,} apart")
        if self.subgroups and "subgroups" not in self.problem.device.features:
            return kc.Wrong("the device lacks the feature subgroups")
        return None

    def tile(self, invocations: int, vectors: int) -> Tile:
        """The given tile, with the tunables laid over it."""
        tunables = self.problem.tunables
        invocations = tunables["WORKGROUP_SIZE"] or min(
            invocations, largest_workgroup(self.problem.device, SHARED_BYTES)
        )
        most = LARGEST_TILE // (invocations * self.width)
        return Tile(invocations, min(tunables["LOADS"] or vectors, most), self.width)

    def bindings(self, window: range) -> dict[str, kc.Binding]:
        """x and y, as vectors."""
        x, y = self.problem["x"], self.problem["y"]
        return {"x": kc.read(x, self.width, window), "y": kc.write(y, self.width, window)}

    def uniforms(self, window: range) -> dict[str, int]:
        """What the tile needs to find the heads of rows."""
        return {
            "count": len(window),
            "last_vector": (len(window) - 1) // self.width,
            "padding": -window.stop % self.width if self.problem.attrs.reverse else 0,
            "length": self.length,
            "reciprocal": 65536 // self.length,
            "lap": kc.ceil_div(self.width, self.length) * self.length,
            "heads": sum(1 << k for k in range(0, self.width, self.length)),
        }

    def constants(self, tile: Tile, **more: Any) -> dict[str, Any]:
        """The variables of the tile's template."""
        return self.arithmetic.constants(self.problem) | {
            "lanes": 1,
            "subgroups": self.subgroups,
            "vectors": tile.vectors,
            "aligned": self.skew == 0,
            "row_vectors": 0,
            "looped": False,
            **more,
        }


def _whole_rows(rows: Rows, tile: Tile, per_workgroup: int) -> list[kc.Pass]:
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
    for run in problem.windows(geometry(problem).outer, problem["x"]):
        window = range(run.start * length, run.stop * length)
        passes.append(
            kc.Pass(
                SHADERS / "scan/rows.wgsl.jinja",
                bindings=rows.bindings(window),
                workgroups=kc.ceil_div(len(run), per_workgroup),
                workgroup_size=tile.invocations,
                uniforms=rows.uniforms(window) | {"share": per_workgroup * length},
                constants=constants,
                iterations=rounds,
            )
        )
    return passes


def short_rows(rows: Rows) -> kc.Answer:
    """As many whole rows to a workgroup as fit in one tile."""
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


def row_per_workgroup(rows: Rows) -> kc.Answer:
    """A workgroup to a row, in as few and as even tiles as hold it."""
    if objection := rows.objection():
        return objection
    count, vectors = geometry(rows.problem).outer, rows.row_vectors
    invocations, most = max(power_of_two_above(kc.ceil_div(vectors, 3)), 32), 5
    if count >= MANY_ROWS and invocations > 128:
        invocations, most = (256, 4) if rows.skew == 0 and vectors % 256 == 0 else (128, 2)
    invocations = rows.tile(invocations, most).invocations
    rounds = kc.ceil_div(vectors, invocations * most)
    tile = rows.tile(invocations, kc.ceil_div(vectors, invocations * rounds))
    passes = _whole_rows(rows, tile, 1)
    if objection := rows.arithmetic.too_serial(rows.problem, passes[0].iterations):
        return objection
    if count < FEW_WORKGROUPS and rounds * tile.invocations > 1024 + 32 * count:
        return kc.Slow(f"with a workgroup for each of {count} long rows, most of the device is idle", passes)
    return passes
