"""Turns a kernel and a product into passes, with the split of K, the windows and the uniforms."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kconsole import FLOATS, Pass, Problem, Tensor, Wrong, ceil_div, read, write
from kconsole.kit import Box, View, boxes, capacity, dense_strides, next_power_of_two
from kconsole_ops._shared.product.problem import LONGEST_CHAIN, K, M, N, Product, exchange
from kconsole_wgsl import SHADERS

CHUNK_STEP = 32
"""Each part of a split K is a multiple of this, which keeps vectors and tiles whole."""
BUSY_INVOCATIONS = 1 << 17
"""This many keep a large GPU busy."""


@dataclass(frozen=True)
class Kernel:
    template: str
    """This names a template in `_shared/product/`."""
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
    along_k = {name: product.along_k(name) for name in "ab" if name in (*product.views, *product.loads)}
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


def launch(problem: Problem[Any], product: Product, kernel: Kernel, splits: int) -> list[Pass] | Wrong:
    """Run the kernel on about `splits` parts of K, and add them up if there are several."""
    if product.sum_dtype not in FLOATS and not (product.alpha % 1 == 0 and product.beta % 1 == 0):
        return Wrong("integer products are exact, and need whole numbers for alpha and beta")
    chunk = chunk_of(problem, product, splits)
    splits = max(ceil_div(product.k, chunk), 1)
    # A pass of its own for the epilogue also serves where one pass would bind too many tensors.
    bound = {*product.views, *(name for hook in product.hooks for name in hook.views)}
    if splits == 1 and len(bound) <= problem.device.limits["maxStorageBuffersPerShaderStage"]:
        return _passes(problem, product, kernel, max(product.k, 1))

    size = math.prod(product.extents[:K])
    padded = ceil_div(size, 4) * 4
    partial = Tensor(product.scratch, product.sum_dtype, (splits, padded))
    sums = View(partial, (*_dense_like_y(product), padded))
    operands = {name: product.views[name] for name in "ab" if name in product.views}
    first = Product(product.extents, {**operands, "y": sums}, loads=product.loads, packed=product.packed)
    rest = {name: view for name, view in product.views.items() if name in ("y", "bias")}
    second = replace(product, extents=(*product.extents[:K], splits), views={"b": sums, **rest}, loads={})
    columns = second.width("b", N)
    lanes = min(
        next_power_of_two(ceil_div(splits, 8)),
        next_power_of_two(BUSY_INVOCATIONS * columns // size),
        256,
    )
    adder = streaming(second, 256, rows=1, columns=columns, lanes=lanes, loads=8, lanes_adjoin=False)
    adding = [replace(step, label="add parts") for step in _passes(problem, second, adder, splits)]
    return _passes(problem, first, kernel, chunk) + adding


def _dense_like_y(product: Product) -> tuple[int, ...]:
    """Return strides that leave no gaps, with the axes in the order that they have in y."""
    extents, strides = product.extents[:K], product.views["y"].strides
    order = list(range(len(extents)))
    if not product.scatter_width:
        order.sort(key=lambda axis: -strides[axis])
    dense = dense_strides(tuple(extents[axis] for axis in order), len(order))
    return tuple(dense[order.index(axis)] for axis in range(len(order)))


def chunk_of(problem: Problem[Any], product: Product, splits: int) -> int:
    """Return the terms in each part of K: few enough for a running sum and for each operand's binding."""
    splits = problem.tunables["SPLIT_K"] or splits
    for view in (product.views[name] for name in "ab" if name in product.views):
        room = capacity(problem, view.tensor)
        if view.tensor.size > room and view.strides[K] * product.k > room // 2:
            splits = max(splits, ceil_div(view.strides[K] * product.k, room // 2))
    splits = max(splits, ceil_div(product.k, LONGEST_CHAIN))
    return max(ceil_div(product.k, splits * CHUNK_STEP), 1) * CHUNK_STEP


def _in_parts(name: str, view: View, chunk: int) -> View:
    if name == "y":
        return replace(view, strides=(view.strides[K], *view.strides[:K]))
    return replace(
        view, strides=(view.strides[K] * chunk, *view.strides[:K]), reach=view.strides[K] * (chunk - 1)
    )


def _passes(problem: Problem[Any], product: Product, kernel: Kernel, chunk: int) -> list[Pass]:
    """The parts of K become the outermost batch axis, along which y steps by its stride for k."""
    views = {name: _in_parts(name, view, chunk) for name, view in product.views.items()}
    for hook in product.hooks:
        for name, view in hook.views.items():
            strides = (exchange(view) if product.exchanged else view).strides
            reach = view.reach + strides[K] * max(product.k - 1, 0)
            views[name] = replace(view, strides=(0, *strides[:K]), reach=reach)
    extents = (max(ceil_div(product.k, chunk), 1), *product.extents[:K])
    steps = (*[1] * (len(extents) - 2), 8, 8)
    return [_pass(product, kernel, chunk, views, box) for box in boxes(problem, extents, views, steps)]


def _pass(product: Product, kernel: Kernel, chunk: int, views: Mapping[str, View], box: Box) -> Pass:
    *batch, m, n = (len(axis) for axis in box.ranges)
    row_blocks, column_blocks = ceil_div(m, kernel.rows), ceil_div(n, kernel.columns)
    units = math.prod(batch) * row_blocks * column_blocks
    uniforms: dict[str, Any] = {"m": m, "n": n, "k": product.k - box.ranges[0].start * chunk, "chunk": chunk}
    uniforms |= {"row_blocks": row_blocks, "column_blocks": column_blocks, "units": units}
    uniforms |= {f"extent{axis}": extent for axis, extent in enumerate(batch)}
    strides = {name: view.strides for name, view in product.views.items()}
    widths = dict(kernel.widths)
    constants = {**kernel.constants, "batch_rank": len(batch), **_hook_constants(product)}
    bases = dict(box.bases)
    from_origin = ["y"] if product.scatter_width else []
    if product.scatter_width and product.exchanged:
        strides["y"] = exchange(product.views["y"]).strides
    for hook in product.hooks:
        strides |= {name: view.strides for name, view in hook.views.items()}
        widths |= hook.widths
        constants |= hook.constants
        uniforms |= hook.uniforms
        from_origin += hook.views
    if product.hooks:
        *starts, m_start, n_start = (axis.start for axis in box.ranges)
        uniforms |= {f"start{axis}": start for axis, start in enumerate(starts)}
        uniforms |= {"m_start": m_start, "n_start": n_start}
        # Hooks count m and n from 0, wherever the box begins. The sum wraps back into the window.
        for name in set(from_origin):
            *_, m_stride, n_stride = views[name].strides
            bases[name] = (bases[name] - m_start * m_stride - n_start * n_stride) % 2**32
    bindings = {}
    for name, view in views.items():
        bind = write if name == "y" else read
        bindings[name] = bind(view.tensor, widths.get(name, 1), box.windows[name])
        uniforms |= {
            f"{name}_{letter}": strides[name][axis] for letter, axis in zip("mnk", (M, N, K), strict=True)
        }
        uniforms |= {f"{name}_step{axis}": view.strides[axis] for axis in range(len(batch))}
        uniforms[f"{name}_base"] = bases[name]
        uniforms[f"{name}_last"] = max(len(box.windows[name]) - 1, 0)
    for name, factor in (("alpha", product.alpha), ("beta", product.beta)):
        uniforms[name] = float(factor) if product.sum_dtype in FLOATS else int(np.float32(factor)) % 2**32
    return Pass(
        SHADERS / f"_shared/product/{kernel.template}.wgsl.jinja",
        bindings=bindings,
        workgroups=ceil_div(units, kernel.units),
        workgroup_size=kernel.workgroup_size,
        zero_workgroup_memory=False,
        uniforms=uniforms,
        constants=constants,
        iterations=ceil_div(chunk, kernel.stride) + kernel.tail + 2,
    )


def _hook_constants(product: Product) -> dict[str, Any]:
    """Each template is a constant of its own, so that watching finds the cases that a saved file affects."""
    scalars = {"float32": "f32", "int32": "i32", "uint32": "u32"}
    return {
        **{f"{name}_template": str(load.template) for name, load in product.loads.items()},
        "loads": {x: {"decodes": load.decodes, "halves": load.halves} for x, load in product.loads.items()},
        "idles": any(load.idles for load in product.loads.values()),
        "packed": product.packed,
        "epilogue": str(product.epilogue.template) if product.epilogue else None,
        "scatters": bool(product.scatter_width),
        "exchanged": product.exchanged,
        "sum_type": scalars[product.sum_dtype] if product.epilogue else "y_scalar",
    }
