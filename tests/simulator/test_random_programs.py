import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kconsole._wgsl.types import Scalar, Struct, stride
from support.bare_shaders import on_device, simulated
from support.random_programs import COUNTERS, GRID, INVOCATIONS, MARKS, Program


def numbers(type_, data):
    """Those of a column of records, without padding. Minus zero equals zero."""
    if isinstance(type_, Scalar):
        dtype = {"u32": np.uint32, "i32": np.int32, "f32": np.float32, "f16": np.float16}[type_.name]
        return [data[:, : type_.size].copy().view(dtype).tolist()]
    if isinstance(type_, Struct):
        return [numbers(member.type, data[:, member.offset :]) for member in type_.members]
    return [numbers(type_.element, data[:, n * stride(type_.element) :]) for n in range(type_.count)]


def compare(backend, lanes, seed):
    program, random = Program(seed), np.random.default_rng(seed)
    edges = random.choice([0, 1, 2, 31, 32, 2**31, 2**31 - 1, 2**32 - 1], (INVOCATIONS, 4))
    words = np.where(random.random(edges.shape) < 0.3, edges, random.integers(2**32, size=edges.shape))
    arrays = {
        "marks": np.zeros((INVOCATIONS, MARKS), np.uint32),
        "counters": np.zeros(COUNTERS, np.uint32),
        "records": np.zeros((INVOCATIONS, program.record.size), np.uint8),
        "words": words.astype(np.uint32),
    }
    want = on_device(backend, program.source, GRID, **arrays)
    got = simulated(program.source, GRID, options={"lanes": lanes}, **arrays)
    assert want["marks"].any()
    np.testing.assert_array_equal(got["marks"], want["marks"], program.source)
    np.testing.assert_array_equal(got["counters"], want["counters"], program.source)
    assert numbers(program.record, got["records"]) == numbers(program.record, want["records"]), program.source


@settings(max_examples=12, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_the_simulator_leaves_what_the_device_does(backend, device_lanes, seed):
    compare(backend, device_lanes, seed)
