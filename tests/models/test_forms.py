"""Nodes whose cases differ from them. The reference on the case must give what onnxruntime did."""

import ml_dtypes
import numpy as np
import pytest

from support.onnx_models import assert_references_agree, captured, node, normal, save

X = normal(2, 4, 5, 6)
BIG = 2**63 - 1
CODES = np.random.default_rng(0).integers(0, 16, (5, 48))
SCALES = np.abs(normal(5, 3))


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


# The op, its opset, its inputs, and its attributes.
FORMS = [
    ("Softmax", 11, [X], {}),
    ("Softmax", 11, [X], {"axis": -2}),
    ("LogSoftmax", 12, [X], {"axis": 0}),
    ("Hardmax", 11, [X], {"axis": 2}),
    ("Softmax", 13, [X], {"axis": 1}),
    ("Softmax", 13, [X.astype(np.float16)], {}),
    ("MatMul", 13, [X.astype(np.float16), normal(6, 3).astype(np.float16)], {}),
    ("ReduceMean", 11, [X], {"axes": [-1]}),
    ("ReduceSum", 13, [X, ints(1)], {"keepdims": 0}),
    ("ReduceSum", 13, [X, ints()], {"noop_with_empty_axes": 1}),
    ("CumSum", 11, [X, np.int64(-1)], {}),
    ("Clip", 9, [X], {"min": -0.5}),
    ("Add", 14, [ints(-3, 2**30), ints(5, 6)], {}),
    ("Pad", 9, [X], {"pads": [0, 0, 1, 2, 0, 0, 2, 1], "value": 1.5}),
    ("Pad", 18, [X, ints(1, 2), floats(3), ints(-2)], {}),
    ("Slice", 9, [X], {"starts": [1], "ends": [BIG], "axes": [2]}),
    ("Slice", 13, [X, ints(BIG), ints(-BIG), ints(3), ints(-2)], {}),
    ("Split", 11, [X], {"axis": 1, "split": [4]}),
    ("TopK", 9, [X], {"k": 2}),
    ("TopK", 11, [X, ints(3)], {"axis": 2}),
    ("Cast", 13, [X * 10], {"to": 7}),
    ("Upsample", 7, [X], {"scales": [1.0, 1.0, 2.0, 3.0]}),
    ("Resize", 10, [X, floats(1, 1, 1.5, 2)], {}),
    ("Resize", 10, [X, floats(1, 1, 0.6, 0.7)], {}),
    ("Resize", 10, [X, floats(1, 1, 2, 2)], {"mode": "linear"}),
    ("Resize", 11, [X, floats(), floats(), ints(2, 4, 7, 3)], {"mode": "linear"}),
    ("GridSample", 16, [X, normal(2, 3, 3, 2)], {"mode": "bicubic"}),
    ("GroupNormalization", 18, [X, floats(1, 2), floats(3, 4)], {"num_groups": 2}),
    ("BatchNormalization", 7, [X, *np.abs(normal(4, 4))], {"momentum": 0.5, "spatial": 1}),
    ("RoiAlign", 10, [X, floats([0, 1, 4, 3]), ints(1)], {"output_height": 2, "output_width": 2}),
    ("DFT", 17, [normal(2, 8, 4, 1)], {}),
    ("Dropout", 10, [X], {"ratio": 0.3}),
    ("GRU", 14, [normal(3, 2, 4), normal(1, 15, 4), normal(1, 15, 5)], {"hidden_size": 5}),
    *(
        (
            "com.microsoft.GatherBlockQuantized",
            21,
            [(CODES - shift).astype(dtype), ints([4, -1], [0, 2]), SCALES, *points],
            {"block_size": 16},
        )
        for dtype, shift in ((ml_dtypes.uint4, 0), (ml_dtypes.int4, 8))
        for points in ([], [(CODES[:, :3] - shift).astype(dtype)])
    ),
]


@pytest.mark.parametrize(("op", "opset", "arrays", "attrs"), FORMS, ids=[f"{f[0]}-{f[1]}" for f in FORMS])
def test_form(op, opset, arrays, attrs, tmp_path, registry):
    """One input is the model's, so that the node is not folded."""
    values = {f"v{place}": np.asarray(array) for place, array in enumerate(arrays)}
    outputs = "y indices" if op == "TopK" else "y"
    call = node(op, " ".join(values), outputs, **attrs)
    name = next(name for name, array in values.items() if array.dtype.isbuiltin == 1)
    given = values.pop(name)
    path = save(tmp_path / "net.onnx", [call], {name: (given.dtype, given.shape)}, values, opset=opset)
    summary, cases = captured(path, registry, inputs={name: given})
    assert (summary.unserved, len(cases)) == ((), 1)
    assert_references_agree(cases, registry)


def test_a_value_that_no_dtype_of_the_op_holds_is_a_reason(tmp_path, registry):
    path = save(
        tmp_path / "net.onnx", [node("Add", "x big", "y")], {"x": ("int64", [2])}, {"big": ints(2**40)}
    )
    summary, _ = captured(path, registry)
    assert [group.reason for group in summary.unserved] == ["its int64 values are not exact in int32"]
