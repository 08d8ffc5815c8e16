"""Declares the ops that sample a tensor between its elements."""

from __future__ import annotations

import kconsole as kc
from kconsole_cases import CASES
from kconsole_ops.sampling.affine_grid import AFFINE_GRID
from kconsole_ops.sampling.grid_sample import GRID_SAMPLE
from kconsole_ops.sampling.resize import RESIZE, UPSAMPLE
from kconsole_ops.sampling.roi_align import ROI_ALIGN


@kc.hookimpl
def kconsole_family() -> kc.Family:
    return kc.Family(ops=[RESIZE, UPSAMPLE, GRID_SAMPLE, AFFINE_GRID, ROI_ALIGN], cases=[CASES / "sampling"])
