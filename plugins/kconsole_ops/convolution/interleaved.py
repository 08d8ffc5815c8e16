"""Runs a float16 convolution over a padded copy of x, in which blocks of channels are innermost.

The terms of a window then come as whole vectors with no masks, as fast as tensor cores take them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import kconsole as kc
from kconsole.kit import fits, row_major_strides
from kconsole_ops._shared.product.matrices import matrices
from kconsole_ops._shared.product.problem import Product
from kconsole_ops._shared.sliding import SlidingAxis
from kconsole_ops.convolution.implicit import Implicit
from kconsole_ops.convolution.problem import Convolution, template

VECTOR = 8
"""A load or a store moves this many channels."""
LEAST_REUSE = 2
"""The copy pays where the windows hold this many times its elements."""


def _interleave(planar: kc.Tensor, result: kc.Tensor, channels: int, axes: Sequence[SlidingAxis]) -> kc.Pass:
    *extents, block = result.shape
    units = result.size // VECTOR
    uniforms = {"units": units, "channels": channels, "plane": math.prod(axis.length for axis in axes)}
    uniforms |= {f"extent{i}": extent for i, extent in enumerate(extents)}
    for i, axis in enumerate(axes):
        uniforms |= {f"length{i}": axis.length, f"before{i}": axis.before}
    return kc.Pass(
        template("interleave"),
        bindings={"planar": kc.read(planar), "interleaved": kc.write(result, VECTOR)},
        workgroups=kc.ceil_div(units, 128),
        workgroup_size=128,
        uniforms=uniforms,
        constants={"block": block, "rank": len(axes)},
    )


def _product(conv: Convolution, x: kc.Tensor, w: kc.Tensor) -> Product:
    """Return the implicit product of tensors as large as the copies, with another load of the windows."""
    _, blocks, *padded, block = x.shape
    planar = replace(x, shape=(conv.images, conv.groups * blocks * block, *padded))
    product = Implicit(replace(conv, x=planar, w=w), conv.images).product()
    windows = product.loads["b"]
    uniforms = dict(windows.uniforms)
    for i, (axis, apart) in enumerate(zip(conv.axes, row_major_strides(tuple(padded)), strict=True)):
        uniforms[f"window_apart{i}"] = axis.stride * apart % 2**32
        uniforms[f"tap_apart{i}"] = axis.dilation * apart % 2**32
    load = replace(
        windows,
        template=template("interleaved"),
        views={"x": replace(windows.views["x"], tensor=x)},
        widths={"x": VECTOR},
        uniforms=uniforms,
        constants={**windows.constants, "block": block},
        along_k=True,
        halves=True,
    )
    return replace(product, loads={"b": load})


def interleaved(problem: kc.Problem[Any], conv: Convolution) -> kc.Answer:
    """Copies x with its channels innermost, so that subgroup matrices get its windows as whole vectors."""
    if not conv.x.size:
        return kc.Wrong("x has no elements to copy")
    vectors = kc.ceil_div(conv.channels, VECTOR)
    block = VECTOR * math.gcd(vectors, 4)
    blocks = kc.ceil_div(conv.channels, block)
    padded = ((axis.outputs - 1) * axis.stride + axis.span for axis in conv.axes)
    x = kc.Tensor("x_interleaved", conv.x.dtype, (conv.images * conv.groups, blocks, *padded, block))
    w = kc.Tensor("w_interleaved", conv.w.dtype, (conv.groups * conv.filters, blocks, conv.taps, block))
    if not all(fits(problem, tensor) for tensor in (conv.x, x, w, conv.y)):
        return kc.Wrong("x, y and the copies of x and w must each fit one binding")
    answer = matrices(problem, _product(conv, x, w))
    if isinstance(answer, kc.Wrong):
        return answer
    passes = [
        replace(_interleave(conv.w, w, conv.channels, [SlidingAxis(conv.taps, conv.taps)]), prepare=True),
        _interleave(conv.x, x, conv.channels, conv.axes),
        *(answer.passes if isinstance(answer, kc.Slow) else answer),
    ]
    if conv.channels < VECTOR:
        return kc.Slow(f"a group has fewer than {VECTOR} channels, so many terms would be padding", passes)
    if conv.images * conv.groups * conv.channels * conv.taps * conv.y_plane < LEAST_REUSE * x.size:
        return kc.Slow("the windows overlap too little to pay for a copy of x", passes)
    return passes
