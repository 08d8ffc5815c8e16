"""Plans a long axis whose elements lie apart, in one pass over x by decoupled look-back."""

from __future__ import annotations

import math
from dataclasses import replace

import kconsole as kc
from kconsole.kit import fits, largest_workgroup, next_power_of_two
from kconsole_ops._shared.status import cleared_status
from kconsole_ops.scan.definition import Arithmetic, Attrs, scan_shape
from kconsole_ops.scan.strided import Block, block_passes, chains, ragged
from kconsole_wgsl import SHADERS

LINK_BYTES = 4 << 20
"""A large GPU scans about this much of x while two inclusive prefixes follow one another."""
MOST_AWAITED = 4
"""An invocation awaits at most this many blocks."""


def chained(problem: kc.Problem[Attrs], arithmetic: Arithmetic) -> kc.Answer:
    """Give each block a workgroup, after a pass that clears the blocks' status."""
    shape, x = scan_shape(problem), problem["x"]
    block = _best_block(problem)
    segments, awaited = kc.ceil_div(shape.length, block.depth), min(_awaited(problem, block), MOST_AWAITED)
    if shape.inner == 1:
        return kc.Wrong("the elements along the axis are adjacent")
    if segments <= 1:
        return kc.Wrong(f"an axis of up to {block.depth:,} elements is one segment")
    if not fits(problem, x):
        return kc.Wrong("x must fit in one binding")
    if objection := arithmetic.chain_objection(problem, kc.ceil_div(segments, awaited * block.slices)):
        return objection
    (whole,) = block_passes(problem, arithmetic, block, segments)
    words = 1 if x.dtype in kc.FLOATS and not whole.constants["scaled"] else 2
    statuses, polls = segments * whole.uniforms["columns"], problem.tunables["MAX_POLLS"]
    status, clear = cleared_status(2 * words * block.lanes * statuses)
    scan = replace(
        whole,
        template=SHADERS / "scan/strided_chained.wgsl.jinja",
        bindings={**whole.bindings, "status": status},
        workgroups=whole.uniforms["blocks"] * segments,
        uniforms={**whole.uniforms, "statuses": statuses, "polls": polls},
        constants={**whole.constants, "status_words": words, "farthest": awaited * block.slices},
        # On a CPU one workgroup may have to work out every block above it, in up to five attempts each.
        iterations=awaited * polls
        + 5 * segments * (2 * awaited + 1)
        + shape.length * whole.constants["sequential"],
    )
    return (
        [clear, scan]
        if chains(problem)
        else kc.Slow("x is too small or too narrow for look-back to pay", [clear, scan])
    )


def _best_block(problem: kc.Problem[Attrs]) -> Block:
    """Return the widest block that is deep enough to keep the chain of prefixes short."""
    if ragged(problem) and _awaited(problem, wide := _block(problem, 512, 128)) <= MOST_AWAITED:
        return wide
    small = _block(problem, 256, 32)
    return small if _awaited(problem, small) <= 4 * MOST_AWAITED else _block(problem, 512, 32)


def _block(problem: kc.Problem[Attrs], invocations: int, widest: int) -> Block:
    """An invocation holds 32 elements, in loads of a word."""
    shape, tunables = scan_shape(problem), problem.tunables
    lanes = math.gcd(shape.inner, 4 // problem["x"].itemsize)
    inner = shape.inner // lanes
    size = tunables["WORKGROUP_SIZE"] or min(invocations, largest_workgroup(problem.device, 8 * lanes))
    widest = min(tunables["COLUMNS"] or widest, size)
    columns = kc.ceil_div(inner, kc.ceil_div(inner, widest)) if inner < 4 * widest else widest
    return Block(lanes, columns, size // columns, tunables["LOADS"] or 32 // lanes)


def _awaited(problem: kc.Problem[Attrs], block: Block) -> int:
    """Return how many blocks an invocation must await, lest the chain of prefixes outlast the traffic."""
    links = max(problem["x"].nbytes // LINK_BYTES, 4)
    return next_power_of_two(kc.ceil_div(scan_shape(problem).length, block.depth * block.slices * links))
