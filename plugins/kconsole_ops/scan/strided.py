"""Plans the scan of an axis whose elements lie apart. Neighbouring invocations scan neighbouring columns."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import kconsole as kc
from kconsole.kit import fits, largest_workgroup, next_power_of_two
from kconsole_ops._shared.halves import loads_halves
from kconsole_ops._shared.layouts import FEW_WORKGROUPS, SECTOR_BYTES
from kconsole_ops.scan.definition import Arithmetic, Attrs, scan_shape
from kconsole_wgsl import SHADERS

BUSY_INVOCATIONS = 1 << 16
"""This many keep a large GPU's memory busy."""
NARROW_BYTES = 64
"""A step along the axis that is shorter than this shares its memory transactions with the next."""
STAGED_LENGTH = 256
"""From this length on, a narrow axis fills a workgroup on its own."""
LONG_AXIS = 2048
"""Beyond this length a chained scan, which takes memory in its order, is the faster."""
SEGMENT_INVOCATIONS = 1 << 17
"""A split scan aims at this many invocations."""


@dataclass(frozen=True)
class Block:
    """A workgroup is `columns` by `slices` invocations, each with `steps` values of `lanes` elements."""

    lanes: int
    columns: int
    slices: int
    steps: int
    staged: bool = False
    """If so, the steps pass through workgroup memory, which lets a narrow axis be read in order."""

    @property
    def depth(self) -> int:
        """One round covers this many steps along the axis."""
        return self.slices * self.steps


def _staged_block(problem: kc.Problem[Attrs], most_invocations: int, most_held: int) -> Block | None:
    """Return the block for a long, narrow axis, unless workgroup memory is too small.

    A workgroup holds up to `most_held` values.
    """
    shape, tunables = scan_shape(problem), problem.tunables
    lanes = math.gcd(shape.inner, 4 // problem["x"].itemsize)  # Vectors meet in the banks of that memory.
    size = tunables["WORKGROUP_SIZE"] or min(most_invocations, max(next_power_of_two(shape.length // 8), 32))
    columns = min(tunables["COLUMNS"] or shape.inner // lanes, size)
    values = problem.device.limits["maxComputeWorkgroupStorageSize"] // (4 * lanes * size)
    steps = min(tunables["LOADS"] or (8 if 16 * size > most_held else 16), (values - 3) // 2 * 2)
    return Block(lanes, columns, size // columns, steps, staged=True) if steps >= 4 else None


def _block(problem: kc.Problem[Attrs], split: bool) -> Block:
    """Many narrow loads in a row cost fewer exchanges between slices than a few wide ones."""
    shape, tunables = scan_shape(problem), problem.tunables
    itemsize = problem["x"].itemsize
    narrow = shape.inner * itemsize < NARROW_BYTES
    lanes = math.gcd(shape.inner, 4 if narrow or shape.length <= 4 else 8 // itemsize)
    # Where the outer axis alone fills the device, small workgroups wait least at their barriers.
    many = narrow and not split and shape.outer >= 8 * FEW_WORKGROUPS and shape.inner > 4
    most = (64, 512) if many else (128, 2048)
    if narrow and shape.length >= STAGED_LENGTH and (staged := _staged_block(problem, *most)):
        return staged
    inner = shape.inner // lanes
    many = many and lanes < 4
    total = shape.outer * inner
    slices = next_power_of_two(kc.ceil_div(BUSY_INVOCATIONS, total))
    if many:
        steps, slices, across = 16 if shape.length <= 16 else 8, 64, inner
    elif narrow:  # Neighbouring invocations are then slices, and must not lie far apart.
        steps, slices, across = 2 if lanes > 1 else 4, max(slices, 64), inner
    else:
        long = shape.length // slices >= 64
        steps = 16 if split else 32 // min(lanes, 2) if long else 8
        across = min(inner, 32 if lanes == 1 else 16 if split else 8)
    steps = tunables["LOADS"] or min(steps, next_power_of_two(shape.length))
    useful = next_power_of_two(kc.ceil_div(shape.length, steps))
    slices = useful if split else min(useful, slices)
    size = 256 if split else 64 if many else max(next_power_of_two(slices * across), 64 if narrow else 128)
    size = tunables["WORKGROUP_SIZE"] or min(size, largest_workgroup(problem.device, 8 * lanes))
    spare = min(size // slices, next_power_of_two(total))
    columns = min(tunables["COLUMNS"] or max(spare // across, 1) * across, size)
    return Block(lanes, columns, min(size // columns, useful), steps)


def passes_for(
    problem: kc.Problem[Attrs], arithmetic: Arithmetic, block: Block, segments: int
) -> list[kc.Pass] | kc.Wrong:
    """Return one pass a window, or two where the axis is cut into segments."""
    length = scan_shape(problem).length
    rounds = kc.ceil_div(length, segments * block.depth)
    seeds = kc.ceil_div(kc.ceil_div(length, rounds * block.depth), block.slices)
    return arithmetic.chain_objection(problem, rounds + seeds) or block_passes(
        problem, arithmetic, block, rounds
    )


def block_passes(
    problem: kc.Problem[Attrs], arithmetic: Arithmetic, block: Block, rounds: int
) -> list[kc.Pass]:
    """Return the passes whose workgroups each go down so many blocks."""
    shape, x, y = scan_shape(problem), problem["x"], problem["y"]
    segments = kc.ceil_div(shape.length, rounds * block.depth)
    seeds = kc.ceil_div(segments, block.slices)
    constants = arithmetic.constants(problem) | {
        "lanes": block.lanes,
        "columns": block.columns,
        "slices": block.slices,
        "steps": block.steps,
        "staged": block.staged,
        "looped": rounds > 1,
        "batched": shape.outer > 1,
    }
    runs = problem.windows(shape.outer, x)
    extent = (segments, len(runs[0]) * shape.inner)
    carries = [kc.Tensor("totals", "float32" if x.dtype in kc.FLOATS else x.dtype, extent)]
    if constants["scaled"]:
        carries.append(kc.Tensor("exponents", "int32", extent))
    native = loads_halves(problem.device, x, block.lanes)
    passes = []
    for run in runs:
        window = range(run.start * shape.length * shape.inner, run.stop * shape.length * shape.inner)
        source, target = (
            {"x": kc.read(x, block.lanes, window, native=native)},
            {"y": kc.write(y, block.lanes, window)},
        )
        columns = len(run) * shape.inner // block.lanes
        blocks = kc.ceil_div(columns, block.columns)
        whole = kc.Pass(
            SHADERS / "scan/strided.wgsl.jinja",
            bindings=source | target,
            workgroups=blocks * segments,
            workgroup_size=block.columns * block.slices,
            zero_workgroup_memory=False,
            uniforms={
                "zero": 0,
                "length": shape.length,
                "inner": shape.inner // block.lanes,
                "columns": columns,
                "blocks": blocks,
                "segment": rounds * block.depth,
            },
            constants=constants | {"stage": "whole"},
            iterations=rounds * (1 + shape.length * constants["sequential"]) + seeds,
        )
        if segments == 1:
            passes.append(whole)
            continue
        totals = {tensor.name: kc.write(tensor, block.lanes) for tensor in carries}
        seeded = {tensor.name: kc.read(tensor, block.lanes) for tensor in carries}
        passes += [
            replace(
                whole, bindings=source | totals, constants=constants | {"stage": "totals"}, label="totals"
            ),
            replace(
                whole,
                bindings=source | target | seeded,
                constants=constants | {"stage": "seeded"},
                label="scan",
            ),
        ]
    return passes


def _blocks(problem: kc.Problem[Attrs], block: Block) -> int:
    shape = scan_shape(problem)
    return kc.ceil_div(shape.outer * shape.inner // block.lanes, block.columns)


def whole(problem: kc.Problem[Attrs], arithmetic: Arithmetic) -> kc.Answer:
    """Each workgroup goes down the whole axis."""
    block = _block(problem, split=False)
    passes = passes_for(problem, arithmetic, block, 1)
    if isinstance(passes, kc.Wrong):
        return passes
    blocks = _blocks(problem, block)
    longest = max(block.depth * (1 + min(blocks, FEW_WORKGROUPS) // 24), _block(problem, split=True).depth)
    few = FEW_WORKGROUPS * (4 if block.staged else 1)  # Staged workgroups are small.
    if blocks < few and scan_shape(problem).length > longest:
        return kc.Slow(f"with only {blocks} workgroups on a long axis, most of the device is idle", passes)
    shape = scan_shape(problem)
    long = shape.length > LONG_AXIS and shape.outer * shape.inner < 4 * LONG_AXIS
    if chains(problem) and (long or (ragged(problem) and shape.length > LONG_AXIS // 4)):
        return kc.Slow("each workgroup would take many rounds over a strip of few columns", passes)
    return passes


def ragged(problem: kc.Problem[Attrs]) -> bool:
    """Say whether strips of words begin inside a sector, which two workgroups then both move."""
    inner = scan_shape(problem).inner
    return problem["x"].itemsize == 4 and inner % 8 != 0 and inner > 128


def chains(problem: kc.Problem[Attrs]) -> bool:
    """Say whether look-back beats a second pass: for a large tensor whose steps each fill a sector."""
    x = problem["x"]
    return x.nbytes >= 3 << 20 and scan_shape(problem).inner * x.itemsize >= SECTOR_BYTES and fits(problem, x)


def split(problem: kc.Problem[Attrs], arithmetic: Arithmetic) -> kc.Answer:
    """The axis is cut into segments, which are totalled first and then scanned."""
    block = _block(problem, split=True)
    if scan_shape(problem).length <= block.depth:
        return kc.Wrong(f"an axis of up to {block.depth:,} elements is one segment")
    across = _blocks(problem, block) * block.columns * block.slices
    more = 2 if block.staged else 1  # Those wait at more barriers.
    segments = min(kc.ceil_div(more * SEGMENT_INVOCATIONS, across), more * 8 * block.slices)
    return passes_for(problem, arithmetic, block, max(segments, 2))
