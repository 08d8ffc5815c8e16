"""Lays out the kernels in which an invocation loads a patch of a plane once, for a block of sliding windows.

The taps of the innermost axes are unrolled, and a loop takes those of the others. `wgsl/stencil` has the
macros that go with it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kconsole import Shape, Tunable, ceil_div
from kconsole.kit import previous_power_of_two
from kconsole_ops._shared.sliding import SlidingAxis, without_unit_axes

STENCIL_TUNABLES = (
    Tunable(
        "BLOCK_ROWS", 0, range(9), (0, 1, 2, 4, 8), "Rows of a plane that an invocation computes. 0 chooses."
    ),
    Tunable("BLOCK_COLUMNS", 0, (0, 1, 2, 4, 8), doc="Columns that an invocation computes. 0 chooses."),
)
MOST_TERMS = 512
"""For several sums a shader unrolls about this many terms, which bounds its registers and time to compile."""
MOST_TAPS = 49


@dataclass(frozen=True)
class Stencil:
    axes: tuple[SlidingAxis, ...]
    block: Shape
    """An invocation computes this many neighbouring outputs on each axis."""
    looped: int
    """A loop takes the taps of this many axes, from the first."""
    widest: int = 4
    """A load or a store moves at most this many elements."""

    @property
    def blocks(self) -> Shape:
        """A plane has this many blocks on each axis."""
        return tuple(ceil_div(a.outputs, count) for a, count in zip(self.axes, self.block, strict=True))

    @property
    def steps(self) -> int:
        """The loop makes this many trips for one plane."""
        return math.prod(axis.taps for axis in self.axes[: self.looped])

    @property
    def x_width(self) -> int:
        """Loads are vectors where every row and every block's first window keep their alignment."""
        last = self.axes[-1]
        dense = self.looped < len(self.axes) and last.stride <= max(last.taps, 2) and last.dilation <= 4
        return math.gcd(self.widest, last.length, self.block[-1] * last.stride) if dense else 1

    @property
    def y_width(self) -> int:
        return math.gcd(self.widest, self.axes[-1].outputs, self.block[-1])

    @property
    def _shift(self) -> int:
        """A block's first tap lies this far into a vector of x."""
        return -self.axes[-1].before % self.x_width

    def _edges(self, number: int, offset: int) -> tuple[int, bool, bool]:
        """Return an offset on an axis, whether some block finds it outside x, and whether that is padding."""
        axis = self.axes[number]
        least = offset - axis.before - (self._shift if number == len(self.axes) - 1 else 0)
        beyond = least + (self.blocks[number] - 1) * self.block[number] * axis.stride >= axis.length
        padded = number < self.looped or least < 0 or (beyond and axis.overhang > 0)
        return offset, padded or beyond, padded

    def uniforms(self) -> dict[str, int]:
        """Return the fields of `params` that the macros read."""
        fields = {"x_plane": math.prod(a.length for a in self.axes)}
        fields["y_plane"] = math.prod(a.outputs for a in self.axes)
        for i, (axis, blocks) in enumerate(zip(self.axes, self.blocks, strict=True)):
            fields |= {f"length{i}": axis.length, f"outputs{i}": axis.outputs, f"taps{i}": axis.taps}
            fields |= {f"before{i}": axis.before, f"after{i}": axis.after, f"extent{i + 1}": blocks}
        return fields

    def constants(self) -> dict[str, Any]:
        """Return what the macros unroll. A load is named by its offsets, and a cell is one element of it."""
        width, rank = self.x_width, len(self.axes)
        outputs = list(itertools.product(*map(range, self.block)))
        taps = list(
            itertools.product(*(range(1 if i < self.looped else a.taps) for i, a in enumerate(self.axes)))
        )
        cells: dict[Shape, list[tuple[int, int]]] = {}
        for (o, output), (t, tap) in itertools.product(enumerate(outputs), enumerate(taps)):
            at = [output[i] * a.stride + tap[i] * a.dilation for i, a in enumerate(self.axes)]
            cells.setdefault((*at[:-1], at[-1] + self._shift), []).append((o, t))
        loads: dict[Shape, list[tuple[int, list[tuple[int, int]]]]] = {}
        for cell, terms in sorted(cells.items()):
            loads.setdefault((*cell[:-1], cell[-1] // width * width), []).append((cell[-1] % width, terms))
        return {
            "rank": rank,
            "block": self.block,
            "looped": self.looped,
            "strides": [axis.stride for axis in self.axes],
            "dilations": [axis.dilation for axis in self.axes],
            "shift": self._shift,
            "x_width": width,
            "y_width": self.y_width,
            "outputs": outputs,
            "taps": len(taps),
            "row_taps": taps[-1][-1] + 1,
            "offsets": [
                [self._edges(i, at) for at in sorted({load[i] for load in loads})] for i in range(rank)
            ],
            "loads": list(loads.items()),
        }


def _rows_wanted(above: SlidingAxis, last: SlidingAxis, columns: int, widest: int) -> int:
    """More rows pay where they share loads, or where one is too little in flight.

    They also scatter a subgroup's accesses, the more so where a plane's rows are short.
    """
    loaded = columns * last.stride
    if above.stride < above.span:
        if loaded >= widest and above.taps <= 3:
            return 2
        return 5 if above.stride == 1 and (columns == 1 or above.outputs % 5 == 0) else 4
    if 2 * loaded >= widest:
        return 1
    return 2 if last.outputs < 16 else 4


def stencil_of(
    axes: Sequence[SlidingAxis], tunables: Mapping[str, Any], sums: int = 1, widest: int = 4
) -> Stencil:
    """Choose the block and the unrolling, where each tap of each window goes into `sums` results."""
    axes = without_unit_axes(axes)
    last = axes[-1]
    # An invocation takes one vector of a row of x. What vectors do not divide is better stored by neighbours.
    wide = max(widest // previous_power_of_two(last.stride), 2) if sums == 1 else 4
    columns = tunables["BLOCK_COLUMNS"] or math.gcd(last.outputs, wide)

    def unrolled(looped: int) -> int:
        return math.prod(axis.taps for axis in axes[looped:])

    most = MOST_TAPS if sums == 1 else min(max(MOST_TERMS // (2 * columns * sums), 1), MOST_TAPS)
    looped = next(i for i in range(len(axes) + 1) if unrolled(i) <= most)
    if len(axes) == 1:
        return Stencil(axes, (columns,), looped, widest)
    above = axes[-2]
    if sums == 1:
        wanted = max(min(_rows_wanted(above, last, columns, widest), above.outputs), 1)
    else:
        room = min(MOST_TERMS // (unrolled(looped) * columns * sums), 64 // (columns * sums))
        wanted = previous_power_of_two(min(4, room, above.outputs // 2))
    rows = tunables["BLOCK_ROWS"] or wanted
    return Stencil(axes, (*[1] * (len(axes) - 2), rows, columns), looped, widest)
