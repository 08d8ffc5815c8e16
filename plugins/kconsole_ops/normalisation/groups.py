"""Declares InstanceNormalization, GroupNormalization and com.microsoft's GroupNorm."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

import kconsole as kc
from kconsole.kit import require_shape, shape_of_rank
from kconsole_ops._shared.rows.teams import ROW_TUNABLES
from kconsole_ops._shared.rows.variants import row_passes, row_variants
from kconsole_ops._shared.stash import stash_dtype
from kconsole_ops._shared.status import MAX_POLLS
from kconsole_ops.normalisation import layer
from kconsole_ops.normalisation.channels_last import CHUNK_PIXELS, channels_last_passes
from kconsole_ops.normalisation.grouping import Grouping
from kconsole_ops.normalisation.held_groups import held_group_passes


def _require_positive(name: str, groups: int) -> None:
    if groups < 1:
        raise kc.Invalid(f"attrs.{name}", f"must be 1 or more, not {groups}")


def _dividing(name: str, grouping: Grouping) -> Grouping:
    if grouping.channels % grouping.groups:
        raise kc.Invalid(f"attrs.{name}", f"{grouping.groups} does not divide {grouping.channels} channels")
    return grouping


@dataclass(frozen=True)
class InstanceAttrs:
    epsilon: float = 1e-5

    def grouping(self, x: kc.Tensor) -> Grouping:
        return Grouping(x.shape, x.shape[1], self.epsilon)


@dataclass(frozen=True)
class StandardAttrs:
    num_groups: int
    epsilon: float = 1e-5
    stash_type: int = 1

    def __post_init__(self) -> None:
        _require_positive("num_groups", self.num_groups)
        stash_dtype(self.stash_type)

    def grouping(self, x: kc.Tensor) -> Grouping:
        rounding = layer.onnx_rounding(x.dtype, stash_dtype(self.stash_type) == "float16")
        return _dividing("num_groups", Grouping(x.shape, self.num_groups, self.epsilon, rounding=rounding))


@dataclass(frozen=True)
class FusedAttrs:
    groups: int
    activation: int
    epsilon: float = 1e-5
    channels_last: bool = True

    def __post_init__(self) -> None:
        _require_positive("groups", self.groups)
        if self.activation not in (0, 1):
            raise kc.Invalid("attrs.activation", f"must be 0 (none) or 1 (SiLU), not {self.activation}")

    def grouping(self, x: kc.Tensor) -> Grouping:
        grouping = Grouping(x.shape, self.groups, self.epsilon, self.channels_last, bool(self.activation))
        return _dividing("groups", grouping)


Calls = Callable[[int], Sequence[tuple[kc.Shape, dict[str, Any]]]]
"""It gives the shape of x and the attributes of each example of a size."""


def fused_calls(size: int) -> list[tuple[kc.Shape, dict[str, Any]]]:
    return [
        ((2, size, 1, 24), {"groups": 4, "activation": 1}),
        ((1, 3, 2, 2 * size), {"groups": 2, "activation": 0, "epsilon": 0.25}),
        ((2, 6, 1, size), {"groups": 3, "activation": 1, "channels_last": 0}),
    ]


def channels_first(problem: kc.Problem[FusedAttrs]) -> kc.Answer:
    """Each group is a row for the row kernels."""
    if problem.attrs.channels_last:
        return kc.Wrong("the channels are last")
    tensors = (problem[name] for name in ("X", "gamma", "beta", "Y"))
    return row_passes(problem, problem.attrs.grouping(problem["X"]).row_problem(*tensors))


def channels_last(problem: kc.Problem[FusedAttrs]) -> kc.Answer:
    """Measures each channel in chunks, merges those by group, and then scales and shifts."""
    if not problem.attrs.channels_last:
        return kc.Wrong("the channels are first")
    return channels_last_passes(problem, problem.attrs.grouping(problem["X"]))


def held_groups(problem: kc.Problem[FusedAttrs]) -> kc.Answer:
    """With the channels last, workgroups keep a group in registers together, so x is read once."""
    if not problem.attrs.channels_last:
        return kc.Wrong("the channels are first")
    return held_group_passes(problem, problem.attrs.grouping(problem["X"]))


def _declare(name: str, ports: str, attrs: type, least_rank: int, calls: Calls) -> kc.Op:
    x, scale, bias, y = names = ports.split()
    fused = attrs is FusedAttrs

    def grouping(call: kc.Call[Any]) -> Grouping:
        result: Grouping = call.attrs.grouping(call[x])
        return result

    def shapes(inputs: Mapping[str, kc.Tensor], attrs: Any) -> dict[str, kc.Shape]:
        shape = shape_of_rank(inputs, x, least_rank)
        for vector in (scale, bias):
            require_shape(inputs, vector, (attrs.grouping(inputs[x]).channels,))
        return {y: shape}

    def draw(call: kc.Call[Any], rng: np.random.Generator) -> kc.Arrays:
        return dict(zip((x, scale), grouping(call).draw(rng), strict=True))

    def examples(size: int) -> Iterator[kc.Example]:
        for shape, values in calls(size):
            channels = shape[-1 if values.get("channels_last", fused) else 1]
            yield kc.Example({x: shape, scale: (channels,), bias: (channels,)}, values)

    by_rows = row_variants(lambda problem: grouping(problem).row_problem(*(problem[name] for name in names)))
    return kc.Op(
        name=name,
        inputs=[kc.Port(x), kc.Port(scale) if fused else kc.Port(scale, like=x), kc.Port(bias, like=scale)],
        outputs=[kc.Port(y, like=x)],
        attrs=attrs,
        shapes=shapes,
        reference=lambda inputs, attrs, call: {y: grouping(call).reference(*(inputs[n] for n in names[:3]))},
        variants=(held_groups, channels_last, channels_first) if fused else by_rows,
        tunables=FUSED_TUNABLES if fused else ROW_TUNABLES,
        tolerance=lambda call, inputs: {y: grouping(call).tolerance(*(inputs[n] for n in names[:3]))},
        draw=draw,
        examples=examples,
        batch_axes=lambda call: [{x: 0, y: 0}],
    )


FUSED_TUNABLES = (*ROW_TUNABLES, CHUNK_PIXELS, MAX_POLLS)
OPS = [
    _declare(
        "ai.onnx.InstanceNormalization",
        "input scale b output",
        InstanceAttrs,
        3,
        lambda size: [((2, 3, size), {}), ((1, size, 4, 6), {"epsilon": 0.25})],
    ),
    _declare(
        "ai.onnx.GroupNormalization",
        "x scale bias y",
        StandardAttrs,
        2,
        lambda size: [
            ((2, 6, size), {"num_groups": 2}),
            ((size, 4, 2, 4), {"num_groups": 1, "epsilon": 0.25}),
        ],
    ),
    _declare("com.microsoft.GroupNorm", "X gamma beta Y", FusedAttrs, 3, fused_calls),
]
