"""The kernels of Transpose. All see the axes in y's order, merged where x and y walk them as one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole_ops._strided import strided
from kconsole_ops._views import Box, View, boxes, merge_axes, power_of_two_above, room, strides_in
from kconsole_ops.transpose.definition import Attrs, axes_of
from kconsole_wgsl import SHADERS

TEMPLATES = SHADERS / "transpose"
LINE = 32
"""Elements that a tile wants side by side, in x and in y."""
TILE = 4096
"""The most elements in a tile."""


@dataclass(frozen=True)
class Layout:
    extents: kc.Shape
    x: View
    y: View

    @property
    def inner(self) -> int:
        """The axis that is innermost in x."""
        return self.x.strides.index(1)

    @property
    def run(self) -> int:
        """How many neighbours in x are also neighbours in y."""
        return self.extents[-1] if self.x.strides[-1] == 1 else 1

    def width(self, *axes: int) -> int:
        """The widest vector of up to 16 bytes that divides these axes."""
        return math.gcd(8 if self.x.tensor.dtype == "float16" else 4, *(self.extents[axis] for axis in axes))


@dataclass(frozen=True)
class Axis:
    """An axis along which units of work are numbered."""

    extent: int
    x_step: int
    y_step: int


def _layout(problem: kc.Problem[Attrs]) -> Layout:
    x, y = problem["x"], problem["y"]
    rank = len(x.shape)
    strides = tuple(strides_in(x.shape, rank)[axis] for axis in axes_of(rank, problem.attrs))
    extents, views = merge_axes(y.shape, {"x": View(x, strides), "y": View(y, strides_in(y.shape, rank))})
    return Layout(extents, views["x"], views["y"]) if extents else Layout((1,), View(x, (1,)), View(y, (1,)))


def _size(problem: kc.Problem[Attrs], default: int = 256) -> int:
    return int(problem.tunables["WORKGROUP_SIZE"]) or default


def _pass(
    template: str,
    layout: Layout,
    box: Box,
    axes: Sequence[Axis],
    *,
    width: int,
    size: int,
    uniforms: Mapping[str, int],
    constants: Mapping[str, Any],
) -> kc.Pass:
    """A pass over `place.wgsl.jinja`. A unit is an invocation in `rows`, and a workgroup elsewhere."""
    units = math.prod(axis.extent for axis in axes)
    fields = {**uniforms, "units": units, "x_base": layout.x.base(box), "y_base": layout.y.base(box)}
    for i, axis in enumerate(axes):
        fields |= {f"extent{i}": axis.extent, f"x_step{i}": axis.x_step, f"y_step{i}": axis.y_step}
    return kc.Pass(
        TEMPLATES / f"{template}.wgsl.jinja",
        bindings={
            "x": kc.read(layout.x.tensor, width, layout.x.span(box)),
            "y": kc.write(layout.y.tensor, width, layout.y.span(box)),
        },
        workgroups=kc.ceil_div(units, size) if template == "rows" else units,
        workgroup_size=size,
        uniforms=fields,
        constants={**constants, "rank": len(axes)},
    )


def _axis(layout: Layout, box: Box, axis: int, step: int = 1) -> Axis:
    return Axis(
        kc.ceil_div(len(box[axis]), step), layout.x.strides[axis] * step, layout.y.strides[axis] * step
    )


def _boxes(problem: kc.Problem[Attrs], layout: Layout, steps: Mapping[int, int]) -> list[Box]:
    every = [steps.get(axis, 1) for axis in range(len(layout.extents))]
    return boxes(problem, layout.extents, [layout.x, layout.y], every)


def rows(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Moves whole vectors, where the innermost axis stays innermost."""
    layout = _layout(problem)
    last = len(layout.extents) - 1
    if layout.inner != last:
        return kc.Wrong("the innermost axis moves")
    width = layout.width(last)
    passes = [
        _pass(
            "rows",
            layout,
            box,
            [_axis(layout, box, axis, width if axis == last else 1) for axis in range(last + 1)],
            width=width,
            size=_size(problem),
            uniforms={},
            constants={},
        )
        for box in _boxes(problem, layout, {last: width})
    ]
    if width < 4 or layout.run < 16:
        return kc.Slow("the innermost axis is shorter than 16, or not a multiple of 4", passes)
    return passes


def blocks(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Turns blocks of 4 by 4 (8 by 8 in float16) in registers, where the innermost axes divide into them."""
    layout, size = _layout(problem), _size(problem)
    column, row = layout.inner, len(layout.extents) - 1
    width = layout.width(column, row)
    if column == row or width < 4:
        return kc.Wrong("the innermost axes of x and y must differ, and be multiples of 4")
    columns, lines = (power_of_two_above(layout.extents[axis] // width) for axis in (column, row))
    across = min(columns, max(size // min(lines, 16), 1))
    down = size // across
    passes = []
    for box in _boxes(problem, layout, {column: width, row: width}):
        axes = [_axis(layout, box, axis) for axis in range(row) if axis != column]
        axes += [_axis(layout, box, column, across * width), _axis(layout, box, row, down * width)]
        uniforms = {"columns": len(box[column]), "rows": len(box[row])}
        uniforms |= {"x_row0": layout.x.strides[row], "y_column0": layout.y.strides[column]}
        constants = {"across": across, "down": down, "band": min(across, 8)}
        passes.append(
            _pass("blocks", layout, box, axes, width=width, size=size, uniforms=uniforms, constants=constants)
        )
    if columns * lines < size // 2:
        return kc.Slow("the two innermost axes are too short to fill a workgroup", passes)
    return passes


def _sides(layout: Layout, line: int) -> tuple[list[int], list[int]]:
    """The axes of a tile's columns, which adjoin in x, and of its rows, which adjoin in y."""
    free = list(range(len(layout.extents) - (layout.run > 1)))
    orders = sorted(free, key=lambda axis: layout.x.strides[axis]), free[::-1]
    sides = [orders[0][0]], [orders[1][0]]
    for _ in free:
        for side, order in zip(sides, orders, strict=True):
            short = layout.run * math.prod(layout.extents[axis] for axis in side) < line
            if short and order[len(side)] not in (*sides[0], *sides[1]):
                side.insert(0, order[len(side)])
    return sides


def tiled(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Turns tiles in workgroup memory, for odd extents and short axes."""
    layout = _layout(problem)
    run = layout.run
    if len(layout.extents) == 1 or run >= LINE:
        return kc.Wrong(f"runs of {LINE} elements or more stay together, and need no tile")
    # Windows must be free to cut every axis, which a side of several axes would prevent.
    column_axes, row_axes = _sides(
        layout, LINE if room(problem, layout.x.tensor) == layout.x.tensor.size else 1
    )
    columns, lines = (math.prod(layout.extents[axis] for axis in side) for side in (column_axes, row_axes))
    # Smaller tiles win where they hold runs or halves, or where a side would leave a large tile part empty.
    ragged = len(column_axes) == len(row_axes) == 1 and LINE < min(columns, lines) < 2 * LINE
    size = _size(problem, 128 if run > 1 or ragged or layout.x.tensor.dtype == "float16" else 256)
    cells = min(size * 8, TILE) // power_of_two_above(run)
    side = power_of_two_above(math.isqrt(cells))
    down = min(lines, max(side, cells // power_of_two_above(columns)))
    across = min(columns, cells // power_of_two_above(down))
    whole = {axis: layout.extents[axis] for axis in (*column_axes[1:], *row_axes[1:])}
    if run > 1:
        whole[len(layout.extents) - 1] = run
    passes = []
    for box in _boxes(problem, layout, whole):
        axes = [_axis(layout, box, a) for a in range(len(box)) if a not in (*whole, *column_axes, *row_axes)]
        uniforms = {}
        for name, side_axes in (("column", column_axes), ("row", row_axes)):
            uniforms[f"{name}s"] = math.prod(len(box[axis]) for axis in side_axes)
            uniforms |= {f"{name}_extent{i}": len(box[axis]) for i, axis in enumerate(side_axes)}
        uniforms |= {f"x_row{i}": layout.x.strides[axis] for i, axis in enumerate(row_axes)}
        uniforms |= {f"y_column{i}": layout.y.strides[axis] for i, axis in enumerate(column_axes)}
        # A side of one axis steps by its stride. The shader looks up where a side of several starts.
        y_step = layout.y.strides[column_axes[0]] * across if len(column_axes) == 1 else 0
        x_step = layout.x.strides[row_axes[0]] * down if len(row_axes) == 1 else 0
        axes.append(Axis(kc.ceil_div(uniforms["columns"], across), across * run, y_step))
        axes.append(Axis(kc.ceil_div(uniforms["rows"], down), x_step, down * run))
        constants = {"across": across, "down": down, "run": run}
        constants |= {"column_axes": len(column_axes), "row_axes": len(row_axes)}
        passes.append(
            _pass("tiled", layout, box, axes, width=1, size=size, uniforms=uniforms, constants=constants)
        )
    if across * down * run < min(LINE * LINE, 4 * size):
        return kc.Slow("the axes that change places are too short to fill a workgroup", passes)
    return passes


def gather(problem: kc.Problem[Attrs]) -> kc.Answer:
    """Collects each vector of y element by element, where what is near in y is not far in x."""
    layout = _layout(problem)
    return strided(
        problem,
        TEMPLATES / "gather.wgsl.jinja",
        layout.extents,
        {"x": layout.x},
        layout.y.tensor,
        size=_size(problem),
        gather=True,
        constants={},
    )
