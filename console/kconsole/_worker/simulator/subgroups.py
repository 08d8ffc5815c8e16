"""Compiles the subgroup and quad built-ins. The active lanes are those of the mask."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kconsole._wgsl.arrays import Data
from kconsole._wgsl.errors import WgslError
from kconsole._wgsl.types import BOOL, I32, U32, Scalar, Type, Vector, round_up
from kconsole._wgsl.values import scalar_of
from kconsole._worker.simulator.code import Code, concrete
from kconsole._worker.simulator.events import Batch, Indices, Mask
from kconsole._worker.simulator.machine import Machine
from kconsole._worker.simulator.masks import narrow
from kconsole._worker.simulator.overflow import watch

_UNDEFINED_WORD = 0x5EADBEEF

_REDUCTIONS: dict[str, np.ufunc] = {
    "subgroupAdd": np.add,
    "subgroupMul": np.multiply,
    "subgroupMax": np.fmax,
    "subgroupMin": np.fmin,
    "subgroupAnd": np.bitwise_and,
    "subgroupOr": np.bitwise_or,
    "subgroupXor": np.bitwise_xor,
    "subgroupAll": np.logical_and,
    "subgroupAny": np.logical_or,
}
_SCANS = {
    f"subgroup{kind}{name}": _REDUCTIONS[f"subgroup{name}"]
    for kind in ("Inclusive", "Exclusive")
    for name in ("Add", "Mul")
}
_SHUFFLES: dict[str, Callable[[Indices, Indices], Indices]] = {
    "subgroupBroadcast": lambda lane, source: source,
    "subgroupShuffle": lambda lane, source: source,
    "subgroupShuffleXor": np.bitwise_xor,
    "subgroupShuffleUp": np.subtract,
    "subgroupShuffleDown": np.add,
    "quadBroadcast": lambda lane, source: np.where((source >= 0) & (source < 4), lane & ~3 | source, -1),
}
"""The lane that each reads, from its own and the second argument."""
_SWAPS = {"quadSwapX": 1, "quadSwapY": 2, "quadSwapDiagonal": 3}
SUBGROUP_FUNCTIONS = {
    **dict.fromkeys([*_REDUCTIONS, *_SCANS, *_SWAPS, "subgroupBallot", "subgroupBroadcastFirst"], 1),
    **dict.fromkeys(_SHUFFLES, 2),
    "subgroupElect": 0,
}
"""The arguments that each takes."""


def by_subgroup(batch: Batch, lanes: int, data: Data, mask: Mask, absent: Any) -> Any:
    """The data with the axes (workgroup, subgroup, lane) for its last, and `absent` in inactive lanes."""
    size, shape = batch.size, (*data.shape[:-1], len(batch.workgroups))
    data = np.where(mask, data, absent).reshape(*shape, size)
    if size % lanes:
        data, given = np.full((*shape, round_up(size, lanes)), absent), data
        data[..., :size] = given
    return data.reshape(*shape, -1, lanes)


def _by_invocation(machine: Machine, data: Any) -> Data:
    """The reverse of `by_subgroup`. A lone lane stands for all."""
    lanes = data if data.shape[-1] > 1 else data.repeat(machine.lanes, axis=-1)
    return lanes.reshape(*data.shape[:-2], -1)[..., : machine.batch.size].reshape(*data.shape[:-3], -1)


def _identity(function: np.ufunc, dtype: Any) -> Any:
    if function.identity is not None:
        return np.array(function.identity).astype(dtype)
    if dtype.kind == "f":
        return np.array(np.nan, dtype)
    return np.array(np.iinfo(dtype).min if function is np.fmax else np.iinfo(dtype).max, dtype)


def _combine(machine: Machine, name: str, data: Data, mask: Mask) -> Data:
    function = _REDUCTIONS.get(name) or _SCANS[name]
    identity = _identity(function, data.dtype)
    lanes = by_subgroup(machine.batch, machine.lanes, data, mask, identity)
    if name in _REDUCTIONS:
        while (half := lanes.shape[-1] // 2) > 0:
            lanes = function(lanes[..., :half], lanes[..., half:])
        return _by_invocation(machine, lanes)
    if "Exclusive" in name:
        lanes = np.roll(lanes, 1, axis=-1)
        lanes[..., 0] = identity
    return _by_invocation(machine, function.accumulate(lanes, axis=-1, dtype=data.dtype))


def _ballot(machine: Machine, votes: Data, mask: Mask) -> Data:
    bits = np.packbits(
        by_subgroup(machine.batch, machine.lanes, votes, mask, False), axis=-1, bitorder="little"
    )
    words = np.zeros((*bits.shape[:-1], 16), np.uint8)
    words[..., : bits.shape[-1]] = bits
    return _by_invocation(machine, np.moveaxis(words.view(np.uint32), -1, 0)[..., None])


def _first_lane(machine: Machine, mask: Mask) -> Data:
    return _by_invocation(
        machine, by_subgroup(machine.batch, machine.lanes, mask, mask, False).argmax(axis=-1, keepdims=True)
    )


def _shuffle(machine: Machine, data: Data, lane: Indices, source: Indices, mask: Mask) -> tuple[Data, Any]:
    """What each reads from its `source` lane, and those for which that is undefined."""
    distance = source - lane
    partners = machine.invocations + distance
    present = (source >= 0) & (source < machine.lanes) & (machine.local + distance < machine.batch.size)
    undefined = narrow(mask, ~(present & mask.take(partners, mode="clip")))
    data = data.take(partners, axis=-1, mode="clip")
    if undefined is not None:
        junk = np.array(np.nan if data.dtype.kind == "f" else _UNDEFINED_WORD).astype(data.dtype)
        data = np.where(undefined, junk, data)
    return data, undefined


def _run(machine: Machine, name: str, given: Sequence[Data], mask: Mask) -> tuple[Data, Mask | None]:
    if name in _REDUCTIONS or name in _SCANS:
        return _combine(machine, name, given[0], mask), None
    if name == "subgroupBallot":
        return _ballot(machine, given[0] if given else mask, mask), None
    lane = machine.local & machine.lanes - 1
    if name == "subgroupElect":
        return lane == _first_lane(machine, mask), None
    if name in _SHUFFLES:
        source = _SHUFFLES[name](lane, given[1].astype(np.int64))
    else:
        source = lane ^ _SWAPS[name] if name in _SWAPS else _first_lane(machine, mask)
    return _shuffle(machine, given[0], lane, source, mask)


def _result_type(name: str, types: Sequence[Type]) -> Type:
    if name in ("subgroupElect", "subgroupAll", "subgroupAny", "subgroupBallot"):
        fits = all(type_ == BOOL for type_ in types)
        result: Type = Vector(U32, 4) if name == "subgroupBallot" else BOOL
    else:
        result, bitwise = types[0], name in ("subgroupAnd", "subgroupOr", "subgroupXor")
        fits = isinstance(result, Scalar | Vector) and all(type_ in (I32, U32) for type_ in types[1:])
        fits &= scalar_of(result) in (I32, U32) if bitwise else scalar_of(result) != BOOL
    if not fits:
        raise WgslError(f"{name} cannot take {' and '.join(map(str, types))}")
    return result


def subgroup_call(machine: Machine, name: str, arguments: Sequence[Code], line: int) -> Code:
    arguments = [concrete(argument) for argument in arguments]
    type_, listeners = _result_type(name, [a.type for a in arguments]), machine.listeners("subgroup")
    check = watch(machine, name, type_, line) if name.endswith(("Add", "Mul")) else None

    def run(mask: Mask) -> Data:
        given = [argument.run(mask) for argument in arguments]
        data, undefined = _run(machine, name, given, mask)
        for observer in listeners:
            observer.subgroup(machine.site(line), name, mask, undefined)
        if check:
            finite = _combine(machine, "subgroupAll", np.isfinite(given[0]), mask)
            check(data, [np.where(finite, 0.0, np.inf)], mask)
        return data

    return Code(type_, run)
