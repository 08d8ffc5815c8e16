"""Loads the operand b from a matrix of weights, which may be quantised in blocks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from kconsole import Array, Tensor, ceil_div
from kconsole.kit import View
from kconsole_ops._shared.product.launch import CHUNK_STEP
from kconsole_ops._shared.product.problem import Load
from kconsole_wgsl import SHADERS


@dataclass(frozen=True, kw_only=True)
class Weights:
    """Column n of b is row n of the weights, and each weight is (code - zero point) * scale."""

    codes: Tensor
    """These are uint8, packed or not, with the earlier code in the lower bits; or the weights, as floats."""
    pitch: int
    """So many codes lie from the start of one row to the next."""
    step: int = 1
    """So many lie from one term to the next. Above 1 it needs `levels`."""
    bits: int = 0
    scales: Tensor | None = None
    block: int = 0
    """So many codes share a scale: a power of two from 16, or 0 for a whole row."""
    zero_points: Tensor | None = None
    """These are a float for each block, or uint8 packed as the codes are. By default the middle code."""
    levels: Tensor | None = None
    """The format of bitsandbytes: codes index this table, the earlier has the higher bits, and blocks run on
    from row to row.
    """

    @property
    def word(self) -> int:
        """One fetch gives this many terms: the codes of four bytes, or four floats."""
        return 32 // self.bits if self.bits else 4

    @property
    def aligned(self) -> bool:
        """Say whether every row begins at a word."""
        return self.step == 1 and self.pitch % self.word == 0


@dataclass(frozen=True, kw_only=True)
class WeightLoad(Load):
    weights: Weights

    def widest(self) -> tuple[WeightLoad, int]:
        """Return the load that fetches as many words of one block as it can, and their terms."""
        weights = self.weights
        if not weights.codes.packed:
            return self, weights.word
        terms = min(4 * weights.word, weights.block, CHUNK_STEP)
        return replace(self, widths={"codes": terms // weights.word}), terms


def weight_load(weights: Weights, dtype: str, batch_rank: int = 0, rows: range | None = None) -> WeightLoad:
    """Return the load for b.

    With `rows`, the weights are several matrices, one under another, and each batch begins at a row in that
    range. Another hook then defines `fn first_weight_row(place: Place) -> u32`.
    """
    first, spread = (rows.start, len(rows)) if rows else (0, 1)

    def by_row(tensor: Tensor, length: int) -> View:
        return View(tensor, (*[0] * batch_rank, 0, length, 0), max(spread * length - 1, 0), first * length)

    def whole(tensor: Tensor) -> View:
        return View(tensor, (0,) * (batch_rank + 3), max(tensor.size - 1, 0))

    codes = weights.codes.view("uint32") if weights.codes.packed else weights.codes
    width = 4 if weights.aligned and not weights.codes.packed else 1
    views = {
        "codes": by_row(codes, weights.pitch // weights.word * width) if weights.aligned else whole(codes)
    }
    blocks = weights.pitch // weights.block if weights.block else 1
    if weights.scales:
        views["scales"] = whole(weights.scales) if weights.levels else by_row(weights.scales, blocks)
    if points := weights.zero_points:
        views["zeros"] = by_row(
            points, ceil_div(blocks * weights.bits, 8) if points.dtype == "uint8" else blocks
        )
    if weights.levels:
        views["levels"] = whole(weights.levels)
    return WeightLoad(
        template=SHADERS / "_shared/product/weights.wgsl.jinja",
        weights=weights,
        along_k=True,
        dtype=dtype,
        decodes=weights.aligned and weights.bits > 0,
        halves=weights.aligned and weights.bits > 0 and weights.pitch % 8 == 0,
        views=views,
        widths={"codes": width},
        uniforms={
            "first_row": first,
            "pitch": weights.pitch,
            "code_step": weights.step,
            "block_shift": weights.block.bit_length() - 1 if weights.block else 31,
            "zero": 0,
        },
        constants={
            "weights": {
                "bits": weights.bits,
                "aligned": weights.aligned,
                "packed": weights.codes.packed,
                "stacked": rows is not None,
            }
        },
    )


def unpacked(data: Array, bits: int) -> Array:
    """Return the codes in the bytes along the last axis, those in the lower bits first."""
    codes = data.astype(np.uint8)[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (2**bits - 1)
    return np.asarray(codes.reshape(*data.shape[:-1], data.shape[-1] * 8 // bits))
