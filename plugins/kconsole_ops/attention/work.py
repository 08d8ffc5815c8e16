"""Describes attention as the kernels see it. Each op of the family lowers its call to this.

Every view has four strides: for the batch, the head, the row and the column. In a uint8 tensor, which holds
two 4-bit codes a byte, they count codes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

import kconsole as kc
from kconsole.kit import View, dense_strides

UNBOUNDED = 1 << 30
"""A window of this many positions hides no key."""


def by_token(tensor: kc.Tensor, size: int, offset: int = 0) -> View:
    """View [batch, tokens, heads * size], from column `offset` on. Without a batch, tokens are packed."""
    batch = math.prod(tensor.shape[1:]) if len(tensor.shape) == 3 else 0
    return View(tensor, (batch, size, tensor.shape[-1], 1), offset=offset)


def by_head(tensor: kc.Tensor, part: int = 0) -> View:
    """View [batch, heads, rows, size], or that `part` of a stack of such."""
    batch, heads, rows, size = tensor.shape[-4:]
    size *= codes_in_element(tensor)
    return View(
        tensor, (heads * rows * size, rows * size, size, 1), offset=part * batch * heads * rows * size
    )


def codes_in_element(tensor: kc.Tensor) -> int:
    return 2 if tensor.dtype == "uint8" else 1


def common_width(views: Sequence[View], sizes: Sequence[int], most: int) -> int:
    """Return the widest vector, up to `most` elements, that every view can move along rows of those sizes."""
    return math.gcd(most, *sizes, *(n for view in views for n in (*view.strides[:3], view.offset)))


def strides_of(name: str, view: View) -> dict[str, int]:
    """Return the uniforms through which a shader walks the view."""
    axes = ("batch", "head", "row", "column", "base")
    return {f"{name}_{axis}": n for axis, n in zip(axes, (*view.strides, view.offset), strict=True)}


def numbered(counts: kc.Array) -> tuple[kc.Array, kc.Array]:
    """Repeat each index as often as `counts` says, and number its repeats from 0."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


@dataclass(frozen=True)
class Mask:
    view: View
    kind: Literal["bias", "boolean", "padding", "end", "span"]
    """A bias is added to the score, and a false boolean hides the key.

    The others add `filter_value`: where the entry is 0, or from that position on. A span is a vector of such
    ends, followed by the positions before which it is added too.
    """


def broadcast_mask(tensor: kc.Tensor) -> Mask:
    """Return the mask of a tensor that broadcasts to [batch, heads, queries, keys]."""
    return Mask(View(tensor, dense_strides(tensor.shape, 4)), "boolean" if tensor.dtype == "bool" else "bias")


def padding_mask(tensor: kc.Tensor) -> Mask:
    """Return the mask of a tensor of [batch, keys] that has 0 for padding."""
    return Mask(View(tensor, (tensor.shape[1], 0, 0, 1)), "padding")


@dataclass(frozen=True)
class Sequences:
    """Each field is one number for the whole batch, or one for each of its sequences."""

    queries: ArrayLike
    keys: ArrayLike
    offset: ArrayLike = 0
    """The first query is at this position among the keys."""
    origin: ArrayLike = 0
    """The first key has this column of a mask."""
    q_start: ArrayLike = 0
    k_start: ArrayLike = 0
    """Where tokens are packed, the sequence's queries and keys begin at these rows."""


@dataclass(frozen=True)
class Layout:
    """A layout lists the blocks of keys that each block of queries sees, as compressed sparse rows."""

    rows: kc.Tensor
    columns: kc.Tensor
    block: int


@dataclass(frozen=True)
class Pages:
    """The table gives each sequence's pages, which are `count` runs of `block` rows."""

    table: kc.Tensor
    count: int
    block: int


@dataclass(frozen=True, kw_only=True)
class Attention:
    q: View
    k: View
    v: View
    y: View
    batch: int
    heads: int
    kv_heads: int
    size: int
    v_size: int
    sequences: Sequences
    scale: float
    left: int = UNBOUNDED
    right: int = UNBOUNDED
    """A query sees so many positions before and after its own. A causal one has 0 on the right."""
    softcap: float = 0.0
    masks: tuple[Mask, ...] = ()
    filter_value: float = 0.0
    sink: kc.Tensor | None = None
    v_scale: kc.Tensor | None = None
    layout: Layout | None = None
    pages: Pages | None = None
    scores: kc.Tensor | None = None
    """This takes the scores of a single query, with the masks applied."""

    @property
    def together(self) -> int:
        """So many heads read the same keys, and share a tile."""
        return 1 if self.layout and self.layout.rows.shape[0] > 1 else self.heads // self.kv_heads

    @property
    def rows(self) -> int:
        """The longest sequence has so many queries, in the heads that share a tile."""
        return int(np.max(self.sequences.queries, initial=0)) * self.together

    @property
    def keys(self) -> int:
        """The longest sequence has so many keys."""
        return int(np.max(self.sequences.keys, initial=0))

    @property
    def evenness(self) -> float:
        """A query in the middle of a sequence sees this share of the keys that the longest walk has."""
        s, longest = self.sequences, max(min(self.keys, self.left + self.right + 1), 1)
        seen = np.minimum(s.keys, np.add(s.offset, np.floor_divide(s.queries, 2)) + self.right + 1)
        return float(np.mean(np.clip(seen, 1, longest))) / longest

    def walk(self, rows: int) -> int:
        """Return the most keys that a tile of so many rows can visit."""
        if layout := self.layout:
            return min(layout.rows.shape[1] - 1, layout.columns.shape[1]) * layout.block
        return min(self.keys, self.left + self.right + min(rows, self.rows // self.together))

    def tiles(self, rows: int) -> int:
        """Return how many tiles of so many rows there are, if all sequences are of the longest."""
        return self.batch * self.heads // self.together * kc.ceil_div(self.rows, rows)

    def steps(self, rows: int, keys: int) -> int:
        """Return the most steps of so many keys that those tiles take in all."""
        return self.tiles(rows) * kc.ceil_div(self.walk(rows), keys)
