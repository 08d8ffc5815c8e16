"""Finds the moves of a step of decoding that the kernel can do itself, which saves their pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

import kconsole as kc
from kconsole_ops.attention.launch import Kernel
from kconsole_ops.attention.moves import Move, steps_of
from kconsole_ops.attention.work import UNBOUNDED, Attention

MOST_APPENDED = 8
"""The new rows wait in workgroup memory."""


def _lands(move: Move, work: Attention, count: ArrayLike, to: ArrayLike, position: ArrayLike) -> bool:
    """Tell whether the move takes each sequence's first `count` rows to there, and does nothing else."""
    differences = [move.start, move.zeros, np.subtract(move.count, count), np.subtract(move.to, to)]
    if move.rotary:
        differences.append(np.subtract(move.position, np.add(position, work.sequences.origin)))
    return move.entries == work.batch and not any(np.any(difference) for difference in differences)


def _copies_all(move: Move, work: Attention, old: ArrayLike) -> bool:
    """Tell whether the move copies a cache's old rows as they are, and one tile's walk meets them all."""
    s = work.sequences
    plain = not (move.scales or move.bias or move.norm or move.rotary or move.step)
    visited = work.left == UNBOUNDED and np.all(
        np.add(s.offset, s.queries) + work.right >= np.asarray(s.keys)
    )
    return bool(plain and visited and _lands(move, work, old, 0, 0))


def absorbing(work: Attention, kernel: Kernel, moves: Sequence[Move]) -> tuple[Attention, Kernel] | None:
    """Return `decoding` with the moves in it, if they only append to both caches and prepare the queries."""
    s, width = work.sequences, kernel.operands["k"].width
    keys, values, queries = ([m for m in moves if m.target == view] for view in (work.k, work.v, work.q))
    if len(keys) not in (1, 2) or len(values) != len(keys) or 2 * len(keys) + len(queries[:1]) != len(moves):
        return None
    if work.layout or work.pages or work.k.tensor.dtype not in kc.FLOATS or work.size != work.v_size:
        return None
    appends, copies = [keys.pop(), values.pop()], [*keys, *values]
    count = int(np.max(appends[0].count))
    old = np.subtract(s.keys, count)
    if not 0 < count <= MOST_APPENDED or np.min(old) < 1 or width < 4:
        return None
    if not (
        all(move.width() == width for move in moves)
        and all(_lands(move, work, count, old, old) for move in appends)
        and all(_lands(move, work, s.queries, 0, s.offset) for move in queries)
        and all(work.rows <= kernel.rows and _copies_all(move, work, old) for move in copies)
    ):
        return None
    steps = steps_of([*appends, *queries], width, without=("target", "spans"))
    operands = steps.bindings | ({} if queries else {"q": kernel.operands["q"]})
    for name, move in zip("kv", appends, strict=True):
        operands[f"present_{name}" if copies else name] = kc.write(move.target.tensor, width)
    if copies:
        work = replace(work, k=copies[0].source, v=copies[1].source)
        operands |= {"k": kc.read(work.k.tensor, width), "v": kc.read(work.v.tensor, width)}
    constants = {**kernel.constants, **steps.constants, "appends": count, "copies": bool(copies)}
    uniforms = steps.uniforms | {"appended": count}
    return work, replace(kernel, operands=operands, constants=constants, uniforms=uniforms)
