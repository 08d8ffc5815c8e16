"""Launches the kernels without tiles, for convolutions whose groups have few filters or few terms."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import View, boxes, vector_width
from kconsole_ops._shared.divisors import divisors
from kconsole_ops._shared.halves import loads_halves
from kconsole_ops._shared.product.problem import LONGEST_CHAIN
from kconsole_ops._shared.stencil import stencil_of
from kconsole_ops.convolution.problem import Convolution, template

FILTERS = kc.Tunable(
    "FILTERS",
    0,
    (0, 1, 2, 4, 8),
    doc="Filters that an invocation takes, where there are no tiles. 0 chooses.",
)


def filters_each(problem: kc.Problem[Any], conv: Convolution, most: int) -> int:
    """Return how many filters an invocation takes: up to `most`, with few left over in the last block."""
    wanted = problem.tunables["FILTERS"] or kc.ceil_div(conv.filters, kc.ceil_div(conv.filters, most))
    return int(min(wanted, conv.filters))


def launch_groups(
    problem: kc.Problem[Any],
    conv: Convolution,
    name: str,
    *,
    filters: int,
    blocks: int,
    widths: Mapping[str, int],
    uniforms: Mapping[str, Any],
    constants: Mapping[str, Any],
    iterations: int,
    weighted: bool = True,
) -> list[kc.Pass]:
    """Run a kernel that includes `groups.wgsl.jinja`, with `blocks` invocations for a plane of y."""
    finish, size = conv.finish, problem.tunables["WORKGROUP_SIZE"] or 128

    def view(tensor: kc.Tensor, images: int = 0) -> View:
        group = tensor.size // max(images, 1) // conv.groups
        return View(tensor, (group * conv.groups if images else 0, group), max(group - 1, 0))

    planes = {"x": conv.x, "y": conv.y, "residual": finish.residual}
    lists = {"w": conv.w if weighted else None, "w_zero": conv.w_zero, **finish.per_filter}
    views = {key: view(tensor, conv.images) for key, tensor in planes.items() if tensor}
    views |= {key: view(tensor) for key, tensor in lists.items() if tensor}
    filter_blocks = kc.ceil_div(conv.filters, filters)
    fields = {**uniforms, **finish.uniforms, "filters": conv.filters, "filter_blocks": filter_blocks}
    for key, each in views.items():
        fields |= {f"{key}_image": each.strides[0], f"{key}_group": each.strides[1]}
        fields[f"{key}_m"] = int(each.tensor.size > 1)
    native = {
        key
        for key in ("x", "w")
        if key in widths and loads_halves(problem.device, views[key].tensor, widths[key])
    }
    passes = []
    for box in boxes(problem, (conv.images, conv.groups), views):
        images, groups = map(len, box.ranges)
        units = images * groups * filter_blocks * blocks
        bases = {f"{key}_base": base for key, base in box.bases.items()}
        place_divisors = divisors({"extent1": groups, "extent2": filter_blocks}, conv.y.size)
        passes.append(
            kc.Pass(
                template(name),
                bindings={
                    key: (kc.write if key == "y" else kc.read)(
                        each.tensor, widths.get(key, 1), box.windows[key], native=key in native
                    )
                    for key, each in views.items()
                },
                workgroups=kc.ceil_div(units, size),
                workgroup_size=size,
                uniforms={**fields, **bases, "groups": groups, "units": units},
                constants={
                    **constants,
                    **finish.constants,
                    "filters": filters,
                    "place_divisors": place_divisors,
                },
                iterations=iterations,
            )
        )
    return passes


def _long_chain(terms: int) -> kc.Wrong:
    return kc.Wrong(f"rounding errors would pile up over a chain of {terms:,} terms")


def direct_passes(problem: kc.Problem[Any], conv: Convolution) -> list[kc.Pass] | kc.Wrong:
    """Return the passes in which an invocation computes a block of windows."""
    if conv.channels * conv.taps > LONGEST_CHAIN and not conv.integers:
        return _long_chain(conv.channels * conv.taps)
    filters = filters_each(problem, conv, 4)
    stencil = stencil_of(conv.axes, problem.tunables, filters, vector_width(conv.x, conv.y))
    if conv.channels > 1 and stencil.block[-2:] == (4, 4) and not problem.tunables["BLOCK_ROWS"]:
        # The loop waits for each channel, so more invocations gain more than larger blocks do.
        stencil = replace(stencil, block=(*stencil.block[:-2], 2, 4))
    steps = conv.channels * stencil.steps if conv.x.size else 0
    return launch_groups(
        problem,
        conv,
        "direct",
        filters=filters,
        blocks=math.prod(stencil.blocks),
        widths={"x": stencil.x_width, "w": 1, "y": stencil.y_width},
        uniforms={**stencil.uniforms(), "steps": steps, "x_zero": np.int32(conv.x_zero)},
        constants={
            "s": stencil.constants(),
            "divisors": divisors(stencil.uniforms(), conv.y.size),
            "one_step": steps == 1,
            "in_blocks": conv.channels > 1 and not conv.integers,
        },
        iterations=steps + 1,
    )


def gathered_passes(
    problem: kc.Problem[Any], conv: Convolution, filters: int, *, weighted: bool = True
) -> list[kc.Pass] | kc.Wrong:
    """Return the passes in which an invocation computes one place of a transposed convolution."""
    uniforms = {"channels": conv.channels, "taps": conv.taps, "y_plane": conv.y_plane}
    uniforms["x_plane"] = math.prod(axis.outputs for axis in conv.axes)
    axes, visits = [], 1
    for i, axis in enumerate(conv.axes):
        common = math.gcd(axis.stride, axis.dilation)
        period, back = axis.stride // common, axis.dilation // common
        inverse = pow(back, -1, period)
        if period * max(inverse, 1) >= 2**32 or period * axis.dilation >= 2**32:
            return kc.Wrong("the stride and the dilation are too large for 32-bit arithmetic")
        axes.append({"stride": axis.stride, "dilation": axis.dilation, "common": common})
        axes[-1] |= {"period": period, "back": back, "inverse": inverse}
        uniforms |= {f"length{i}": axis.length, f"outputs{i}": axis.outputs}
        uniforms |= {f"before{i}": axis.before, f"taps{i}": axis.taps}
        visits *= min(kc.ceil_div(axis.taps, period), kc.ceil_div(axis.outputs, back))
    channels = conv.channels if weighted else 1
    if visits * channels > LONGEST_CHAIN:
        return _long_chain(visits * channels)
    return launch_groups(
        problem,
        conv,
        "gathered",
        filters=filters,
        blocks=conv.y_plane,
        widths={},
        uniforms=uniforms,
        constants={"axes": axes},
        iterations=visits * (channels + 2 * len(axes)) + 1,
        weighted=weighted,
    )
