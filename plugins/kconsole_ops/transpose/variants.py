"""Plans the kernels of Transpose. All see the axes in y's order, merged where x and y walk them as one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole.kit import Box, View, boxes, dense_strides, fits, merge_axes, next_power_of_two, vector_width
from kconsole_ops._shared.banks import as_words
from kconsole_ops._shared.divisors import divisors
from kconsole_ops._shared.halves import loads_halves
from kconsole_ops._shared.layouts import SECTOR_BYTES
from kconsole_ops._shared.strided_map import strided_map
from kconsole_ops.transpose.definition import Attrs, axes_of
from kconsole_wgsl import SHADERS

TEMPLATES = SHADERS / "transpose"
LINE = 32
"""A tile wants this many elements side by side, in x and in y."""
TILE = 4096
"""A tile holds at most this many words."""
NARROW = 64
"""With more columns than this, a tile of whole rows gives y pieces that are too short."""


@dataclass(frozen=True)
class Permutation:
    """Both views walk the merged axes in y's order."""

    extents: kc.Shape
    x: View
    y: View

    @property
    def inner(self) -> int:
        """This axis is innermost in x."""
        return self.x.strides.index(1)

    @property
    def run(self) -> int:
        """This many neighbours in x are also neighbours in y."""
        return self.extents[-1] if self.x.strides[-1] == 1 else 1

    @property
    def least_width(self) -> int:
        """A vector of fewer elements is not worth moving as one."""
        return min(vector_width(self.x.tensor), 4)

    def width(self, *axes: int) -> int:
        """Return the widest vector of up to 16 bytes that divides these axes."""
        return math.gcd(vector_width(self.x.tensor), *(self.extents[axis] for axis in axes))


@dataclass(frozen=True)
class GridAxis:
    """Units of work are numbered along such axes."""

    extent: int
    x_step: int
    y_step: int


def _permutation(problem: kc.Problem[Attrs]) -> Permutation:
    x, y = problem["x"], problem["y"]
    rank = len(x.shape)
    strides = tuple(dense_strides(x.shape, rank)[axis] for axis in axes_of(rank, problem.attrs))
    extents, views = merge_axes(y.shape, {"x": View(x, strides), "y": View(y, dense_strides(y.shape, rank))})
    return (
        Permutation(extents, views["x"], views["y"])
        if extents
        else Permutation((1,), View(x, (1,)), View(y, (1,)))
    )


def _size(problem: kc.Problem[Attrs], default: int = 256) -> int:
    return int(problem.tunables["WORKGROUP_SIZE"]) or default


def _pass(
    template: str,
    perm: Permutation,
    box: Box,
    axes: Sequence[GridAxis],
    *,
    width: int,
    size: int,
    uniforms: Mapping[str, int],
    constants: Mapping[str, Any],
    native: bool = False,
) -> kc.Pass:
    """Plan the pass of one box."""
    bindings = {
        "x": kc.read(perm.x.tensor, width, box.windows["x"], native=native),
        "y": kc.write(perm.y.tensor, width, box.windows["y"], native=native),
    }
    fields = {**uniforms, "x_base": box.bases["x"], "y_base": box.bases["y"]}
    return _launch(template, bindings, axes, size=size, uniforms=fields, constants=constants)


def _launch(
    template: str,
    bindings: Mapping[str, kc.Binding],
    axes: Sequence[GridAxis],
    *,
    size: int,
    uniforms: Mapping[str, int],
    constants: Mapping[str, Any],
) -> kc.Pass:
    """Plan a pass over `place.wgsl.jinja`. A unit is an invocation in `rows`, and a workgroup elsewhere."""
    units = math.prod(axis.extent for axis in axes)
    fields = {**uniforms, "units": units}
    for i, axis in enumerate(axes):
        fields |= {f"extent{i}": axis.extent, f"x_step{i}": axis.x_step, f"y_step{i}": axis.y_step}
    return kc.Pass(
        TEMPLATES / f"{template}.wgsl.jinja",
        bindings=bindings,
        workgroups=kc.ceil_div(units, size) if template == "rows" else units,
        workgroup_size=size,
        zero_workgroup_memory=False,
        uniforms=fields,
        constants={**constants, "rank": len(axes), "divisors": divisors(fields, bindings["x"].tensor.size)},
    )


def _axis(perm: Permutation, box: Box, axis: int, step: int = 1) -> GridAxis:
    return GridAxis(
        kc.ceil_div(len(box.ranges[axis]), step), perm.x.strides[axis] * step, perm.y.strides[axis] * step
    )


def _boxes(problem: kc.Problem[Attrs], perm: Permutation, steps: Mapping[int, int]) -> list[Box]:
    every = [steps.get(axis, 1) for axis in range(len(perm.extents))]
    return boxes(problem, perm.extents, {"x": perm.x, "y": perm.y}, every)


def rows(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Moves whole vectors, where the innermost axis stays innermost."""
    perm = _permutation(problem)
    last = len(perm.extents) - 1
    if perm.inner != last:
        return kc.Wrong("the innermost axis moves")
    width = perm.width(last)
    passes = [
        _pass(
            "rows",
            perm,
            box,
            [_axis(perm, box, axis, width if axis == last else 1) for axis in range(last + 1)],
            width=width,
            size=_size(problem),
            uniforms={},
            constants={},
        )
        for box in _boxes(problem, perm, {last: width})
    ]
    if width < perm.least_width or perm.run < 16:
        return kc.Slow(
            f"the innermost axis is shorter than 16, or not a multiple of {perm.least_width}", passes
        )
    return passes


def blocks(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Turns square blocks of 16 bytes a side in registers, where the innermost axes divide into them."""
    perm, size = _permutation(problem), _size(problem)
    column, row = perm.inner, len(perm.extents) - 1
    width = perm.width(column, row)
    if column == row or width < perm.least_width:
        return kc.Wrong(f"the innermost axes of x and y must differ, and be multiples of {perm.least_width}")
    columns, lines = (next_power_of_two(perm.extents[axis] // width) for axis in (column, row))
    across = min(columns, max(size // min(lines, 16), 1))
    down = size // across
    passes = []
    for box in _boxes(problem, perm, {column: width, row: width}):
        axes = [_axis(perm, box, axis) for axis in range(row) if axis != column]
        axes += [_axis(perm, box, column, across * width), _axis(perm, box, row, down * width)]
        uniforms = {"columns": len(box.ranges[column]), "rows": len(box.ranges[row])}
        uniforms |= {"x_row0": perm.x.strides[row], "y_column0": perm.y.strides[column]}
        constants = {"across": across, "down": down, "band": min(across, 8)}
        passes.append(
            _pass("blocks", perm, box, axes, width=width, size=size, uniforms=uniforms, constants=constants)
        )
    if columns * lines < size // 2:
        return kc.Slow("the two innermost axes are too short to fill a workgroup", passes)
    if (length := perm.extents[row] * perm.y.tensor.itemsize) > SECTOR_BYTES and length % SECTOR_BYTES:
        return kc.Slow(
            f"y's rows are no multiple of {SECTOR_BYTES} bytes, so bands would share sectors", passes
        )
    return passes


def narrow(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Turns float16 matrices with short rows in workgroup memory, and moves vectors whatever the extents."""
    perm, size = _permutation(problem), _size(problem, 128)
    x, y = perm.x.tensor, perm.y.tensor
    batch, columns, lines = (1, 1, *perm.extents)[-3:]
    if x.dtype != "float16" or len(perm.extents) > 3 or perm.x.strides[-2:] != (1, columns):
        return kc.Wrong("x is no batch of float16 matrices that are transposed")
    if columns > NARROW or lines < 8:
        return kc.Wrong(f"a matrix must have at most {NARROW} columns, and 8 rows or more")
    if (batch > 1 and columns * lines % 8) or not fits(problem, x):
        return kc.Wrong("each matrix must begin at a multiple of 8 elements, and all fit one binding")
    tiles = kc.ceil_div(lines, 8 * max(2 * size // columns, 1))
    down = 8 * kc.ceil_div(lines, 8 * tiles)
    loads = kc.ceil_div((down + 8 - math.gcd(lines, 8)) * columns, 8)
    step = _launch(
        "narrow",
        {"x": kc.read(as_words(x), 4), "y": kc.write(as_words(y), 4)},
        [GridAxis(batch, columns * lines, columns * lines), GridAxis(tiles, down * columns, down)],
        size=size,
        uniforms={
            "rows": lines,
            "last": (x.size - 1) // 8,
            "words": as_words(y).size,
            "x_base": 0,
            "y_base": 0,
        },
        constants={"columns": columns, "down": down, "loads": loads, "straddles": lines % 8 > 0},
    )
    return kc.Slow("a matrix has too few rows to fill several tiles", [step]) if tiles < 4 else [step]


def _sides(perm: Permutation, line: int) -> tuple[list[int], list[int]]:
    """Return the axes of a tile's columns, which adjoin in x, and of its rows, which adjoin in y."""
    free = list(range(len(perm.extents) - (perm.run > 1)))
    orders = sorted(free, key=lambda axis: perm.x.strides[axis]), free[::-1]
    sides = [orders[0][0]], [orders[1][0]]
    for _ in free:
        for side, order in zip(sides, orders, strict=True):
            short = perm.run * math.prod(perm.extents[axis] for axis in side) < line
            if short and order[len(side)] not in (*sides[0], *sides[1]):
                side.insert(0, order[len(side)])
    return sides


def _tile(problem: kc.Problem[Attrs], run: int, columns: int, lines: int) -> tuple[int, int, int]:
    """Return the workgroup's size, and the columns and the rows of its tile."""
    itemsize = problem["x"].itemsize
    # A side of one to two lines is taken whole, since a second tile would stay part empty.
    whole_lines = run == 1 and LINE < lines <= 2 * LINE + 8
    whole_columns = run == 1 and LINE < columns < 2 * LINE
    # Smaller tiles win where they hold runs or halves, or where their columns fill whole sectors of y.
    small = run > 1 or itemsize == 2 or (whole_columns and lines * itemsize % SECTOR_BYTES == 0)
    size = _size(problem, 128 if small else 256)
    cells = min(size * 8, TILE // kc.ceil_div(itemsize, 4)) // next_power_of_two(run)
    side = next_power_of_two(math.isqrt(cells))
    down = min(lines, max(side, cells // next_power_of_two(columns)))
    across = min(columns, cells // next_power_of_two(down))
    if (whole_lines or whole_columns) and side >= LINE and itemsize <= 4:
        return (size, min(columns, LINE), lines) if whole_lines else (size, columns, min(down, side))
    return size, across, down


def tiled(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Turns tiles in workgroup memory, for odd extents and short axes."""
    perm = _permutation(problem)
    run = perm.run
    if len(perm.extents) == 1 or run >= LINE:
        return kc.Wrong(f"runs of {LINE} elements or more stay together, and need no tile")
    # Windows must be free to cut every axis, which a side of several axes would prevent.
    column_axes, row_axes = _sides(perm, LINE if fits(problem, perm.x.tensor) else 1)
    columns, lines = (math.prod(perm.extents[axis] for axis in side) for side in (column_axes, row_axes))
    size, across, down = _tile(problem, run, columns, lines)
    native = loads_halves(problem.device, perm.x.tensor)
    whole = {axis: perm.extents[axis] for axis in (*column_axes[1:], *row_axes[1:])}
    if run > 1:
        whole[len(perm.extents) - 1] = run
    passes = []
    for box in _boxes(problem, perm, whole):
        axes = [
            _axis(perm, box, a) for a in range(len(box.ranges)) if a not in (*whole, *column_axes, *row_axes)
        ]
        uniforms = {}
        for name, side_axes in (("column", column_axes), ("row", row_axes)):
            uniforms[f"{name}s"] = math.prod(len(box.ranges[axis]) for axis in side_axes)
            uniforms |= {f"{name}_extent{i}": len(box.ranges[axis]) for i, axis in enumerate(side_axes)}
        uniforms |= {f"x_row{i}": perm.x.strides[axis] for i, axis in enumerate(row_axes)}
        uniforms |= {f"y_column{i}": perm.y.strides[axis] for i, axis in enumerate(column_axes)}
        # A side of one axis steps by its stride. The shader looks up where a side of several starts.
        y_step = perm.y.strides[column_axes[0]] * across if len(column_axes) == 1 else 0
        x_step = perm.x.strides[row_axes[0]] * down if len(row_axes) == 1 else 0
        axes.append(GridAxis(kc.ceil_div(uniforms["columns"], across), across * run, y_step))
        axes.append(GridAxis(kc.ceil_div(uniforms["rows"], down), x_step, down * run))
        constants = {"across": across, "down": down, "run": run}
        constants |= {"column_axes": len(column_axes), "row_axes": len(row_axes)}
        passes.append(
            _pass(
                "tiled",
                perm,
                box,
                axes,
                width=1,
                size=size,
                native=native,
                uniforms=uniforms,
                constants=constants,
            )
        )
    if across * down * run < min(LINE * LINE, 4 * size):
        return kc.Slow("the axes that change places are too short to fill a workgroup", passes)
    return passes


def gather(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Collects each vector of y element by element, where what is near in y is not far in x."""
    perm = _permutation(problem)
    return strided_map(
        problem,
        TEMPLATES / "gather.wgsl.jinja",
        perm.extents,
        {"x": perm.x},
        perm.y.tensor,
        size=_size(problem),
        gather=True,
        constants={},
    )
