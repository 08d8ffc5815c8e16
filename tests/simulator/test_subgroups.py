import math

import numpy as np
import pytest

from kconsole._worker.simulator.observer import Observer
from support.bare_shaders import on_device, simulated

SIZE = 44
"""It leaves the last subgroup short at most sizes."""


def before(values, lane):
    return [value for other, value in values.items() if other < lane]


# Each takes the active lanes' values by lane, and its own lane. A KeyError is an undefined result.
CALLS = {
    "subgroupAdd(x)": lambda values, lane: sum(values.values()),
    "subgroupMul(x | 1)": lambda values, lane: math.prod(x | 1 for x in values.values()),
    "subgroupMin(vec2(x, 0)).x": lambda values, lane: min(values.values()),
    "u32(-subgroupMax(-f32(x)))": lambda values, lane: min(values.values()),
    "subgroupAnd(x)": lambda values, lane: np.bitwise_and.reduce([*values.values()]),
    "subgroupAdd(1u)": lambda values, lane: len(values),
    "subgroupExclusiveAdd(x)": lambda values, lane: sum(before(values, lane)),
    "subgroupInclusiveMul(x)": lambda values, lane: math.prod(before(values, lane + 1)),
    "u32(subgroupAll(x > 9))": lambda values, lane: min(values.values()) > 9,
    "u32(subgroupAny(x > 90))": lambda values, lane: max(values.values()) > 90,
    "subgroupBallot(x > 50).x": lambda values, lane: sum(1 << n for n, x in values.items() if x > 50),
    "subgroupBallot(x > 50).y": lambda values, lane: sum(1 << n for n, x in values.items() if x > 50) >> 32,
    "subgroupBroadcastFirst(x)": lambda values, lane: values[min(values)],
    "subgroupBroadcast(x, 2u)": lambda values, lane: values[2],
    "subgroupShuffle(x, x % 8)": lambda values, lane: values[values[lane] % 8],
    "subgroupShuffleXor(vec2(0, x), 5u).y": lambda values, lane: values[lane ^ 5],
    "subgroupShuffleUp(x, 2u)": lambda values, lane: values[lane - 2],
    "subgroupShuffleDown(x, 3u)": lambda values, lane: values[lane + 3],
    "quadBroadcast(x, 1u)": lambda values, lane: values[lane // 4 * 4 + 1],
    "quadSwapX(x)": lambda values, lane: values[lane ^ 1],
    "quadSwapY(x)": lambda values, lane: values[lane ^ 2],
    "quadSwapDiagonal(x)": lambda values, lane: values[lane ^ 3],
    "u32(subgroupElect())": lambda values, lane: lane == min(values),
}
GIVEN = np.random.default_rng(1).integers(1, 100, 2 * SIZE).astype(np.uint32)


def shader(calls):
    lines = "\n".join(f"out[id.x][{n}] = {call};" for n, call in enumerate(calls))
    return f"""@group(0) @binding(0) var<storage, read_write> out: array<array<u32, {len(calls)}>>;
        @group(0) @binding(1) var<storage> given: array<u32>;
        @compute @workgroup_size({SIZE}) fn main(@builtin(global_invocation_id) id: vec3u,
            @builtin(subgroup_invocation_id) lane: u32, @builtin(subgroup_size) lanes: u32,
            @builtin(subgroup_id) subgroup: u32, @builtin(num_subgroups) subgroups: u32) {{
            let x = given[id.x];
            if x % 5 != 0 {{ {lines} }}
        }}"""


def expected(lanes):
    """With -1 where the result is undefined."""
    want = np.zeros((len(GIVEN), len(CALLS)), np.int64)
    for i in np.flatnonzero(GIVEN % 5).tolist():
        first = i - i % SIZE % lanes
        members = range(first, min(first + lanes, i - i % SIZE + SIZE))
        values = {n - first: int(GIVEN[n]) for n in members if GIVEN[n] % 5}
        for column, meaning in enumerate(CALLS.values()):
            try:
                want[i, column] = int(meaning(values, i - first)) % 2**32
            except KeyError:
                want[i, column] = -1
    return want


class Undefined(Observer):
    def __init__(self):
        self.columns = []

    def subgroup(self, site, name, mask, undefined):
        self.columns.append(np.zeros_like(mask) if undefined is None else undefined)


@pytest.mark.parametrize("lanes", [4, 8, 16, 32, 64, 128])
def test_each_operation_takes_the_active_lanes_and_reports_reads_of_the_others(lanes):
    want, observer = expected(lanes), Undefined()
    options, out = {"lanes": lanes, "observers": [observer]}, np.zeros(want.shape, np.uint32)
    got = simulated(shader(CALLS), (2, 1, 1), options=options, out=out, given=GIVEN)["out"]
    np.testing.assert_array_equal(np.transpose(observer.columns), want < 0)
    np.testing.assert_array_equal(got[want >= 0], want[want >= 0])


def test_the_device_agrees_wherever_the_result_is_defined(backend, device_lanes):
    calls = [
        *[*CALLS][:-1],
        "lane + 1000 * lanes",
        "subgroup",
    ]  # wgpu has no subgroupElect.
    arrays = {"out": np.zeros((len(GIVEN), len(calls)), np.uint32), "given": GIVEN}
    got = simulated(shader(calls), (2, 1, 1), options={"lanes": device_lanes}, **arrays)["out"]
    want = on_device(backend, shader(calls), (2, 1, 1), **arrays)["out"]
    defined = np.pad(expected(device_lanes)[:, :-1], ((0, 0), (0, 2))) >= 0
    assert [
        call for call, agrees in zip(calls, ((got == want) | ~defined).all(axis=0), strict=True) if not agrees
    ] == []


def test_a_short_subgroup_counts():
    """llvmpipe leaves it out."""
    arrays = {"out": np.zeros(len(GIVEN), np.uint32), "given": GIVEN}
    assert simulated(shader(["subgroups"]), options={"lanes": 8}, **arrays)["out"][0] == 6
