"""Declares AffineGrid, which maps an even grid through a matrix for each image."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import UNIT_ROUNDOFF, vector_width
from kconsole_wgsl import SHADERS


@dataclass(frozen=True)
class Attrs:
    align_corners: bool = False


def _shapes(inputs: Mapping[str, kc.Tensor], attrs: Attrs, call: kc.Call[Attrs]) -> dict[str, kc.Shape]:
    theta = inputs["theta"].shape
    if theta[1:] not in ((2, 3), (3, 4)):
        raise kc.Invalid("inputs.theta.shape", f"must be [batch, 2, 3] or [batch, 3, 4], not {list(theta)}")
    grid = call["grid"].shape
    if len(grid) != theta[1] + 2:
        raise kc.Invalid(
            "outputs.grid.shape", f"must have {theta[1] + 2} axes for this theta, not {len(grid)}"
        )
    return {"grid": (theta[0], *grid[1:-1], theta[1])}


def _reference(inputs: kc.Arrays, attrs: Attrs, call: kc.Call[Attrs]) -> kc.Arrays:
    """With `align_corners`, the one point of an extent of 1 lies at -1."""
    lines = [
        np.linspace(-1, 1, n) if attrs.align_corners else (2 * np.arange(n) + 1) / n - 1
        for n in call["grid"].shape[1:-1]
    ]
    mesh = np.meshgrid(*lines, indexing="ij")
    points = np.stack([*reversed(mesh), np.ones_like(mesh[0])], -1)
    return {"grid": np.einsum("nij,...j->n...i", inputs["theta"], points)}


def _tolerance(call: kc.Call[Attrs], inputs: kc.Arrays) -> dict[str, kc.Tolerance]:
    """Each point's coordinate is off by a few roundings of 1, and so is each sum."""
    sizes = np.nan_to_num(np.abs(inputs["theta"], dtype=np.float64).sum(-1), posinf=0)
    spatial = tuple(range(1, len(call["grid"].shape) - 1))
    return {"grid": kc.Tolerance(ulps=1, absolute=8 * UNIT_ROUNDOFF * np.expand_dims(sizes, spatial))}


def _examples(size: int) -> Iterator[kc.Example]:
    yield kc.Example({"theta": (1, 2, 3)}, {}, {"grid": (1, 2, size, 2)})
    yield kc.Example({"theta": (size, 3, 4)}, {"align_corners": 1}, {"grid": (size, 2, 3, 3, 3)})


def vector(problem: kc.Problem[Attrs]) -> kc.Answer:
    """An invocation computes 16 bytes of coordinates."""
    theta, grid, size = problem["theta"], problem["grid"], problem.tunables["WORKGROUP_SIZE"]
    width, aligned = vector_width(grid), problem.attrs.align_corners
    uniforms: dict[str, Any] = {}
    for i, n in enumerate(grid.shape[1:-1], 1):
        middle = 1 if aligned and n == 1 else n - 1
        uniforms |= {f"extent{i}": n, f"middle{i}": np.int32(middle), f"step{i}": 1 / max(n - aligned, 1)}
    return [
        kc.Pass(
            SHADERS / "sampling" / "affine_grid.wgsl.jinja",
            bindings={"theta": kc.read(theta), "grid": kc.write(grid, width, window)},
            workgroups=kc.ceil_div(len(window), size * width),
            workgroup_size=size,
            uniforms={**uniforms, "start": window.start, "count": len(window)},
            constants={"rank": grid.shape[-1]},
        )
        for window in problem.windows(grid.size, grid)
    ]


AFFINE_GRID = kc.Op(
    name="ai.onnx.AffineGrid",
    inputs=[kc.Port("theta")],
    outputs=[kc.Port("grid", like="theta")],
    attrs=Attrs,
    shapes=_shapes,
    reference=_reference,
    tolerance=_tolerance,
    batch_axes=lambda call: [{"theta": 0, "grid": 0}],
    examples=_examples,
    variants=[vector],
)
