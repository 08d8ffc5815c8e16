"""Cuts a large case along its op's batch axes, so that the op's functions get a piece at a time."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from kconsole._api.op import Op
from kconsole._api.problem import Call
from kconsole._api.tensor import Array, Arrays, Shape, ceil_div
from kconsole._load.cases.calls import call_of, calling
from kconsole._model.case import Case, CaseTensor

PIECE_ELEMENTS = 1 << 22
"""The most elements of any port in a piece, where the batch axes allow that."""


@dataclass(frozen=True)
class Piece:
    case: Case
    """The same case with smaller ports. Their data are those of the whole: see `of`."""
    slices: Mapping[str, tuple[slice, ...]]
    """Where each port lies in the whole."""

    def of(self, arrays: Arrays) -> dict[str, Array]:
        """This piece of the arrays of some ports."""
        return {name: array[self.slices[name] or ...] for name, array in arrays.items()}


@dataclass(frozen=True)
class _Axis:
    extent: int
    ports: Mapping[str, int]
    """The axis of each port that has it, from 0."""


def pieces(op: Op, case: Case) -> list[Piece]:
    """One piece, where the case is small or cannot be cut. Raises `PluginError` for bad `batch_axes`."""
    shapes = {tensor.name: tensor.shape for tensor in case.tensors}
    large = max(tensor.size for tensor in case.tensors) > PIECE_ELEMENTS
    cuttable = op.batch_axes and not case.data_dependent and all(t.tensor.size for t in case.outputs.values())
    axes = _batch_axes(op, call_of(case, op)) if large and cuttable else []
    runs = (
        [slice(start, min(start + length, axis.extent)) for start in range(0, axis.extent, length)]
        for axis, length in zip(axes, _lengths(axes, shapes), strict=True)
    )
    return [_piece(case, shapes, axes, cut) for cut in itertools.product(*runs)]


def _lengths(axes: list[_Axis], shapes: Mapping[str, Shape]) -> list[int]:
    """Halve the longest axis of the ports that are too large, until none is or no axis is left to halve."""
    lengths = [axis.extent for axis in axes]
    while True:
        cut = {
            (name, n): length for a, length in zip(axes, lengths, strict=True) for name, n in a.ports.items()
        }
        sizes = {
            name: math.prod(cut.get((name, n), extent) for n, extent in enumerate(shape))
            for name, shape in shapes.items()
        }
        large = {name for name, size in sizes.items() if size > PIECE_ELEMENTS}
        useful = [i for i, axis in enumerate(axes) if lengths[i] > 1 and large & axis.ports.keys()]
        if not useful:
            return lengths
        longest = max(useful, key=lengths.__getitem__)
        lengths[longest] = ceil_div(lengths[longest], 2)


def _piece(case: Case, shapes: Mapping[str, Shape], axes: list[_Axis], cut: tuple[slice, ...]) -> Piece:
    slices = {name: [slice(0, extent) for extent in shape] for name, shape in shapes.items()}
    for axis, part in zip(axes, cut, strict=True):
        for name, n in axis.ports.items():
            slices[name][n] = part

    def smaller(ports: Mapping[str, CaseTensor]) -> dict[str, CaseTensor]:
        return {
            name: replace(p, tensor=replace(p.tensor, shape=tuple(s.stop - s.start for s in slices[name])))
            for name, p in ports.items()
        }

    part_of_case = replace(case, inputs=smaller(case.inputs), outputs=smaller(case.outputs)) if axes else case
    return Piece(part_of_case, {name: tuple(parts) for name, parts in slices.items()})


def _batch_axes(op: Op, call: Call[Any]) -> list[_Axis]:
    with calling(op, "batch_axes") as batch_axes:
        axes = [axis for declared in batch_axes(call) if (axis := _axis(op, call, declared))]
        taken = [place for axis in axes for place in axis.ports.items()]
        if len(set(taken)) < len(taken):
            raise TypeError("it names an axis of a port twice")
        return axes


def _axis(op: Op, call: Call[Any], declared: int | Mapping[str, int]) -> _Axis | None:
    """None where it has one step. A port without the axis, or with 1 for it, is broadcast and stays whole."""
    shapes = {name: t.shape for name, t in {**call.inputs, **call.outputs}.items() if t.values is None}
    if not isinstance(declared, Mapping):
        rank = len(next(iter(call.outputs.values())).shape)
        declared = dict.fromkeys(shapes, declared - rank if operator.index(declared) >= 0 else declared)
    if strangers := declared.keys() - {port.name for port in (*op.inputs, *op.outputs)}:
        raise TypeError(f"it names {strangers.pop()!r}, which is not a port")
    ports = {
        name: n % len(shape)
        for name, n in declared.items()
        if (shape := shapes.get(name)) and -len(shape) <= n < len(shape) and shape[n] != 1
    }
    extents = {name: shapes[name][n] for name, n in ports.items()}
    if len(set(extents.values())) > 1:
        raise TypeError(f"one of its axes has the extents {extents}")
    if ports and (whole := call.outputs.keys() - ports.keys()):
        raise TypeError(f"one of its axes cuts {', '.join(ports)}, but not the output {whole.pop()}")
    return _Axis(max(extents.values()), ports) if ports else None
