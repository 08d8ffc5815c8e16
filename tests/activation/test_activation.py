import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support import random_calls
from support.onnx_runtime import compare, make_case
from support.random_calls import inputs_and_outputs, random_shape, rolled, some_of

MS = "com.microsoft."


def fast_gelu(chance):
    x = random_shape(chance, 1, 3)
    return ({"X": x} | some_of(chance, {"bias": x[-1:]}),)


def bias_gelu(chance):
    x = random_shape(chance, 1, 3)
    return ({"A": x, "B": x[-1:]},)


def split_gelu(chance):
    *rows, half = random_shape(chance, 3)
    return ({"X": (*rows, 2 * half), "bias": (2 * half,)},)


def bias_add(chance):
    x = random_shape(chance, 3)
    return ({"X": x, "bias": x[-1:], "skip": x},)


def gated_add(chance):
    x = random_shape(chance, 1, 3)
    return ({"X": x, "Y": x, "gate": (*x[:-1], 1)},)


def attention_gate(chance):
    x = random_shape(chance, 3)
    inputs = {"aT": x, "dtBiasT": x[-1:], "decayScaleT": x[-1:]} | some_of(chance, {"bT": x})
    return inputs, {}, ["decayT", "betaT"][: len(inputs) - 2]


def swiglu(chance):
    return dict.fromkeys("ab", random_shape(chance, 0, 3)), some_of(chance, {"alpha": chance.uniform(-2, 2)})


IN_ONNXRUNTIME = {
    f"{MS}Gelu": lambda chance: ({"X": random_shape(chance, 0, 3)},),
    f"{MS}QuickGelu": lambda chance: ({"X": random_shape(chance, 1, 3)}, {"alpha": chance.uniform(-2, 2)}),
    f"{MS}FastGelu": fast_gelu,
    f"{MS}BiasGelu": bias_gelu,
    f"{MS}GatedAdd": gated_add,
    f"{MS}LinearAttentionGate": attention_gate,
}
CALLS = IN_ONNXRUNTIME | {f"{MS}BiasSplitGelu": split_gelu, f"{MS}BiasAdd": bias_add, "SwiGLU": swiglu}


@pytest.mark.parametrize("name", IN_ONNXRUNTIME)
def test_references_agree_with_onnxruntime(registry, name):
    random_calls.agree_with_onnxruntime(registry.op(name), CALLS[name], atol=1e-6)


def test_the_split_gelu_gates_its_first_half_by_onnxruntimes_gelu_of_the_second(registry):
    given, want = inputs_and_outputs(registry.op(f"{MS}BiasSplitGelu"), {"X": (2, 3, 10), "bias": (10,)})
    x, bias = given["X"], given["bias"]
    gate = compare(registry.op(f"{MS}BiasGelu"), {"A": x[..., 5:], "B": bias[5:]}, atol=1e-6)["C"]
    np.testing.assert_allclose(want["Y"], (x[..., :5] + bias[:5]) * gate, 1e-4, 1e-5)


def test_the_float16_swiglu_is_its_function_body_in_float16(registry):
    inputs = dict.fromkeys("ab", (500,))
    given, want = inputs_and_outputs(registry.op("SwiGLU"), inputs, {"alpha": 0.7}, dtype="float16")
    scaled = np.float16(0.7) * given["a"]
    sigmoid = (1 / (1 + np.exp(-scaled.astype(float)))).astype(np.float16)
    np.testing.assert_array_equal(want["y"], given["a"] * sigmoid * given["b"], strict=True)


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=4)
@given(chance=st.randoms(use_true_random=True))
def test_any_shape_and_tunable(engine, name, chance):
    random_calls.passes_with_any_tunables(engine, name, CALLS[name], chance)


@pytest.mark.parametrize(
    ("name", "inputs"),
    [
        ("BiasGelu", {"A": (301, 7), "B": (7,)}),
        ("BiasSplitGelu", {"X": (1, 200, 14), "bias": (14,)}),
        ("GatedAdd", {"X": (1100, 3), "Y": (1100, 3), "gate": (1100, 1)}),
    ],
)
def test_tensors_past_the_binding_limit_run_in_windows(engine, name, inputs):
    random_calls.passes_in_windows(engine, MS + name, inputs)


X, ROW = (2, 8, 64), (64,)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("name", "inputs", "slip"),
    [
        (f"{MS}FastGelu", {"X": X, "bias": ROW}, {"bias": np.zeros_like}),
        (f"{MS}BiasGelu", {"A": X, "B": ROW}, {"B": rolled}),
        (f"{MS}QuickGelu", {"X": X}, {"alpha": 1.6}),
        (f"{MS}BiasSplitGelu", {"X": X, "bias": ROW}, {"bias": lambda bias: bias * (np.arange(64) >= 32)}),
        (f"{MS}BiasAdd", {"X": X, "bias": ROW, "skip": X}, {"bias": np.zeros_like}),
        (f"{MS}GatedAdd", {"X": X, "Y": X, "gate": (2, 8, 1)}, {"gate": rolled}),
        (f"{MS}LinearAttentionGate", {"aT": X, "dtBiasT": ROW, "decayScaleT": ROW}, {"dtBiasT": rolled}),
        ("SwiGLU", {"a": X, "b": X}, {"alpha": 1.1}),
    ],
)
def test_the_tolerance_refuses_a_slip(registry, name, inputs, slip, dtype):
    assert random_calls.refused_share(registry.op(name), inputs, {}, slip, dtype) > 0.7


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        (f"{MS}FastGelu", {"X": X, "bias": (8,)}, r"bias.shape: must be \[64\], not \[8\]"),
        (f"{MS}BiasGelu", {"A": (), "B": (1,)}, "A.shape: must have rank 1 or more"),
        (f"{MS}BiasSplitGelu", {"X": (1, 2, 5), "bias": (5,)}, "must be even, not 5"),
        (f"{MS}BiasAdd", {"X": ROW, "bias": ROW, "skip": ROW}, "must have rank 3, not 1"),
        (f"{MS}GatedAdd", {"X": X, "Y": X, "gate": X}, r"gate.shape: must be \[2, 8, 1\]"),
        ("SwiGLU", {"a": X, "b": ROW}, "inputs.b.shape"),
    ],
)
def test_bad_calls_are_refused(registry, name, inputs, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), inputs)


def test_beta_needs_its_input(registry):
    inputs = {"aT": X, "dtBiasT": ROW, "decayScaleT": ROW}
    with pytest.raises(InputError, match="betaT: needs the input bT"):
        make_case(
            registry.op(f"{MS}LinearAttentionGate"), inputs, {}, {"decayT": {}, "betaT": {"shape": list(X)}}
        )
