"""Holds the three kernels' choices of shape, and makes an op's variants of them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import kconsole as kc
from kconsole._kit.views import vector_width
from kconsole._kit.workgroups import next_power_of_two, previous_power_of_two, subgroup_matrix
from kconsole_ops.attention.launch import Kernel, launch, operand
from kconsole_ops.attention.work import Attention, common_width

PROCESSORS = 132
"""A large GPU has this many multiprocessors. WebGPU does not tell."""
FEW_ROWS = 16
"""Up to this many rows for each head of keys, reading the keys costs more than multiplying them."""
_CHOOSES = " At 0 the variant chooses."
TUNABLES = (
    kc.Tunable("WORKGROUP_SIZE", 0, (0, 32, 64, 128, 256), doc="Invocations in a workgroup." + _CHOOSES),
    kc.Tunable(
        "TILE_ROWS",
        0,
        (0, 1, 2, 4, 8, 16, 32, 64, 128),
        (0, 2, 4, 32, 64, 128),
        "Queries, of heads that share their keys, that a workgroup takes." + _CHOOSES,
    ),
    kc.Tunable("TILE_KEYS", 0, (0, 16, 32, 64, 128), doc="Keys that it takes at each step." + _CHOOSES),
    kc.Tunable("TILE_DEPTH", 0, (0, 8, 16, 32), doc="Columns of them that `flash` loads at once." + _CHOOSES),
    kc.Tunable(
        "SPLIT_KEYS",
        0,
        range(257),
        (0, 1, 2, 4, 16, 32, 64, 128),
        "Workgroups that share the keys of a tile." + _CHOOSES,
    ),
)


@dataclass(frozen=True)
class Lowered:
    """This is an op's call as one attention, between passes that do not depend on the variant."""

    work: Attention
    before: Sequence[kc.Pass] = ()
    after: Sequence[kc.Pass] = ()


def _choices(problem: kc.Problem[Any], name: str, *preferred: int) -> tuple[int, ...]:
    return (problem.tunables[name],) if problem.tunables[name] else preferred


def _memory(problem: kc.Problem[Any]) -> int:
    return problem.device.limits["maxComputeWorkgroupStorageSize"]


def _halvings(first: int, last: int) -> list[int]:
    return [first >> n for n in range(first.bit_length()) if first >> n >= min(first, last)]


def decoding(problem: kc.Problem[Any], work: Attention) -> kc.Answer:
    """Streams keys and values past a few queries, split over many workgroups, for the steps of decoding."""
    lanes = max(next_power_of_two(kc.ceil_div(max(work.size, work.v_size), 8)), 4)
    size = problem.tunables["WORKGROUP_SIZE"] or 128
    if lanes > size:
        return kc.Wrong(f"a workgroup of {size} holds heads of at most {8 * size} columns")
    rows = problem.tunables["TILE_ROWS"] or min(next_power_of_two(work.rows), 8)
    teams = size // lanes
    keys = problem.tunables["TILE_KEYS"] or teams * (2 if rows == 8 else 4)
    if rows > 8 or not teams <= keys <= 8 * teams:
        return kc.Wrong(f"TILE_ROWS must be at most 8, and TILE_KEYS from {teams} to {8 * teams}")
    most = vector_width(work.k.tensor, work.v.tensor)
    most = max(common_width([work.k, work.v], [work.size, work.v_size], most), 4)
    kernel = Kernel(
        template="decoding",
        workgroup_size=size,
        rows=rows,
        keys=keys,
        columns=8 * lanes,
        iterations=kc.ceil_div(keys * rows, size) + 2,
        busy=4 * PROCESSORS,
        least_keys=max(keys, 64),
        operands={
            "q": operand(work.q, work.size),
            "k": operand(work.k, work.size, most),
            "v": operand(work.v, work.v_size, most),
        },
        constants={
            "lanes": lanes,
            "loads": keys // teams,
            "joined": min(rows, 4, previous_power_of_two(_memory(problem) // (64 * size))),
        },
    )
    passes = launch(problem, work, kernel)
    if work.rows > FEW_ROWS:
        return kc.Slow(f"{work.rows} queries share their keys, which is enough to fill a tile", passes)
    return passes


def matrices(problem: kc.Problem[Any], work: Attention) -> kc.Answer:
    """Multiplies tiles of float16 queries, keys and values on subgroup matrices, with an online softmax."""
    views = {"q": work.q, "k": work.k, "v": work.v}
    if any(view.tensor.dtype != "float16" for view in views.values()):
        return kc.Wrong("subgroup matrices take float16 queries, keys and values")
    if common_width(list(views.values()), [work.size, work.v_size], 8) < 8 or work.size > 256:
        return kc.Wrong("it takes heads whose size is a multiple of 8, up to 256")
    matrix = subgroup_matrix(problem.device)
    if isinstance(matrix, kc.Wrong):
        return matrix
    if matrix.n % 8 or matrix.k % 8:
        return kc.Wrong("it needs subgroup matrices whose sides are multiples of 8")
    depth = kc.ceil_div(work.size, matrix.k) * matrix.k
    columns = kc.ceil_div(work.v_size, kc.ceil_div(work.v_size, 128) * matrix.n) * matrix.n
    longest = min(max(next_power_of_two(work.keys), 32), 64)
    sizes = _choices(problem, "WORKGROUP_SIZE", 4 * matrix.max_lanes, 2 * matrix.max_lanes)
    for size, keys in itertools.product(sizes, _choices(problem, "TILE_KEYS", longest, 32)):
        subgroups = size // matrix.max_lanes
        rows = problem.tunables["TILE_ROWS"] or subgroups * max(matrix.m, matrix.max_lanes // 2)
        whole = subgroups and rows % (subgroups * matrix.m) == 0 and keys % max(matrix.n, matrix.k) == 0
        if not whole or not rows <= size <= rows * min(keys // 16, 4):
            continue
        tile = max(rows, keys) * (2 * max(depth, columns) + 16)
        if tile + rows * (6 * keys + 40) + 16 > _memory(problem):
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
        return launch(problem, work, kernel)
    return kc.Wrong("no such tile is made of whole subgroup matrices and fits in workgroup memory")


def flash(problem: kc.Problem[Any], work: Attention) -> kc.Answer:
    """Multiplies tiles of queries, keys and values in registers, with an online softmax, on any device."""
    subgroups = "subgroups" in problem.device.features
    width = kc.ceil_div(work.v_size, kc.ceil_div(work.v_size, 256))
    bundles = work.batch * work.heads // work.together
    tallest = min(
        next_power_of_two(work.rows), work.layout.block * work.together if work.layout else 128, 128
    )
    while tallest > 32 and bundles * kc.ceil_div(work.rows, tallest) < PROCESSORS:
        tallest //= 2
    for keys, rows, size, depth in itertools.product(
        _choices(problem, "TILE_KEYS", *((32, 64) if width <= 96 else (64, 32))),
        _choices(problem, "TILE_ROWS", *_halvings(max(previous_power_of_two(tallest), 16), 16)),
        _choices(problem, "WORKGROUP_SIZE", 128, 64, 32),
        _choices(problem, "TILE_DEPTH", 16, 8),
    ):
        lanes = keys // 4
        each = rows * lanes // size
        vectors = kc.ceil_div(width, 4 * lanes)
        if each not in (4, 8) or each * vectors > 16:
            continue
        columns = 4 * lanes * vectors
        v_keys = min(max(previous_power_of_two((rows + keys) * depth // columns), 4), keys)
        floats = (rows + keys + 4) * depth + v_keys * columns + rows * (keys + 4)
        if 4 * (floats + size * (1 if subgroups else 4)) > _memory(problem):
            continue
        constants = {"lanes": lanes, "rows": each, "vectors": vectors, "depth": depth, "v_keys": v_keys}
        kernel = Kernel(
            template="flash",
            workgroup_size=size,
            rows=rows,
            keys=keys,
            columns=columns,
            iterations=kc.ceil_div(work.size, depth) * (depth // 4 + 2) + keys + 16,
            busy=2 * PROCESSORS,
            least_keys=128,
            operands={
                "q": operand(work.q, work.size),
                "k": operand(work.k, work.size),
                "v": operand(work.v, work.v_size),
            },
            constants={**constants, "subgroups": subgroups, "unroll": each == 8},
        )
        return launch(problem, work, kernel)
    return kc.Wrong("no such tile gives an invocation 4 or 8 rows and 64 sums at most, and fits in memory")


def variants(lower: Callable[[kc.Problem[Any]], Lowered]) -> list[kc.Variant]:
    """Return the selector of an op that lowers its calls so."""

    def variant_of(kernel: Callable[[kc.Problem[Any], Attention], kc.Answer]) -> kc.Variant:
        @functools.wraps(kernel, assigned=("__name__", "__qualname__", "__doc__"))
        def variant(problem: kc.Problem[Any]) -> kc.Answer:
            lowered = lower(problem)
            answer = kernel(problem, lowered.work) if lowered.work.y.tensor.size else []
            if isinstance(answer, kc.Wrong):
                return answer
            if isinstance(answer, kc.Slow):
                return kc.Slow(answer.reason, [*lowered.before, *answer.passes, *lowered.after])
            return [*lowered.before, *answer, *lowered.after]

        return variant

    return [variant_of(kernel) for kernel in (decoding, matrices, flash)]
