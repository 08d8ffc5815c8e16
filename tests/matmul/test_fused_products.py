import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._worker.check.dataset import case_dataset
from support.onnx_runtime import compare, make_case, run_case
from support.products import clean_variants, share_refused, wide_inputs
from support.rows import DTYPES

EXTENTS = st.sampled_from([4, 1, 7, 12, 33])
FLAG = st.integers(0, 1)
FACTORS = st.sampled_from([1.0, 0.5, -2.0, 0.0])


@st.composite
def matmuls(draw):
    name = draw(st.sampled_from(["FusedMatMul", "TransposeMatMul"]))
    m, k, n = (draw(EXTENTS) for _ in "mkn")
    batches = draw(st.sampled_from([((2,), (2,)), ((2, 1), (2, 3)), ((), ()), ((3,), ()), ((), (3,))]))
    moves = name == "FusedMatMul" and len(batches[0]) == len(batches[1]) > 0
    inputs, attrs = {}, {"alpha": draw(FACTORS)}
    for x, batch, sides in zip("AB", batches, ((m, k), (k, n)), strict=True):
        attrs[f"trans{x}"] = draw(FLAG)
        first, last = sides[::-1] if attrs[f"trans{x}"] else sides
        inputs[x] = (*batch, first, last) if batch or draw(FLAG) else (k,)
        if moves and draw(FLAG):
            inputs[x], attrs[f"transBatch{x}"] = (first, *batch, last), 1
    return name, inputs, attrs


@st.composite
def gemms(draw):
    m, k, n = (draw(EXTENTS) for _ in "mkn")
    attrs = {"alpha": draw(FACTORS), "beta": draw(FACTORS), "transA": draw(FLAG), "transB": draw(FLAG)}
    attrs["activation"] = draw(st.sampled_from(["Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid"]))
    attrs |= {"activation_alpha": 0.3, "activation_beta": 0.4}
    inputs = {"A": (k, m) if attrs["transA"] else (m, k), "B": (n, k) if attrs["transB"] else (k, n)}
    if draw(FLAG):
        inputs["C"] = draw(st.sampled_from([(n,), (), (m, 1), (m, n)]))
    return "FusedGemm", inputs, attrs


@settings(max_examples=100)
@given(matmuls() | gemms())
def test_references_agree_with_onnxruntime(registry, call):
    compare(registry.op(call[0]), *call[1:], atol=1e-5)


@pytest.mark.parametrize("bias", [{}, {"bias": (9,)}])
def test_gemm_fast_gelu_is_onnxruntimes_matmul_and_fast_gelu(registry, bias):
    def theirs(name, arrays):
        (result,) = run_case(registry.op(name), make_case(registry.op(name), arrays), arrays).values()
        return result

    op = registry.op("GemmFastGelu")
    dataset = case_dataset(op, make_case(op, {"X": (2, 5, 12), "W": (12, 9), **bias}))
    product = theirs("MatMul", {"a": dataset.inputs["X"], "b": dataset.inputs["W"]})
    want = theirs("FastGelu", {"X": product, **{name: dataset.inputs[name] for name in bias}})
    np.testing.assert_allclose(dataset.outputs["Y"].want, want, 1e-4, 1e-6)


@settings(max_examples=4)
@given(matmuls() | gemms(), DTYPES)
def test_any_call_is_right_and_clean(simulated, call, dtype):
    case = make_case(simulated.registry.op(call[0]), *call[1:], dtype=dtype)
    assert "tiled" in clean_variants(simulated, case)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("name", "a", "b", "attrs"),
    [
        ("FusedMatMul", "A", "B", {"alpha": 0.125}),
        ("FusedGemm", "A", "B", {"activation": "Tanh"}),
        ("GemmFastGelu", "X", "W", {}),
    ],
)
def test_the_tolerance_refuses_a_lost_term(registry, name, a, b, attrs, dtype):
    op = registry.op(name)
    case = make_case(op, {a: (16, 2048), b: (2048, 16)}, attrs, dtype=dtype)
    inputs = wide_inputs(op, case)
    assert share_refused(op, case, "Y", op.reference(inputs, op.attrs(**attrs))) == 0
    inputs[a][:, -1] = 0
    assert share_refused(op, case, "Y", op.reference(inputs, op.attrs(**attrs))) > 0.7


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "message"),
    [
        (
            "FusedMatMul",
            {"A": (2, 3), "B": (3, 4)},
            {"transB": 1},
            "inputs.B.shape.*4 elements here and 3 in A",
        ),
        ("FusedMatMul", {"A": (), "B": (3, 4)}, {}, "inputs.A.shape.*scalar"),
        ("FusedMatMul", {"A": (2, 2, 3), "B": (3, 4)}, {"transBatchA": 1}, "attrs.transBatchA.*one rank"),
        ("FusedGemm", {"A": (2, 2, 3), "B": (3, 4)}, {}, "inputs.A.shape.*rank 2"),
        ("FusedGemm", {"A": (2, 3), "B": (3, 4), "C": (3,)}, {}, "inputs.C.shape.*does not broadcast"),
        ("FusedGemm", {"A": (2, 3), "B": (3, 4)}, {"activation": "Gelu"}, "attrs.activation"),
        ("GemmFastGelu", {"X": (2, 3), "W": (3,)}, {}, "inputs.W.shape.*rank 2"),
        ("GemmFastGelu", {"X": (2, 3), "W": (3, 4), "bias": (2, 4)}, {}, "inputs.bias.shape.*rank 1"),
    ],
)
def test_bad_input_is_refused(registry, name, inputs, attrs, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), inputs, attrs)
