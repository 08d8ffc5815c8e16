"""Describes batches of y[m, n] = finish(alpha * sum(a[m, k] * b[k, n]) + beta * bias[m, n])."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kconsole import FLOATS, Shape
from kconsole.kit import View, merge_axes, vector_width

M, N, K = -3, -2, -1
"""These are the last three axes of every view."""
LONGEST_CHAIN = 16384
"""One running sum has at most this many terms. Kernels split a longer K, as tolerances assume."""


@dataclass(frozen=True, kw_only=True)
class Hook:
    """A hook is WGSL that the kernel includes. The head of `_shared/product/common` has its rules."""

    template: Path
    views: Mapping[str, View] = field(default_factory=dict)
    """These are bound for reading, in windows. Where an index is not linear in an axis, give that axis the
    stride 0, and the view a `reach` that covers it.
    """
    widths: Mapping[str, int] = field(default_factory=dict)
    """A view that has none here is bound at width 1."""
    uniforms: Mapping[str, Any] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Load(Hook):
    """A load makes the terms of an operand that is no strided view, as by dequantising or gathering."""

    along_k: bool
    """A fetch gives four neighbouring terms of one line, or else one term of four neighbouring lines."""
    dtype: str
    """The terms may be rounded to this."""
    decodes: bool = False
    """A fetch gives raw data, which becomes terms only when they are needed. That hides its latency."""
    halves: bool = False
    """The hook runs along k, and also gives `matrices` eight terms at a fetch, as packed float16s."""
    idles: bool = False
    """The hook finds that some batches have no work. Their sums are 0, and nothing is fetched for them."""


@dataclass(frozen=True, kw_only=True)
class Epilogue(Hook):
    """An epilogue turns each finished sum into an element of y."""

    scatter_width: int = 0
    """At 1 the hook also says where each element goes, and the view of y only chooses its window.

    At 4 it promises that columns 4i to 4i + 3 go to one aligned vector, and that n is a multiple of 4.
    """


@dataclass(frozen=True)
class Product:
    extents: Shape
    """The batch axes come first, then m, n and k."""
    views: Mapping[str, View]
    """There is one for y, perhaps for bias, and for each of a and b that has no load.

    Tiles need an operand to have the stride 1 along k or from line to line, unless it has only one line.
    """
    alpha: float = 1.0
    beta: float = 1.0
    loads: Mapping[str, Load] = field(default_factory=dict)
    epilogue: Epilogue | None = None
    packed: bool = False
    """Each int32 term of a and b holds four int8, whose products are summed. Only `tiled` can do that."""
    scratch: str = "partial"
    """This names the parts of a split sum, and padded operands. Products of one plan need different names."""
    exchanged: bool = False
    """The epilogue takes m for n and n for m."""

    @property
    def batches(self) -> int:
        return math.prod(self.extents[:M])

    @property
    def m(self) -> int:
        return self.extents[M]

    @property
    def n(self) -> int:
        return self.extents[N]

    @property
    def k(self) -> int:
        return self.extents[K]

    @property
    def hooks(self) -> list[Hook]:
        return [*self.loads.values(), *filter(None, [self.epilogue])]

    @property
    def scatter_width(self) -> int:
        return self.epilogue.scatter_width if self.epilogue else 0

    @property
    def sum_dtype(self) -> str:
        """Floats are summed in float32. Integers are summed as b's, or as int32 where b has a load."""
        dtype = self.dtype("b")
        return "float32" if dtype in FLOATS else "int32" if "b" in self.loads else dtype

    def dtype(self, name: str) -> str:
        """Return the dtype of an operand's terms, or of y."""
        return self.loads[name].dtype if name in self.loads else self.views[name].tensor.dtype

    def width(self, name: str, axis: int, count: int = 4) -> int:
        """Return the widest vector, of up to 16 bytes, that divides `count` and runs along the axis, or 1."""
        if name in self.loads:
            return 4
        if name == "y" and self.scatter_width:
            return self.scatter_width if count % 4 == 0 and not self.exchanged else 1
        view = self.views[name]
        for width in (vector_width(view.tensor), 4):
            if count % width == self.extents[axis] % width == 0 and view.aligned(axis, width):
                return width
        return 1

    def along_k(self, name: str) -> bool:
        """Say whether neighbours in the operand's memory are neighbouring terms of a sum."""
        return self.loads[name].along_k if name in self.loads else self.views[name].strides[K] == 1

    def transposed(self) -> Product:
        """Return the same work with the roles of a and b, and of m and n, exchanged. It has no loads."""
        names = {"a": "b", "b": "a"}
        views = {names.get(name, name): exchange(view) for name, view in self.views.items()}
        return replace(self, extents=_swap(self.extents), views=views, exchanged=not self.exchanged)


def _swap(axes: tuple[int, ...]) -> tuple[int, ...]:
    return (*axes[:M], axes[N], axes[M], axes[K])


def exchange(view: View) -> View:
    """Return the view with its strides for m and n exchanged."""
    return replace(view, strides=_swap(view.strides))


def merge_batches(extents: Shape, views: Mapping[str, View]) -> tuple[Shape, dict[str, View]]:
    """Merge the batch axes of a product. Those that share one b become more rows of a."""
    outer = {name: replace(view, strides=view.strides[:N]) for name, view in views.items()}
    rows, merged = merge_axes(extents[:N], outer)
    no_m = not rows or merged["b"].strides[-1] != 0
    for name, view in merged.items():
        strides = (*view.strides, *[0] * no_m, *views[name].strides[N:])
        # A single term may as well lie along k, as tiles need where the lines are far apart.
        if name in ("a", "b") and extents[K] == 1 and max(strides[M:K]) > 1:
            strides = (*strides[:K], 1)
        merged[name] = replace(view, strides=strides)
    return (*rows, *[1] * no_m, *extents[N:]), merged
