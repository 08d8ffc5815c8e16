"""Chooses the shapes of the kernels for many rows, and makes an op's variants of all three."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole.kit import next_power_of_two, previous_power_of_two, subgroup_matrix
from kconsole_ops._shared.layouts import FEW_WORKGROUPS
from kconsole_ops._shared.product.tiled import PROCESSORS
from kconsole_ops.attention.decoding import decoding
from kconsole_ops.attention.launch import Kernel, launch, operand
from kconsole_ops.attention.moves import Move, move_passes
from kconsole_ops.attention.tunables import choices, halvings
from kconsole_ops.attention.work import UNBOUNDED, Attention, common_width


@dataclass(frozen=True)
class Lowered:
    """This is an op's call as one attention, between passes that do not depend on the variant."""

    work: Attention
    moves: Sequence[Move] = ()
    """These come last before the attention."""
    before: Sequence[kc.Pass] = ()
    after: Sequence[kc.Pass] = ()


def _memory(problem: kc.Problem[Any]) -> int:
    return problem.device.limits["maxComputeWorkgroupStorageSize"]


def matrices(problem: kc.Problem[Any], work: Attention, moves: Sequence[Move]) -> kc.Answer:
    """Multiplies tiles of float16 queries, keys and values on subgroup matrices, with an online softmax."""
    views = {"q": work.q, "k": work.k, "v": work.v}
    if any(view.tensor.dtype != "float16" for view in views.values()):
        return kc.Wrong("subgroup matrices take float16 queries, keys and values")
    if common_width(list(views.values()), [work.size, work.v_size], 8) < 8 or work.size > 256:
        return kc.Wrong("it takes heads whose size is a multiple of 8, up to 256")
    matrix = subgroup_matrix(problem.device)
    if isinstance(matrix, kc.Wrong):
        return matrix
    if matrix.n % 8 or matrix.k not in (8, 16):
        return kc.Wrong("it needs subgroup matrices of 8 or 16 terms, whose sides are multiples of 8")
    depth = kc.ceil_div(work.size, matrix.k) * matrix.k
    columns = kc.ceil_div(work.v_size, kc.ceil_div(work.v_size, 128) * matrix.n) * matrix.n
    each = max(matrix.m, matrix.max_lanes // 2)
    keys = problem.tunables["TILE_KEYS"] or 32
    counts = (2, 4) if work.rows <= 2 * each else (4, 2)
    for size in choices(problem, "WORKGROUP_SIZE", *(count * matrix.max_lanes for count in counts)):
        subgroups = size // matrix.max_lanes
        rows = problem.tunables["TILE_ROWS"] or subgroups * each
        whole = subgroups and rows % (subgroups * matrix.m) == 0 and keys % matrix.n == 0
        if not whole or not rows <= size <= rows * min(keys // 16, 4):
            continue
        line = 2 * max(depth, columns) + 16
        if max(rows * line, keys * line + rows * (4 * keys + 16)) + 8 * rows + 32 > _memory(problem):
            continue
        kernel = Kernel(
            template="matrices",
            workgroup_size=size,
            rows=rows,
            keys=keys,
            columns=columns,
            iterations=(columns + keys) // 4 + kc.ceil_div(columns, keys) + 3,
            busy=2 * PROCESSORS,
            least_keys=128,
            operands={name: kc.read(view.tensor.view("uint32"), 4) for name, view in views.items()},
            constants={"matrix": matrix, "depth": depth, "unroll": matrix.k > 8},
        )
        return [*move_passes(problem, moves), *launch(problem, work, kernel)]
    return kc.Wrong("no such tile is made of whole subgroup matrices and fits in workgroup memory")


def flash(problem: kc.Problem[Any], work: Attention, moves: Sequence[Move]) -> kc.Answer:
    """Multiplies tiles of queries, keys and values in registers, with an online softmax, on any device."""
    width = kc.ceil_div(work.v_size, kc.ceil_div(work.v_size, 256))
    tallest = min(
        next_power_of_two(work.rows), work.layout.block * work.together if work.layout else 128, 128
    )
    if work.tiles(tallest) * work.evenness < 1.5 * PROCESSORS:
        tallest = min(tallest, 64 if work.steps(64, 64) >= PROCESSORS else 32)
    longest = min(max(next_power_of_two(width), 64), 128)
    if 5 * kc.ceil_div(work.keys, longest // 2) <= 8 * kc.ceil_div(work.keys, longest):
        longest //= 2  # The last step would be mostly empty.
    elif work.right < UNBOUNDED and work.keys <= 1024:
        longest = 64  # Under a causal mask it is half empty, which counts where there are few.
    for rows, size, keys, spans, depth in itertools.product(
        choices(problem, "TILE_ROWS", *halvings(max(previous_power_of_two(tallest), 16), 16)),
        choices(problem, "WORKGROUP_SIZE", *((128, 256, 64, 32) if width > 128 else (128, 64, 32))),
        choices(problem, "TILE_KEYS", *((longest, 64, 32) if tallest > 32 else (64, 32))),
        (2, 1),
        choices(problem, "TILE_DEPTH", 16, 8),
    ):
        lanes = keys // 4 // spans
        each = rows * lanes // size
        vectors = kc.ceil_div(width, 4 * lanes)
        if each not in (4 * spans, 8) or each * (vectors + spans) > 32 or vectors > 4:
            continue
        line = rows + max(keys, 4 * lanes * vectors)
        if not depth <= 4 * lanes <= min(128, 2 * size) or line * depth < 4 * size:
            continue
        if 4 * line * depth > _memory(problem):
            continue
        kernel = Kernel(
            template="flash",
            workgroup_size=size,
            rows=rows,
            keys=keys,
            columns=4 * lanes * vectors,
            iterations=kc.ceil_div(work.size, depth) * (depth // 4 + 2) + keys + 2 * lanes + 16,
            busy=PROCESSORS * 256 // size,
            least_keys=64,
            operands={
                "q": operand(work.q, work.size),
                "k": operand(work.k, work.size),
                "v": operand(work.v, work.v_size),
            },
            constants={
                "lanes": lanes,
                "rows": each,
                "spans": spans,
                "vectors": vectors,
                "depth": depth,
                "line": line,
                # A second stage saves a barrier. One span gains more from room for further workgroups.
                "stages": 2 if spans == 2 and 8 * line * depth <= _memory(problem) else 1,
                "subgroups": "subgroups" in problem.device.features,
                "unroll": spans == 1 and work.steps(rows, keys) >= FEW_WORKGROUPS,
                "ragged": work.size % depth > 0,
            },
        )
        return [*move_passes(problem, moves), *launch(problem, work, kernel)]
    return kc.Wrong("no such tile gives an invocation 4 or 8 rows and 128 sums at most, and fits in memory")


def variants(lower: Callable[[kc.Problem[Any]], Lowered]) -> list[kc.Variant]:
    """Return the selector of an op that lowers its calls so."""

    def variant_of(kernel: Callable[[kc.Problem[Any], Attention, Sequence[Move]], kc.Answer]) -> kc.Variant:
        @functools.wraps(kernel, assigned=("__name__", "__qualname__", "__doc__"))
        def variant(problem: kc.Problem[Any]) -> kc.Answer:
            lowered = lower(problem)
            work, moves = lowered.work, lowered.moves
            answer = kernel(problem, work, moves) if work.y.tensor.size else move_passes(problem, moves)
            if isinstance(answer, kc.Wrong):
                return answer
            if isinstance(answer, kc.Slow):
                return kc.Slow(answer.reason, [*lowered.before, *answer.passes, *lowered.after])
            return [*lowered.before, *answer, *lowered.after]

        return variant

    return [variant_of(kernel) for kernel in (decoding, matrices, flash)]
