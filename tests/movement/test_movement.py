import math

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support.copies import WIDTHS, axes, integers, replaced, run, shapes
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, winner

SHAPES = shapes(most=3, extents=(1, 2, 3, 8, 11, 16))
NINE = "abdefghij"


@st.composite
def concats(draw):
    shape = draw(SHAPES)
    axis = draw(axes(len(shape)))
    lengths = [draw(st.integers(1, 9)), *draw(st.lists(st.integers(0, 9), max_size=3))]
    inputs = {name: replaced(shape, axis, length) for name, length in zip(NINE, lengths, strict=False)}
    return "Concat", inputs, {"axis": axis}


@st.composite
def splits(draw):
    sizes, shape = [draw(st.integers(1, 9)), *draw(st.lists(st.integers(0, 9), max_size=4))], draw(SHAPES)
    axis = draw(axes(len(shape)))
    inputs = {"input": replaced(shape, axis, sum(sizes)), "split": integers(sizes)}
    op = draw(st.sampled_from(["Split", "SplitToSequence"][: len(sizes)]))
    return op, inputs, {"axis": axis}, [f"y{number}" for number in range(len(sizes))]


@st.composite
def slices(draw):
    shape = draw(SHAPES)
    chosen = draw(st.permutations(range(len(shape))))[: draw(st.integers(1, len(shape)))]
    steps = [draw(st.sampled_from([1, 1, -1, 2, -3, 2**31 - 1])) for _ in chosen]
    near = st.sampled_from([0, 1, 3, -9, -20, -(2**31)])
    far = st.sampled_from([-1, -2, 7, 20, 2**31 - 2])
    starts, ends = zip(*((draw(near), draw(far))[:: np.sign(step)] for step in steps), strict=True)
    bounds = {"starts": starts, "ends": ends, "axes": [axis - len(shape) for axis in chosen], "steps": steps}
    return "Slice", {"data": shape, **{name: integers(values) for name, values in bounds.items()}}


@st.composite
def repeats(draw):
    shape = draw(SHAPES)
    counts = [draw(st.sampled_from([1, 2, 3, 8])) for _ in shape]
    if draw(st.booleans()):
        return "Tile", {"input": shape, "repeats": integers(counts)}
    wanted = [count if extent == 1 else 1 for extent, count in zip(shape, counts, strict=True)]
    return "Expand", {"input": shape, "shape": integers([draw(st.integers(1, 3)), *wanted])}


@st.composite
def pads(draw):
    """onnxruntime reflects only once."""
    shape, mode = draw(SHAPES), draw(st.sampled_from(["constant", "reflect", "edge", "wrap"]))
    sides = []
    for extent in shape:
        crop = draw(st.integers(0, (extent - 1) // 2))
        wide = st.integers(0, extent - crop - 1 if mode == "reflect" else 9) | st.just(0)
        sides.append((-crop or draw(wide), draw(wide))[:: draw(st.sampled_from([1, -1]))])
    value = {"constant_value": ()} if draw(st.booleans()) else {}
    return "Pad", {"data": shape, **value}, {"pads": np.transpose(sides).ravel().tolist(), "mode": mode}


@st.composite
def triangles(draw):
    inputs = {"input": draw(shapes(2, 3, (1, 3, 8, 19))), "k": integers(draw(st.integers(-20, 20)))}
    return "Trilu", inputs, {"upper": draw(st.integers(0, 1))}


@st.composite
def reshapes(draw):
    shape = draw(shapes())
    ones = [axis for axis, extent in enumerate(shape) if extent == 1]
    added = draw(st.lists(st.integers(-len(shape) - 1, -1), min_size=1, max_size=2, unique=True))
    calls = [
        ("Reshape", {"data": shape, "shape": integers([0, -1, math.prod(shape[2:])])}),
        ("Flatten", {"input": shape}, {"axis": draw(st.integers(-len(shape), len(shape)))}),
        ("Squeeze", {"data": shape, **({"axes": integers(ones[1:])} if ones[1:] else {})}),
        ("Unsqueeze", {"data": shape, "axes": integers(added)}),
        ("Shape", {"data": shape}, {"start": draw(st.integers(-5, 0)), "end": draw(st.integers(-2, 5))}),
    ]
    return draw(st.sampled_from(calls))


@pytest.mark.parametrize("calls", [concats, splits, slices, repeats, pads, triangles, reshapes])
@given(data=st.data())
def test_the_reference_agrees_with_onnxruntime(registry, calls, data):
    op, *call = data.draw(calls())
    compare(registry.op(op), *call, rtol=0, atol=0)


@pytest.mark.parametrize("calls", [concats, splits, slices, repeats, pads, triangles])
@settings(max_examples=8)
@given(data=st.data(), dtype=WIDTHS)
def test_every_variant_moves_the_right_bits(engine, calls, data, dtype):
    op, *call = data.draw(calls())
    assume(any(port.tensor.size for port in make_case(engine.registry.op(op), *call).outputs.values()))
    run(engine, op, *call, dtype=dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int64"])
def test_vectors_survive_every_offset(engine, dtype):
    """Rows of 21 out of 26 start at every lane of both tensors, and at every distance between the two."""
    inputs = {"data": (65, 26), "starts": integers([1]), "ends": integers([22]), "axes": integers([1])}
    assert run(engine, "Slice", inputs, dtype=dtype, variant="runs")


@pytest.mark.parametrize(("buffers", "passes"), [(8, 2), (10, 1)])
def test_nine_inputs_fit_the_storage_buffers(engine, buffers, passes):
    call = {name: (3, 2 + number) for number, name in enumerate(NINE)}, {"axis": 1}
    with narrowed(engine, maxStorageBuffersPerShaderStage=buffers):
        plan = winner(engine, make_case(engine.registry.op("Concat"), *call)).plan
        assert len(plan.steps) == passes
        assert buffers > 8 or run(engine, "Concat", *call, variant="runs")


@pytest.mark.parametrize(
    ("op", "call", "dtype"),
    [
        ("Concat", ({"a": (61, 155), "b": (61, 3), "d": (61, 30)}, {"axis": 1}), "float16"),
        ("Pad", ({"data": (50, 61)}, {"pads": [3, 1, -2, 4], "mode": "wrap"}), "int64"),
        ("Split", ({"input": (99, 101)}, {"axis": 1, "num_outputs": 2}, ["y0", "y1"]), "float32"),
    ],
)
def test_tensors_past_the_binding_limit(engine, op, call, dtype):
    with narrowed(engine, features=False, maxStorageBufferBindingSize=16_000):
        assert run(engine, op, *call, dtype=dtype) == {"runs", "elements"}


@pytest.mark.parametrize(("buffers", "passes"), [(8, 1), (3, 3)])
def test_the_outputs_of_a_split_share_a_pass(engine, buffers, passes):
    call = {"input": (7, 34)}, {"axis": 1, "num_outputs": 5}, [f"y{number}" for number in range(5)]
    with narrowed(engine, maxStorageBuffersPerShaderStage=buffers):
        assert len(winner(engine, make_case(engine.registry.op("Split"), *call)).plan.steps) == passes
        assert run(engine, "Split", *call, dtype="float16") == {"runs", "elements"}


@pytest.mark.parametrize(
    ("lengths", "dtype", "variant"),
    [
        ((512, 512), "float32", "vectors"),
        ((508, 516), "float16", "runs"),
        ((20, 21), "float32", "elements"),
        ((4095, 1), "float32", "runs"),
        ((1, 1), "float32", "elements"),
    ],
)
def test_the_selector(engine, lengths, dtype, variant):
    inputs = {"a": (99, lengths[0]), "b": (99, lengths[1])}
    case = make_case(engine.registry.op("Concat"), inputs, {"axis": 1}, dtype=dtype)
    assert winner(engine, case).variant == variant


@given(shapes(2, 2), st.integers(-9, 9), st.booleans())
def test_trilu_counts_the_bytes_that_it_keeps(registry, shape, k, upper):
    case = make_case(registry.op("Trilu"), {"input": shape, "k": integers(k)}, {"upper": upper})
    kept = (np.triu if upper else np.tril)(np.ones(shape), k).sum()
    assert case.work.bytes == pytest.approx(4 * (math.prod(shape) + kept))


def bounds(**lists):
    return {"data": (4, 5), **{name: integers(values) for name, values in lists.items()}}


def constant(dtype, shape, values):
    return {}, {"value": {"dtype": dtype, "shape": shape, "values": values}}


@pytest.mark.parametrize(
    ("op", "call", "message"),
    [
        ("Concat", ({"a": (2, 3), "b": (3, 3)}, {"axis": 1}), "on every axis but 1"),
        ("Concat", ({"a": ()}, {"axis": 0}), "a is a scalar"),
        ("Split", ({"input": (5,), "split": integers([2, 2])}, {}, ["y0", "y1"]), "add up to 4"),
        ("Split", ({"input": (5,)}, {}, ["y0", "y1"]), "must give their shapes"),
        ("Split", ({"input": (5,), "split": integers([5])}, {}, ["y0", "y1"]), "outputs.y1"),
        ("SplitToSequence", ({"input": (5,), "split": integers(0)},), "cannot be 0"),
        ("Slice", (bounds(starts=[0], ends=[1], steps=[0]),), "a step cannot be 0"),
        ("Slice", (bounds(starts=[0, 0], ends=[1]),), "must hold 2"),
        ("Slice", (bounds(starts=[0, 0], ends=[1, 1], axes=[1, -1]),), "axis 1 twice"),
        ("Expand", ({"input": (3,), "shape": integers([2])},), "does not broadcast"),
        ("Tile", ({"input": (3,), "repeats": integers([2, 2])},), "a count for each"),
        ("Pad", ({"data": (3,)}, {"pads": [1]}), "1 begins and then 1 ends"),
        ("Pad", ({"data": (3,)}, {"pads": [-2, -2]}), "crop more"),
        ("Pad", ({"data": (3,)}, {"pads": [-3, 2], "mode": "edge"}), "has none to use"),
        ("Reshape", (bounds(shape=[-1, -1]),), "one -1"),
        ("Reshape", (bounds(shape=[3, -1]),), "does not fit"),
        ("Reshape", (bounds(shape=[4, 5, 0]),), "copies an extent"),
        ("Squeeze", (bounds(axes=[0]),), "the extent 1"),
        ("Unsqueeze", (bounds(axes=[0, -4]),), "twice"),
        ("Flatten", ({"input": (3,)}, {"axis": 2}), "from -1 to 1"),
        ("Trilu", ({"input": (3,)},), "rank 2 or more"),
        ("If", ({"cond": (), "then_value": (3,), "else_value": (4,)},), "must hold 3 elements"),
        ("Constant", ({}, {}), "must give one of"),
        ("Constant", constant("int8", [1], [128]), "from -128 to 127"),
        ("Constant", constant("float32", [2], [1]), "a flat list of 2"),
        ("Constant", constant("float32", [1], [[1]]), "must be a number"),
        ("Constant", constant("float32", [-1], []), r"shape\[0\]"),
        ("Constant", constant("real", [], [1]), "must be one of"),
    ],
)
def test_a_bad_call_is_refused(registry, op, call, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(op), *call)
