"""Holds the references against onnxruntime's CPU provider, with no device."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from kconsole._load.onnx.schemas import positions, schema_of
from kconsole._worker.check.dataset import case_dataset
from support import attention_calls as calls
from support.onnx_runtime import compare, make_case

SEEDS = range(12)


def dataset_of(op, call, seed):
    case = make_case(op, *call, seed=seed)
    return case, case_dataset(op, case)


def run_in_place(op, case, arrays):
    """Runs a com.microsoft op with its outputs bound, so that a cache is updated in its own buffer."""
    schema, helper = schema_of(op.name, 1), onnx.helper
    inputs = {at: port for port, at in positions(op.inputs, schema.inputs).items() if port in arrays}
    outputs = {at: port for port, at in positions(op.outputs, schema.outputs).items() if port in case.outputs}
    given = {name: np.array(array, order="C") for name, array in arrays.items()}
    tensors = {f"{name}.out": port.tensor for name, port in case.outputs.items()}
    results = {
        name: given[t.shares] if t.shares else np.zeros(t.shape, t.dtype) for name, t in tensors.items()
    }
    node = helper.make_node(
        op.name.rpartition(".")[2],
        [inputs.get(at, "") for at in range(max(inputs) + 1)],
        [f"{outputs[at]}.out" if at in outputs else "" for at in range(max(outputs) + 1)],
        domain="com.microsoft",
        **case.raw["attrs"],
    )
    declared = (
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(a.dtype), None)
            for n, a in side.items()
        ]
        for side in (given, results)
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph([node], "call", *declared), opset_imports=opsets, ir_version=10
    )
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    binding = session.io_binding()
    for bind, side in ((binding.bind_input, given), (binding.bind_output, results)):
        for name, array in side.items():
            bind(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    session.run_with_iobinding(binding)
    return {name.removesuffix(".out"): array for name, array in results.items()}


def assert_close(want, got, name=""):
    np.testing.assert_allclose(np.asarray(want, float), got, 1e-4, 1e-4, err_msg=name)


def assert_same_in_place(op, call, seed):
    case, dataset = dataset_of(op, call, seed)
    for name, got in run_in_place(op, case, dataset.inputs).items():
        want = dataset.outputs[name].want
        if case.attrs.get("sliding_window_cache") and name.startswith("present"):
            # onnxruntime leaves the rows after a short sequence open.
            got = got * (np.arange(got.shape[2]) <= dataset.inputs["seqlensKT"][:, None])[:, None, :, None]
            want = want * (np.arange(got.shape[2]) <= dataset.inputs["seqlensKT"][:, None])[:, None, :, None]
        assert_close(want, got, f"{name}, seed {seed}")


@pytest.mark.parametrize("name", ["ai.onnx.Attention", "MultiHeadAttention", "QAttention"])
def test_ops_with_outputs_of_their_own(registry, name):
    for seed in SEEDS:
        compare(registry.op(name), *calls.CALLS[name](calls.Chooser(seed)), seed=seed)


@pytest.mark.parametrize("name", ["DecoderMaskedMultiHeadAttention", "SparseAttention"])
def test_ops_that_update_a_cache_in_place(registry, name):
    for seed in SEEDS:
        assert_same_in_place(registry.op(name), calls.CALLS[name](calls.Chooser(seed)), seed)


@pytest.mark.parametrize(
    ("mode", "bits"),
    [(mode, 0) for mode in calls.CACHE_MODES] + [("growing", 8), ("sliding", 8), ("fixed", 4), ("shared", 4)],
)
def test_every_cache_mode(registry, mode, bits):
    for seed in range(6):
        assert_same_in_place(
            registry.op("GroupQueryAttention"), calls.grouped(calls.Chooser(seed), mode, bits), seed
        )


def test_norm_weights_are_rms_norms_before_the_op(registry):
    op = registry.op("GroupQueryAttention")
    inputs, attrs, _ = calls.grouped(calls.Chooser(1), "growing")
    size = inputs["pastKeyT"][3]
    _, dataset = dataset_of(op, (inputs | {"qNormWeightT": (size,), "kNormWeightT": (size,)}, attrs), 0)
    arrays = dict(dataset.inputs)
    for name in ("queryT", "keyT"):
        rows = {"x": arrays[name].reshape(-1, size), "scale": arrays.pop(f"{name[0]}NormWeightT")}
        [normalised] = compare(registry.op("RMSNormalization"), rows, {"epsilon": 1e-6}).values()
        arrays[name] = normalised.reshape(arrays[name].shape)
    for name, got in run_in_place(op, make_case(op, arrays, attrs), arrays).items():
        assert_close(dataset.outputs[name].want, got, name)


def sequences_of(arrays):
    starts = arrays["cumulativeSequenceLengthT"]
    return enumerate(map(slice, starts[:-1], starts[1:]))


@pytest.mark.parametrize("name", ["PackedMultiHeadAttention", "PackedAttention"])
def test_each_packed_sequence_is_a_multi_head_attention(registry, name):
    for seed in range(6):
        case, dataset = dataset_of(registry.op(name), calls.CALLS[name](calls.Chooser(seed)), seed)
        arrays, attrs = dataset.inputs, dict(case.raw["attrs"])
        if name == "PackedAttention":
            operands = np.split(
                arrays["inputT"] @ arrays["weightsT"], np.cumsum(attrs.pop("qkv_hidden_sizes")[:2]), 1
            )
        elif "keyT" in arrays:
            operands = [arrays[port] for port in ("queryT", "keyT", "valueT")]
        else:
            operands = [part.reshape(len(part), -1) for part in np.moveaxis(arrays["queryT"], 2, 0)]
        for index, tokens in sequences_of(arrays):
            own = {
                port: x[None, tokens] for port, x in zip(("queryT", "keyT", "valueT"), operands, strict=True)
            }
            own |= {"biasT": arrays["biasT"]} if "biasT" in arrays else {}
            if (bias := arrays.get("attentionBiasT")) is not None:
                length = tokens.stop - tokens.start
                own["attentionBiasT"] = bias[None, index % len(bias), :, :length, :length]
            theirs = compare(registry.op("MultiHeadAttention"), own, attrs)
            assert_close(dataset.outputs["outputT"].want[tokens], theirs["outputT"][0])


def test_each_paged_sequence_is_a_group_query_attention(registry):
    grouped = registry.op("GroupQueryAttention")
    for seed in range(6):
        case, dataset = dataset_of(registry.op("PagedAttention"), calls.paged(calls.Chooser(seed)), seed)
        arrays, attrs = dataset.inputs, case.raw["attrs"]
        *_, kv_heads, size = arrays["keyCacheT"].shape
        fused = np.concatenate([arrays[port] for port in ("queryT", "keyT", "valueT") if port in arrays], 1)
        operands = np.split(fused, [-2 * kv_heads * size, -kv_heads * size], 1)
        for index, tokens in sequences_of(arrays):
            total = arrays["pastSeqlensT"][index] + tokens.stop - tokens.start

            def gathered(cache, pages=arrays["blockTableT"][index], total=total):
                return np.concatenate(cache[pages])[:total].swapaxes(0, 1)[None]

            own = {
                port: x[None, tokens] for port, x in zip(("queryT", "keyT", "valueT"), operands, strict=True)
            }
            own |= {"pastKeyT": gathered(arrays["keyCacheT"]), "pastValueT": gathered(arrays["valueCacheT"])}
            own |= {"seqlensKT": np.int32([total - 1]), "totalSequenceLengthT": np.int32([total])}
            theirs = run_in_place(grouped, make_case(grouped, own, attrs), own)
            assert_close(dataset.outputs["outputT"].want[tokens], theirs["outputT"][0])
            assert_close(gathered(dataset.outputs["keyCacheT"].want), theirs["presentKeyT"])
            assert_close(gathered(dataset.outputs["valueCacheT"].want), theirs["presentValueT"])
