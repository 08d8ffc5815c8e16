"""Reads the attributes of the rotary embeddings, and the layout of the heads that follows from them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

import kconsole as kc
from kconsole.kit import shape_of_rank


@dataclass(frozen=True)
class Attrs:
    interleaved: bool = False
    num_heads: int = 0
    rotary_embedding_dim: int = 0

    def __post_init__(self) -> None:
        for name, value in (
            ("num_heads", self.num_heads),
            ("rotary_embedding_dim", self.rotary_embedding_dim),
        ):
            if value < 0:
                raise kc.Invalid(f"attrs.{name}", f"must be 0 or more, not {value}")


@dataclass(frozen=True)
class ContribAttrs(Attrs):
    is_packed_batching: bool = False
    """It changes nothing."""
    scale: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale != 1:
            raise kc.Invalid("attrs.scale", f"can only be 1, not {self.scale}")


@dataclass(frozen=True, kw_only=True)
class SectionAttrs(Attrs):
    mrope_section: tuple[int, ...]
    mrope_layout: int = 0
    is_packed_batching: bool = False
    scale: float = 1.0
    """It multiplies the cosines and the sines."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.mrope_section) != 3 or min(self.mrope_section) < 0:
            raise kc.Invalid("attrs.mrope_section", f"must be 3 counts, not {list(self.mrope_section)}")
        if self.mrope_layout not in (0, 1):
            raise kc.Invalid("attrs.mrope_layout", f"must be 0 or 1, not {self.mrope_layout}")

    @property
    def streams(self) -> kc.Array:
        """For each pair, this is which of a token's three positions it takes."""
        if self.mrope_layout == 0:
            return np.repeat(np.arange(3), self.mrope_section)
        streams = np.zeros(sum(self.mrope_section), np.int64)
        for stream in (1, 2):
            streams[stream : 3 * self.mrope_section[stream] : 3] = stream
        return streams


@dataclass(frozen=True)
class Heads:
    """x holds `count` heads of `size` elements for each token. The first `2 * pairs` of each are rotated."""

    batch: int
    length: int
    count: int
    size: int
    pairs: int
    before_tokens: bool
    """If so, x is [batch, count, length, size], and else [batch, length, count * size]."""


def heads_of(inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> Heads:
    """Raise `Invalid` where x and the attributes do not agree."""
    x = shape_of_rank(inputs, "x", 3, 4)
    if len(x) == 4:
        batch, count, length, size = x
        if attrs.num_heads not in (0, count):
            raise kc.Invalid("attrs.num_heads", f"is {attrs.num_heads}, but x has {count} heads")
    else:
        batch, length, hidden = x
        count, size = _split_hidden(hidden, inputs, attrs)
    rotated = attrs.rotary_embedding_dim or size
    if rotated % 2 or rotated > size:
        field = "attrs.rotary_embedding_dim" if attrs.rotary_embedding_dim else "inputs.x.shape"
        raise kc.Invalid(field, f"cannot rotate {rotated} elements, in pairs, of a head of {size}")
    return Heads(batch, length, count, size, rotated // 2, len(x) == 4)


def _split_hidden(hidden: int, inputs: Mapping[str, kc.Tensor], attrs: Attrs) -> tuple[int, int]:
    """Return the count and the size of the heads. com.microsoft's ops can take the size from the tables."""
    if attrs.num_heads:
        if hidden % attrs.num_heads:
            raise kc.Invalid("attrs.num_heads", f"{attrs.num_heads} does not divide the hidden size {hidden}")
        return attrs.num_heads, hidden // attrs.num_heads
    if attrs.rotary_embedding_dim or not isinstance(attrs, ContribAttrs | SectionAttrs):
        raise kc.Invalid("attrs.num_heads", "is needed to split an x of rank 3 into heads")
    size = 2 * shape_of_rank(inputs, "cos", 2, 2)[1]
    if hidden % size if size else hidden:
        raise kc.Invalid(
            "inputs.cos.shape", f"gives heads of {size}, which do not fill the hidden size {hidden}"
        )
    return hidden // max(size, 1), size
