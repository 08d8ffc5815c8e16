"""Turns a kernel and a product into passes, with the split of K, the windows and the uniforms."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import kconsole as kc
from kconsole._kit.views import View
from kconsole._kit.windows import Box, boxes, capacity
from kconsole._kit.workgroups import next_power_of_two
from kconsole_ops.matmul.definition import LONGEST_CHAIN
from kconsole_ops.matmul.product import K, M, N, Product
from kconsole_wgsl import SHADERS

CHUNK_STEP = 32
"""Each part of a split K is a multiple of this, which keeps vectors and tiles whole."""
BUSY_INVOCATIONS = 1 << 17
"""This many keep a large GPU busy."""


@dataclass(frozen=True)
class Kernel:
    template: str
    workgroup_size: int
    rows: int
    columns: int
    """One unit of work is a block of y of `rows` by `columns`."""
    units: int
    """A workgroup takes this many units."""
    stride: int
    """One trip of the main loop sums this many terms."""
    widths: Mapping[str, int]
    constants: Mapping[str, Any]
    tail: int = 0
    """Any other loop makes at most this many trips."""


def streaming(
    product: Product, size: int, *, rows: int, columns: int, lanes: int, loads: int, lanes_adjoin: bool
) -> Kernel:
    """Return the kernel in which `lanes` invocations share each block of `rows` by `columns` sums.

    With `lanes_adjoin` they are neighbours; otherwise neighbours take neighbouring blocks. Each has about
    `loads` loads of b in flight.
    """
    count = {"a": rows, "b": columns}
    along_k = {name: product.along_k(name) for name in "ab" if name in product.views}
    widths = {
        name: product.width(name, K, 8)
        if along
        else product.width(name, M if name == "a" else N, count[name])
        for name, along in along_k.items()
    }
    terms = max(widths[name] if along else 1 for name, along in along_k.items())
    unroll = max(min(loads * widths["b"] // (terms * columns), product.k // (lanes * terms)), 1)
    if lanes == 1:
        widths["y"] = product.width("y", N, math.gcd(columns, 4))
    constants: dict[str, Any] = {
        "count": count,
        "along_k": along_k,
        "whole": {"a": rows >= product.m, "b": columns >= product.n},
    }
    constants |= {"lanes": lanes, "lanes_adjoin": lanes_adjoin, "terms": terms, "unroll": unroll}
    return Kernel(
        "streaming",
        size,
        rows,
        columns,
        size // lanes,
        lanes * terms * unroll,
        widths,
        constants,
        tail=unroll,
    )


def launch(
    problem: kc.Problem[Any], product: Product, kernel: Kernel, splits: int
) -> list[kc.Pass] | kc.Wrong:
    """Run the kernel on about `splits` parts of K, and add them up if there are several."""
    y = product.views["y"].tensor
    if y.dtype not in kc.FLOATS and not (product.alpha % 1 == 0 and product.beta % 1 == 0):
        return kc.Wrong("integer products are exact, and need whole numbers for alpha and beta")
    chunk = _chunk(problem, product, problem.tunables["SPLIT_K"] or splits)
    splits = kc.ceil_div(product.k, chunk)
    if splits <= 1:
        return _passes(problem, product, kernel, max(product.k, 1))

    padded = kc.ceil_div(y.size, 4) * 4
    partial = kc.Tensor("partial", "float32" if y.dtype in kc.FLOATS else y.dtype, (splits, padded))
    sums = View(partial, (*product.views["y"].strides[:K], padded))
    first = Product(product.extents, {"a": product.views["a"], "b": product.views["b"], "y": sums})
    rest = {name: view for name, view in product.views.items() if name in ("y", "bias")}
    second = replace(product, extents=(*product.extents[:K], splits), views={"b": sums, **rest})
    columns = second.width("b", N)
    lanes = min(
        next_power_of_two(kc.ceil_div(splits, 8)),
        next_power_of_two(BUSY_INVOCATIONS * columns // y.size),
        256,
    )
    adder = streaming(second, 256, rows=1, columns=columns, lanes=lanes, loads=8, lanes_adjoin=False)
    adding = [replace(step, label="add parts") for step in _passes(problem, second, adder, splits)]
    return _passes(problem, first, kernel, chunk) + adding


def _chunk(problem: kc.Problem[Any], product: Product, splits: int) -> int:
    """Return the terms in each part of K: few enough for a running sum and for each operand's binding."""
    for name in "ab":
        view = product.views[name]
        room = capacity(problem, view.tensor)
        if view.tensor.size > room and view.strides[K] * product.k > room // 2:
            splits = max(splits, kc.ceil_div(view.strides[K] * product.k, room // 2))
    splits = max(splits, kc.ceil_div(product.k, LONGEST_CHAIN))
    return max(kc.ceil_div(product.k, splits * CHUNK_STEP), 1) * CHUNK_STEP


def _passes(problem: kc.Problem[Any], product: Product, kernel: Kernel, chunk: int) -> list[kc.Pass]:
    """The parts of K become the outermost batch axis, along which y steps by its stride for k."""
    views = {
        name: View(view.tensor, (view.strides[K], *view.strides[:K]))
        if name == "y"
        else View(view.tensor, (view.strides[K] * chunk, *view.strides[:K]), view.strides[K] * (chunk - 1))
        for name, view in product.views.items()
    }
    extents = (max(kc.ceil_div(product.k, chunk), 1), *product.extents[:K])
    steps = (*[1] * (len(extents) - 2), 8, 8)
    return [_pass(product, kernel, chunk, views, box) for box in boxes(problem, extents, views, steps)]


def _pass(product: Product, kernel: Kernel, chunk: int, views: Mapping[str, View], box: Box) -> kc.Pass:
    *batch, m, n = (len(axis) for axis in box.ranges)
    row_blocks, column_blocks = kc.ceil_div(m, kernel.rows), kc.ceil_div(n, kernel.columns)
    units = math.prod(batch) * row_blocks * column_blocks
    uniforms: dict[str, Any] = {"m": m, "n": n, "k": product.k - box.ranges[0].start * chunk, "chunk": chunk}
    uniforms |= {"row_blocks": row_blocks, "column_blocks": column_blocks, "units": units}
    uniforms |= {f"extent{axis}": extent for axis, extent in enumerate(batch)}
    bindings = {}
    for name, view in views.items():
        bind = kc.write if name == "y" else kc.read
        bindings[name] = bind(view.tensor, kernel.widths.get(name, 1), box.windows[name])
        strides = product.views[name].strides
        uniforms |= {f"{name}_m": strides[M], f"{name}_n": strides[N], f"{name}_k": strides[K]}
        uniforms |= {f"{name}_step{axis}": view.strides[axis] for axis in range(len(batch))}
        uniforms[f"{name}_base"] = box.bases[name]
        uniforms[f"{name}_last"] = max(len(box.windows[name]) - 1, 0)
    floats = views["y"].tensor.dtype in kc.FLOATS
    for name, factor in (("alpha", product.alpha), ("beta", product.beta)):
        uniforms[name] = float(factor) if floats else int(np.float32(factor)) % 2**32
    return kc.Pass(
        SHADERS / "matmul" / f"{kernel.template}.wgsl.jinja",
        bindings=bindings,
        workgroups=kc.ceil_div(units, kernel.units),
        workgroup_size=kernel.workgroup_size,
        zero_workgroup_memory=False,
        uniforms=uniforms,
        constants={**kernel.constants, "batch_rank": len(batch)},
        iterations=kc.ceil_div(chunk, kernel.stride) + kernel.tail + 2,
    )
