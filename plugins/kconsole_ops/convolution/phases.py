"""Splits a transposed convolution into plain ones, so that no term multiplies a zero between the strides.

The elements of y with one remainder by the stride are a phase, and meet the same taps. Phases with equal
counts of taps and of outputs are the batches of one product.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole_ops._shared.sliding import SlidingAxis
from kconsole_ops.convolution.implicit import Phases
from kconsole_ops.convolution.problem import Convolution, template


@dataclass(frozen=True)
class _Phase:
    remainder: int
    taps: range
    """These are in the order in which they meet x."""
    before: int


def _like_phases(axis: SlidingAxis) -> dict[SlidingAxis, list[_Phase]]:
    """Return the phases of one axis, by the plain convolution of x that each is, apart from its padding."""
    common = math.gcd(axis.stride, axis.dilation)
    period = axis.stride // common
    firsts = {tap * axis.dilation % axis.stride: tap for tap in range(min(period, axis.taps))}
    kinds: dict[SlidingAxis, list[_Phase]] = {}
    for remainder in range(min(axis.stride, axis.length)):
        at = remainder + axis.before
        taps = range(firsts.get(at % axis.stride, axis.taps), axis.taps, period)[::-1]
        before = (taps[0] * axis.dilation - at) // axis.stride if taps else 0
        outputs = kc.ceil_div(axis.length - remainder, axis.stride)
        kind = SlidingAxis(axis.outputs, outputs, len(taps), 1, axis.dilation // common)
        kinds.setdefault(kind, []).append(_Phase(remainder, taps, before))
    return kinds


def phases_of(conv: Convolution) -> Iterator[tuple[Phases, list[kc.Pass]]]:
    """Yield each set of like phases, with the preparation that packs its weights."""
    rank = len(conv.axes)
    y_strides = [math.prod(axis.length for axis in conv.axes[i + 1 :]) for i in range(rank)]
    numbers = np.arange(conv.taps).reshape([axis.taps for axis in conv.axes])
    for number, kinds in enumerate(itertools.product(*(_like_phases(axis).items() for axis in conv.axes))):
        rows, chosen = [], []
        for phase in itertools.product(*(phases for _, phases in kinds)):
            first = sum(p.remainder * stride for p, stride in zip(phase, y_strides, strict=True))
            rows.append([*(p.before % 2**32 for p in phase), first])
            chosen.append(numbers[np.ix_(*(p.taps for p in phase))].ravel())
        shape = (conv.groups, len(rows), conv.filters, conv.channels, len(chosen[0]))
        packed = kc.Tensor(f"weights{number}", conv.w.dtype, shape) if all(shape) else conv.w
        steps = tuple(axis.stride * stride % 2**32 for axis, stride in zip(conv.axes, y_strides, strict=True))
        phases = Phases(tuple(kind for kind, _ in kinds), packed, kc.table(rows, "uint32"), steps)
        yield phases, [_repack(conv, packed, kc.table(chosen, "uint32"))] if all(shape) else []


def _repack(conv: Convolution, packed: kc.Tensor, chosen: kc.Tensor) -> kc.Pass:
    extents = {f"extent{axis}": extent for axis, extent in enumerate(packed.shape)}
    return kc.Pass(
        template("repack"),
        bindings={"w": kc.read(conv.w), "chosen": kc.read(chosen), "packed": kc.write(packed)},
        workgroups=kc.ceil_div(packed.size, 128),
        workgroup_size=128,
        uniforms={**extents, "count": packed.size, "taps": conv.taps},
        prepare=True,
    )
