"""The references against onnxruntime, the tolerances against wrong recurrences, and the refusals."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._load.cases.calls import call_of
from kconsole._worker.check.dataset import case_dataset
from kconsole_ops.linear_attention import attention_ops, recurrence
from support.onnx_runtime import compare, make_case

RULES = st.sampled_from(["linear", "gated", "delta", "gated_delta"])
SIZES = st.integers(1, 9)
LENGTHS = st.lists(st.integers(1, 6), min_size=1, max_size=4)
ACTIVATIONS = st.sampled_from(["none", "silu", "swish"])
FEW = settings(max_examples=25)


def heads_call(rule, heads, batch, length, key_size, value_size, by_key=False, window=0):
    queries, keys, values = heads
    widths = {"queryT": queries * key_size, "keyT": keys * key_size, "valueT": values * value_size}
    widths |= {"decayT": values * key_size**by_key} if "gated" in rule else {}
    widths |= {"betaT": 1 if by_key else values} if "delta" in rule else {}
    inputs = {port: (batch, length, width) for port, width in widths.items()}
    inputs["pastStateT"] = (*[window] * bool(window), batch, values, key_size, value_size)
    attrs = {"q_num_heads": queries, "kv_num_heads": values, "update_rule": rule}
    return inputs, attrs | ({"state_window": window} if window else {})


@FEW
@given(
    RULES,
    st.sampled_from([(2, 2, 2), (6, 2, 2), (2, 2, 6), (4, 1, 2), (1, 2, 4)]),
    st.tuples(*[SIZES] * 4),
    st.booleans(),
)
def test_linear_attention_agrees_with_onnxruntime(registry, rule, heads, extents, by_key):
    compare(registry.op("com.microsoft.LinearAttention"), *heads_call(rule, heads, *extents, by_key))


@FEW
@given(
    RULES,
    LENGTHS,
    st.tuples(SIZES, SIZES),
    st.sampled_from(["none", "softplus", "kda"]),
    st.tuples(*[st.booleans()] * 3),
)
def test_gated_delta_net_agrees_with_onnxruntime(registry, rule, lengths, sizes, gate, flags):
    (key_size, value_size), (by_key, normalises, sigmoid), tokens = sizes, flags, sum(lengths)
    inputs = dict.fromkeys(("queryT", "keyT"), (tokens, 2, key_size)) | {"valueT": (tokens, 4, value_size)}
    inputs |= {
        "cuSeqlensT": np.cumsum([0, *lengths]),
        "initialStateT": (len(lengths), 4, value_size, key_size),
    }
    attrs = {"update_rule": rule, "qk_l2_norm": int(normalises)}
    if "gated" in rule:
        each = (4, key_size) if by_key else (4,)
        inputs |= {"decayT": (tokens, *each)} | ({"aLogT": (4,), "dtBiasT": each} if gate != "none" else {})
        attrs["gate_activation"] = gate
    if "delta" in rule:
        inputs["betaT"], attrs["beta_activation"] = (tokens, 4), "sigmoid" if sigmoid else "none"
    compare(registry.op("GatedDeltaNet"), inputs, attrs, ["outputT", "finalStateT"])


def test_tiny_keys_are_normalised_as_by_onnxruntime(registry):
    vectors = np.array([0, 0, 1e-7, 0, 1e-6, 2e-6, 1e-3, 0], np.float32).reshape(1, 4, 1, 2)
    inputs = {"queryT": vectors, "keyT": vectors, "valueT": (1, 4, 1, 3), "initialStateT": (1, 1, 3, 2)}
    compare(registry.op("GatedDeltaNet"), inputs, {"update_rule": "linear", "qk_l2_norm": 1})


def convolution_call(batch, channels, length, taps, last, dilation, window=0):
    def laid(tokens):
        return (batch, tokens, channels) if last else (batch, channels, tokens)

    inputs = {"inputT": laid(length), "weightT": (channels, 1, taps), "biasT": (channels,)}
    inputs["pastStateT"] = (*[window] * bool(window), *laid((taps - 1) * dilation))
    return inputs, {"channels_last": int(last), "dilation": dilation, "state_window": window}


@FEW
@given(st.tuples(*[SIZES] * 4, st.booleans(), st.integers(1, 3)), ACTIVATIONS)
def test_the_convolution_agrees_with_onnxruntime(registry, call, activation):
    inputs, attrs = convolution_call(*call)
    compare(registry.op("com.microsoft.CausalConvWithState"), inputs, attrs | {"activation": activation})


@FEW
@given(LENGTHS, SIZES, SIZES, st.integers(1, 3), st.integers(1, 8), ACTIVATIONS)
def test_the_packed_convolution_agrees_with_onnxruntime(
    registry, lengths, channels, taps, dilation, capacity, activation
):
    inputs = {"inputT": (sum(lengths), channels), "weightT": (channels, 1, taps), "biasT": (channels,)}
    inputs |= {"cumulativeSequenceLengthT": np.cumsum([0, *lengths]), "captureCountT": (len(lengths),)}
    inputs["initialStateT"] = (len(lengths), channels, (taps - 1) * dilation)
    attrs = {"dilation": dilation, "state_update_capacity": capacity, "activation": activation}
    compare(
        registry.op("VarlenCausalConvWithState"), inputs, attrs, ["outputT", "finalStateT", "stateUpdateT"]
    )


@pytest.mark.parametrize("length", [2, 6])
@pytest.mark.parametrize("name", ["LinearAttention", "CausalConvWithState"])
def test_each_slot_of_a_window_is_onnxruntimes_state_after_that_token(registry, name, length):
    """Its CPU provider has no window of its own."""
    op = registry.op(f"com.microsoft.{name}")
    if name == "LinearAttention":
        shapes, attrs = heads_call("gated_delta", (2, 2, 2), 2, length, 4, 3, window=4)
    else:
        shapes, attrs = convolution_call(2, 3, length, 3, True, 2, window=4)
    dataset = case_dataset(op, make_case(op, shapes, attrs))
    for slot, state in enumerate(dataset.outputs["presentStateT"].want):
        if (tokens := length - 3 + slot) < 1:
            assert not state.any()
            continue
        inputs = {p: a if p in ("weightT", "biasT") else a[:, :tokens] for p, a in dataset.inputs.items()}
        inputs["pastStateT"] = dataset.inputs["pastStateT"][-1]
        theirs = compare(op, inputs, attrs | {"state_window": 0})["presentStateT"]
        np.testing.assert_allclose(state, theirs, atol=1e-5)


@pytest.mark.parametrize("rule", ["linear", "gated_delta"])
@pytest.mark.parametrize("fault", ["a lost token", "a lost row"])
def test_the_tolerance_of_a_long_sequence_refuses_one_lost_term(registry, rule, fault):
    op = registry.op("com.microsoft.LinearAttention")
    case = make_case(op, *heads_call(rule, (1, 1, 1), 1, 1024, 128, 8))
    call = call_of(case, op)
    inputs = {port: array.astype(np.float64) for port, array in case_dataset(op, case).inputs.items()}
    r, wrong = attention_ops._windowed(call.inputs, call.attrs), {p: a.copy() for p, a in inputs.items()}
    if fault == "a lost token":
        wrong["keyT"][0, -20] = 0
    else:
        wrong["queryT"][..., -1] = 0
    error = np.abs(recurrence.run(r, wrong)[0] - recurrence.run(r, inputs)[0])[-20:]
    assert np.mean(error > recurrence.run(r, inputs, errors=True)[0][-20:]) > 0.8


HEADS = heads_call("gated_delta", (2, 2, 2), 1, 3, 4, 5)
NET = dict.fromkeys(("queryT", "keyT", "valueT"), (6, 2, 4)), {"update_rule": "linear"}
PACKED = (
    {
        "inputT": (5, 2),
        "weightT": (2, 1, 3),
        "initialStateT": (2, 2, 2),
        "cumulativeSequenceLengthT": np.array([0, 2, 5]),
    },
    {},
)
CONVOLUTION = convolution_call(1, 2, 5, 3, False, 1)


@pytest.mark.parametrize(
    ("name", "call", "inputs", "attrs", "message"),
    [
        ("ai.onnx.LinearAttention", HEADS, {}, {"q_num_heads": 3}, "multiple of kv_num_heads"),
        ("ai.onnx.LinearAttention", HEADS, {}, {"kv_num_heads": 0}, "at least 1"),
        ("ai.onnx.LinearAttention", HEADS, {}, {"v_num_heads": 3}, "v_num_heads"),
        ("ai.onnx.LinearAttention", HEADS, {}, {"update_rule": "gated"}, "betaT.*must be left out"),
        ("ai.onnx.LinearAttention", HEADS, {"decayT": None}, {}, "decayT.*is needed"),
        ("ai.onnx.LinearAttention", HEADS, {"queryT": (1, 3, 7)}, {}, "multiple of its 2 heads"),
        ("ai.onnx.LinearAttention", HEADS, {"pastStateT": (1, 2, 5, 4)}, {}, r"must be \[1, 2, 4, 5\]"),
        ("com.microsoft.LinearAttention", HEADS, {}, {"state_window": 9}, "from 0 to 8"),
        ("com.microsoft.LinearAttention", HEADS, {"keyT": ()}, {}, r"must be \[1, 3, 8\]"),
        ("GatedDeltaNet", NET, {}, {}, "number of sequences"),
        ("GatedDeltaNet", NET, {"initialStateT": (4, 2, 4, 4)}, {}, "divisor of the 6 tokens"),
        ("GatedDeltaNet", NET, {"cuSeqlensT": np.array([0, 7, 6])}, {}, "must rise from 0"),
        (
            "GatedDeltaNet",
            NET,
            {"decayT": (6, 2)},
            {"update_rule": "gated", "gate_activation": "qwen"},
            "aLogT",
        ),
        (
            "com.microsoft.CausalConvWithState",
            CONVOLUTION,
            {"weightT": (2, 1, 0)},
            {},
            r"must be \[2, 1, 1\]",
        ),
        ("com.microsoft.CausalConvWithState", CONVOLUTION, {}, {"dilation": 0}, "at least 1"),
        ("com.microsoft.CausalConvWithState", CONVOLUTION, {}, {"ndim": 2}, "ndim"),
        (
            "VarlenCausalConvWithState",
            PACKED,
            {"cumulativeSequenceLengthT": np.array([0, 0, 5])},
            {},
            "at least 1",
        ),
        ("VarlenCausalConvWithState", PACKED, {}, {"state_update_capacity": 2}, "captureCountT.*is needed"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(registry, name, call, inputs, attrs, message):
    inputs = {port: given for port, given in (call[0] | inputs).items() if given is not None}
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), inputs, call[1] | attrs)
