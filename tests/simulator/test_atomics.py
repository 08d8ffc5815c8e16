import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.bare_shaders import simulated

UPDATES = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Max": max,
    "Min": min,
    "And": operator.and_,
    "Or": operator.or_,
    "Xor": operator.xor,
    "Exchange": lambda old, new: new,
}
HEAD = """@group(0) @binding(0) var<storage, read_write> cells: array<atomic<i32>>;
    @group(0) @binding(1) var<storage, read_write> found: array<i32>;
    @group(0) @binding(2) var<storage> work: array<vec2i>;
    @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) { let i = id.x;"""


def run(body, work, cells):
    arrays = {"cells": np.int32(cells), "found": np.zeros(len(work), np.int32), "work": np.int32(work)}
    after = simulated(f"{HEAD} {body} }}", (len(work) // 4, 1, 1), **arrays)
    return after["cells"].tolist(), after["found"].tolist()


@pytest.mark.parametrize("name", UPDATES)
@given(st.lists(st.tuples(st.integers(-1, 2), st.integers(-99, 99)), min_size=12, max_size=12))
def test_updates_of_one_word_happen_one_after_another(name, work):
    cells, found = [5, -6, 7], [0] * 12
    for i, (place, operand) in enumerate(work):
        if place >= 0:
            found[i], cells[place] = cells[place], UPDATES[name](cells[place], operand)
    body = f"if work[i].x >= 0 {{ found[i] = atomic{name}(&cells[work[i].x], work[i].y); }}"
    assert run(body, work, [5, -6, 7]) == (cells, found)


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(-2, 2)), min_size=12, max_size=12))
def test_a_loop_of_compare_and_exchange_loses_no_update(work):
    body = """let cell = &cells[work[i].x];
        var old = atomicLoad(cell);
        loop { let result = atomicCompareExchangeWeak(cell, old, old + work[i].y);
               if result.exchanged { break; } old = result.old_value; }"""
    assert run(body, work, [0, 0])[0] == [sum(n for place, n in work if place == cell) for cell in (0, 1)]


def test_a_workgroup_may_wait_for_an_earlier_one():
    body = """if i % 4 == 0 {
        while atomicLoad(&cells[0]) != i32(i) {}
        found[i] = atomicAdd(&cells[0], 4); }"""
    assert run(body, [(0, 0)] * 12, [0]) == ([12], [0, 0, 0, 0, 4, 0, 0, 0, 8, 0, 0, 0])
