"""Holds the variants of the 8-bit products. Each byte of their operands lies in a word of its own."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import kconsole as kc
from kconsole.kit import View, largest_workgroup, next_power_of_two
from kconsole_ops._shared.product.launch import BUSY_INVOCATIONS
from kconsole_ops._shared.product.matmul import broadcast_view, matmul_views
from kconsole_ops._shared.product.problem import Epilogue, K, Load, N, Product, merge_batches
from kconsole_ops._shared.product.streamed import columns
from kconsole_ops._shared.product.tiled import tiled
from kconsole_ops._shared.product.variants import product_variants
from kconsole_wgsl import SHADERS

FOLDER = SHADERS / "quantised_matmul"
WORTH_PACKING = 1 << 26
"""Fewer multiplications than this take less time than the two passes that pack."""


def _line_shape(x: str, shape: kc.Shape) -> kc.Shape:
    """Return the shape of the operand with 1 for the summed axis."""
    return (*shape[:-2], 1, shape[-1]) if x == "b" and len(shape) > 1 else (*shape[:-1], 1)


def aligned_shape(name: str, shape: kc.Shape, operand: kc.Shape) -> kc.Shape:
    """Return the shape in which a scale or a zero point broadcasts to its operand, or raise `Invalid`."""
    lines = _line_shape(name[0], operand)
    if math.prod(shape) == 1:
        return ()
    if shape == lines or (name[0] == "a" and len(lines) == 2 and shape == lines[:1]):
        return lines
    if name[0] == "b" and len(shape) <= len(lines) and shape == (*[1] * (len(shape) - 1), lines[-1]):
        return shape[-1:]
    line = "row" if name[0] == "a" else "column"
    raise kc.Invalid(
        f"inputs.{name}.shape",
        f"must have one element, or one for each {line} as in {list(lines)}, not {list(shape)}",
    )


def _parameters(call: kc.Call[Any]) -> dict[str, kc.Tensor]:
    """Return the scales and the zero points, in shapes that broadcast to the batch axes, m and n."""
    return {
        name: t.view(shape=() if name[0] == "y" else aligned_shape(name, t.shape, call[name[0]].shape))
        for name, t in call.inputs.items()
        if name not in ("a", "b")
    }


def _epilogue(views: Mapping[str, View], widths: Mapping[str, int], depth: int) -> Epilogue:
    return Epilogue(
        template=FOLDER / "finish.wgsl.jinja", views=views, widths=widths, uniforms={"terms": depth}
    )


def product_of(call: kc.Call[Any]) -> Product:
    """Each operand's load subtracts its zero point."""
    extents, views = matmul_views(call["a"], call["b"], call["y"])
    views |= {name: broadcast_view(tensor, extents) for name, tensor in _parameters(call).items()}
    extents, views = merge_batches(extents, views)
    strided, loads = Product(extents, views), {}
    for x, axis in (("a", K), ("b", N)):
        own = {f"{x}_codes": views[x], **{name: views[name] for name in views.keys() & {f"{x}_zero_point"}}}
        loads[x] = Load(
            template=FOLDER / "centred.wgsl.jinja",
            views=own,
            widths={f"{x}_codes": strided.width(x, axis)},
            along_k=x == "a",
            dtype="int32",
        )
    scales = {name: view for name, view in views.items() if name.endswith("_scale") or name == "y_zero_point"}
    return Product(
        extents, {"y": views["y"]}, loads=loads, epilogue=_epilogue(scales, {}, 0) if scales else None
    )


def _packing(problem: kc.Problem[Any], x: str) -> tuple[kc.Pass, kc.Tensor, kc.Tensor]:
    """Return the pass that packs an operand four terms to a word, the words, and each line's record."""
    shape = problem[x].shape
    axis = len(shape) - 2 if x == "b" and len(shape) > 1 else len(shape) - 1
    outer, depth, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    length = kc.ceil_div(depth, 16) * 4
    words = kc.Tensor(f"{x}_words", "int32", (*shape[:axis], length, *shape[axis + 1 :]))
    records = kc.Tensor(f"{x}_lines", "int32", (*_line_shape(x, shape), 4))
    # A team shares a line. Where lines lie side by side, a workgroup reads 64 bytes of them at a time.
    size = min(largest_workgroup(problem.device, 4), 256 if inner == 1 else 512)
    most = size // min(next_power_of_two(inner), 16)
    team = min(
        next_power_of_two(length // 4), max(next_power_of_two(BUSY_INVOCATIONS // (outer * inner)), 32), most
    )
    given = {name[2:]: t for name, t in _parameters(problem).items() if name[0] == x}
    uniforms = {"lines": outer * inner, "inner": inner, "depth": depth, "length": length}
    step = kc.Pass(
        FOLDER / "pack.wgsl.jinja",
        bindings={
            "codes": kc.read(problem[x], 4 if inner == 1 and depth % 4 == 0 else 1),
            **{name: kc.read(tensor) for name, tensor in given.items()},
            "words": kc.write(words),
            "records": kc.write(records, 4),
        },
        workgroups=kc.ceil_div(outer * inner, size // team),
        workgroup_size=size,
        zero_workgroup_memory=False,
        uniforms=uniforms | {f"{name}_count": tensor.size for name, tensor in given.items()},
        constants={"team": team, "stride": 1 if inner == 1 else size // team},
        iterations=kc.ceil_div(length, team),
        label=f"pack {x}",
    )
    return step, words, records


def packed(problem: kc.Problem[Any]) -> kc.Answer:
    """Packs both operands four terms to a word, and multiplies tiles of them with packed dot products."""
    if "packed_4x8_integer_dot_product" not in problem.device.language_features:
        return kc.Wrong("the device lacks packed dot products")
    (pack_a, a, a_lines), (pack_b, b, b_lines) = (_packing(problem, x) for x in "ab")
    extents, views = matmul_views(a, b, problem["y"])
    for name, records in (("a_lines", a_lines), ("b_lines", b_lines)):
        strides = broadcast_view(replace(records, shape=records.shape[:-1]), extents).strides
        views[name] = View(records, tuple(4 * stride for stride in strides), reach=3)
    views |= {name: broadcast_view(t, extents) for name, t in _parameters(problem).items() if name[0] == "y"}
    extents, views = merge_batches(extents, views)
    operands = {name: views.pop(name) for name in "aby"}
    depth = problem["a"].shape[-1]
    epilogue = _epilogue(views, {"a_lines": 4, "b_lines": 4}, depth)
    product = Product(extents, operands, epilogue=epilogue, packed=True)
    answer = tiled(problem, product)
    if isinstance(answer, kc.Wrong | kc.Slow):
        return kc.Wrong(answer.reason)
    passes = [pack_a, pack_b, *answer]
    if min(product.m, product.n) < 32 or problem["y"].size * depth < WORTH_PACKING:
        return kc.Slow("packing would take longer than it saves", passes)
    return passes


_COLUMNS, _TILED = product_variants(product_of, (columns, tiled))
VARIANTS = (_COLUMNS, packed, _TILED)
