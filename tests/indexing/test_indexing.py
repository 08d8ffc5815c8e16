from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._worker.check.dataset import case_dataset
from support.copies import WIDTHS, axes, integers, replaced, run, shapes
from support.hidden_faults import SANITIZE
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, winner

REDUCTIONS = ["none", "add", "mul", "min", "max"]
WILD = integers([2**31 - 1, -(2**31), 5, -6, 2**30, -(2**30), 4, -5])
"""For an axis of 5, only the last two are inside."""


@st.composite
def gathers(draw):
    data = draw(shapes())
    return "Gather", {"data": data, "indices": draw(shapes(0, 2))}, {"axis": draw(axes(len(data)))}


@st.composite
def by_element(draw):
    data = draw(shapes())
    axis = draw(axes(len(data)))
    indices = replaced([draw(st.integers(1, extent)) for extent in data], axis, draw(st.integers(1, 9)))
    if draw(st.booleans()):
        return "GatherElements", {"data": data, "indices": indices}, {"axis": axis}
    attrs = {"axis": axis, "reduction": draw(st.sampled_from(REDUCTIONS))}
    return "ScatterElements", {"data": data, "indices": indices, "updates": indices}, attrs


@st.composite
def by_tuple(draw):
    data, places = draw(shapes()), draw(shapes(0, 2))
    depth = draw(st.integers(1, len(data)))
    if draw(st.booleans()):
        batch = draw(shapes(0, 2))
        inputs = {"data": batch + data, "indices": (*batch, *places, depth)}
        return "GatherND", inputs, {"batch_dims": len(batch)}
    inputs = {"data": data, "indices": (*places, depth), "updates": places + data[depth:]}
    return "ScatterND", inputs, {"reduction": draw(st.sampled_from(REDUCTIONS))}


@st.composite
def sequences(draw):
    shape = draw(shapes(2, 4))
    if draw(st.booleans()):
        batch = draw(st.integers(0, 1))
        inputs = {"input": shape, "sequence_lens": (shape[batch],)}
        return "ReverseSequence", inputs, {"batch_axis": batch, "time_axis": 1 - batch}
    axis = draw(st.integers(1, len(shape) - 1))
    update = replaced(shape, axis, draw(st.integers(1, shape[axis])))
    attrs = {"axis": axis, "mode": draw(st.sampled_from(["linear", "circular"]))}
    return "TensorScatter", {"past": shape, "update": update, "writeIndices": shape[:1]}, attrs


@st.composite
def one_hots(draw):
    if draw(st.booleans()):
        return "EyeLike", {"input": draw(shapes(2, 2, (1, 3, 8, 19)))}, {"k": draw(st.integers(-20, 20))}
    indices = draw(shapes(1, 3))
    inputs = {"indices": indices, "depth": integers(draw(st.integers(1, 20))), "values": (2,)}
    return "OneHot", inputs, {"axis": draw(axes(len(indices) + 1))}


CALLS = [gathers, by_element, by_tuple, sequences, one_hots]


@pytest.mark.parametrize("calls", CALLS)
@given(data=st.data())
def test_the_reference_agrees_with_onnxruntime(registry, calls, data):
    op, *call = data.draw(calls())
    compare(registry.op(op), *call)


@pytest.mark.parametrize("calls", CALLS)
@settings(max_examples=8)
@given(data=st.data(), dtype=WIDTHS)
def test_every_variant_gives_the_reference(engine, calls, data, dtype):
    op, *call = data.draw(calls())
    run(engine, op, *call, dtype=dtype)


@pytest.mark.parametrize("reduction", REDUCTIONS[1:])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint32", "bool", "int64"])
def test_each_reduction_of_duplicates(engine, dtype, reduction):
    inputs = {"data": (30,), "indices": (70,), "updates": (70,)}
    ran = run(engine, "ScatterElements", inputs, {"reduction": reduction}, dtype=dtype)
    assert ran == ({"lists"} if dtype == "int64" else {"lists", "atomics"})


@pytest.mark.parametrize("reduction", ["add", "mul"])
def test_the_tolerance_does_not_hide_a_lost_update(registry, reduction):
    op, updates = registry.op("ScatterElements"), np.full(1000, 1.01, np.float32)
    inputs = {"data": np.ones(2, np.float32), "indices": integers([0] * 1000), "updates": updates}
    expected = case_dataset(op, make_case(op, inputs, {"reduction": reduction})).outputs["output"]
    lost = 1.01 if reduction == "add" else expected.want[0] / 101
    assert 0 < expected.rule.each[0] < lost / 10
    assert expected.rule.each[1] == 0


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("Gather", {"data": (5, 8), "indices": WILD}, {}),
        ("GatherND", {"data": (5, 5, 3), "indices": np.stack([WILD, np.roll(WILD, 1)], -1)}, {}),
        ("ScatterND", {"data": (5, 4), "indices": WILD[:, None], "updates": (8, 4)}, {}),
        ("ScatterElements", {"data": (5,), "indices": WILD, "updates": (8,)}, {"reduction": "add"}),
        ("ReverseSequence", {"input": (5, 8, 4), "sequence_lens": WILD}, {}),
        ("TensorScatter", {"past": (8, 5, 4), "update": (8, 2, 4), "writeIndices": WILD}, {}),
        ("OneHot", {"indices": WILD, "depth": integers(5), "values": (2,)}, {}),
    ],
)
def test_no_index_makes_a_kernel_leave_its_tensor(engine, op, inputs, attrs):
    case = make_case(engine.registry.op(op), inputs, attrs)
    results = engine.results([case], replace(SANITIZE, variant="all"))
    assert {(result.status, result.reason, *result.findings) for result in results} == {("pass", None)}


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "dtype", "count"),
    [
        ("Gather", {"data": (301, 37), "indices": (290,)}, {}, "float16", 2),
        ("GatherElements", {"data": (5, 999), "indices": (5, 999)}, {}, "float32", 1),
        ("Scatter", {"data": (9001,), "indices": (5000,), "updates": (5000,)}, {}, "float16", 2),
        (
            "ScatterND",
            {"data": (4500,), "indices": (900, 1), "updates": (900,)},
            {"reduction": "add"},
            "int32",
            2,
        ),
    ],
)
def test_tensors_past_the_binding_limit(engine, op, inputs, attrs, dtype, count):
    with narrowed(engine, features=False, maxStorageBufferBindingSize=16_000):
        assert len(run(engine, op, inputs, attrs, dtype=dtype)) == count


@pytest.mark.parametrize(
    ("data", "rows", "reduction", "variant"),
    [
        ((9999, 64), 5, "none", "owners"),
        ((9999,), 9999, "none", "owners"),
        ((9999,), 5, "none", "atomics"),
        ((9999, 64), 999, "add", "lists"),
        ((9999, 2), 999, "add", "atomics"),
    ],
)
def test_the_selector_of_the_scatters(engine, data, rows, reduction, variant):
    inputs = {"data": data, "indices": (rows, 1), "updates": (rows, *data[1:])}
    case = make_case(engine.registry.op("ScatterND"), inputs, {"reduction": reduction})
    assert winner(engine, case).variant == variant


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("Gather", {"data": (3,), "indices": (2,)}, {"axis": 1}, "from -1 to 0 for this data"),
        ("GatherElements", {"data": (3, 2), "indices": (2, 3)}, {}, "no larger on any axis but 0"),
        ("GatherND", {"data": (3, 2), "indices": (2, 3)}, {}, "only 2 axes"),
        ("GatherND", {"data": (3, 2), "indices": (2, 1)}, {"batch_dims": 1}, "begin with the batch"),
        ("GatherND", {"data": (3, 2), "indices": (1,)}, {"batch_dims": 1}, "from 0 to 0"),
        ("ScatterND", {"data": (3, 2), "indices": (4, 1), "updates": (4,)}, {}, r"must be \[4, 2\]"),
        ("TensorScatter", {"past": (3, 2), "update": (3, 2)}, {}, "which is the batch"),
        ("TensorScatter", {"past": (3, 2), "update": (3, 3)}, {"axis": 1}, "or shorter"),
        ("ReverseSequence", {"input": (3, 2), "sequence_lens": (3,)}, {}, r"must be \[2\]"),
        ("ReverseSequence", {"input": (3, 2), "sequence_lens": (3,)}, {"batch_axis": 0}, "must differ"),
        ("OneHot", {"indices": (3,), "depth": integers(0), "values": (2,)}, {}, "1 or more"),
        ("OneHot", {"indices": (3,), "depth": integers(2), "values": (3,)}, {}, "off and on"),
        ("EyeLike", {"input": (3, 3)}, {"dtype": 0}, "a dtype's number"),
    ],
)
def test_a_bad_call_is_refused(registry, op, inputs, attrs, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(op), inputs, attrs)
