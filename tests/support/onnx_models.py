"""Small ONNX models, and their capture in this process."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from kconsole._load.cases.catalog import load_catalog
from kconsole._load.onnx.capture import capture
from kconsole._load.onnx.folder import CaseFolder
from kconsole._model.onnx_model import ModelOptions
from kconsole._model.options import Selection
from kconsole._worker.check.dataset import case_dataset
from kconsole._worker.check.observed import disagreements


def node(op, inputs, outputs, name=None, **attrs):
    """Names are separated by spaces, and `_` is one that is left out. The node is named after its output."""
    domain, _, op = op.rpartition(".")
    inputs, outputs = ([word.strip("_") and word for word in side.split()] for side in (inputs, outputs))
    return helper.make_node(op, inputs, outputs, outputs[0] if name is None else name, domain=domain, **attrs)


def graph(nodes, inputs, weights=None, outputs=None):
    """`inputs` has a dtype and a shape for each name."""
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        for name, (dtype, shape) in inputs.items()
    ]
    results = [onnx.ValueInfoProto(name=name) for name in outputs or nodes[-1].output[:1]]
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in (weights or {}).items()]
    return helper.make_graph(nodes, "graph", declared, results, tensors)


def save(path, nodes, inputs, weights=None, *, opset=21, outputs=None, **keywords):
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph(nodes, inputs, weights, outputs), opset_imports=imports, ir_version=10)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, **keywords)
    return path


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def perceptron(path, **keywords):
    """Three layers, of which two are the same call, and the shape arithmetic that exporters write."""
    nodes = [
        node("MatMul", "x w0", "h0"),
        node("LeakyRelu", "h0", "a0", alpha=0.25),
        node("MatMul", "a0 w1", "h1"),
        node("LeakyRelu", "h1", "a1", alpha=0.25),
        node("Transpose", "w2", "w2t"),
        node("MatMul", "a1 w2t", "h2"),
        node("Shape", "h2", "shape"),
        node("Constant", "", "reversed", value=numpy_helper.from_array(np.array([1, 0]))),
        node("Gather", "shape reversed", "target"),
        node("Reshape", "h2 target", "turned"),
        node("RandomUniformLike", "turned", "noise"),
    ]
    weights = {"w0": normal(16, 16), "w1": normal(16, 16, seed=1), "w2": normal(8, 16, seed=2)}
    return save(path, nodes, {"x": ("float32", ["batch", 16])}, weights, **keywords)


def decoder(path, *, hidden=64, heads=4, kv_heads=2, layers=2, vocabulary=96):
    """Llama's layers with 4-bit weights. The last has a packed query, key and value, and zero points."""
    rng, head, block = np.random.default_rng(0), hidden // heads, 32
    angles = np.outer(np.arange(64), 1e4 ** -np.linspace(0, 1, head // 2, endpoint=False))
    weights = {"table": normal(vocabulary, hidden), "gamma": 1 + normal(hidden) / 8}
    weights |= {"cos": np.cos(angles).astype(np.float32), "sin": np.sin(angles).astype(np.float32)}
    weights |= {"axis": np.array([1]), "one": np.array(1)}
    inputs = {
        "input_ids": ("int64", ["batch", "sequence"]),
        "attention_mask": ("int64", ["batch", "past + sequence"]),
    }

    def linear(x, y, k, n, points=False):
        weights[f"{y}.b"] = rng.integers(0, 256, (n, k // block, block // 2), np.uint8)
        weights[f"{y}.s"] = rng.uniform(0.01, 0.04, n * k // block).astype(np.float32)
        if points:
            weights[f"{y}.z"] = rng.integers(0, 256, n * -(-k // block // 2), np.uint8)
        operands = f"{x} {y}.b {y}.s" + f" {y}.z" * points
        return node("com.microsoft.MatMulNBits", operands, y, K=k, N=n, bits=4, block_size=block)

    nodes = [
        node("ReduceSum", "attention_mask axis", "lengths"),
        node("Sub", "lengths one", "last"),
        node("Cast", "last", "seqlens", to=onnx.TensorProto.INT32),
        node("Shape", "attention_mask", "mask_shape"),
        node("Gather", "mask_shape one", "total64"),
        node("Cast", "total64", "total", to=onnx.TensorProto.INT32),
        node("Gather", "table input_ids", "r0"),
        node("SimplifiedLayerNormalization", "r0 gamma", "n0", epsilon=1e-5, axis=-1),
    ]
    for i in range(layers):
        cache = ("float32", ["batch", kv_heads, "past", head])
        inputs |= {f"past.{i}.key": cache, f"past.{i}.value": cache}
        if packed := i == layers - 1:
            nodes.append(linear(f"n{i}", f"qkv{i}", hidden, hidden + 2 * kv_heads * head, points=True))
        else:
            widths = {"q": hidden, "k": kv_heads * head, "v": kv_heads * head}
            nodes += [linear(f"n{i}", f"{name}{i}", hidden, width) for name, width in widths.items()]
        qkv = f"qkv{i} _ _" if packed else f"q{i} k{i} v{i}"
        norm = "com.microsoft.SkipSimplifiedLayerNormalization"
        nodes += [
            node(
                "com.microsoft.GroupQueryAttention",
                f"{qkv} past.{i}.key past.{i}.value seqlens total cos sin",
                f"attention{i} present.{i}.key present.{i}.value",
                num_heads=heads,
                kv_num_heads=kv_heads,
                do_rotary=1,
                rotary_interleaved=0,
            ),
            linear(f"attention{i}", f"o{i}", hidden, hidden),
            node(norm, f"r{i} o{i} gamma", f"m{i} _ _ s{i}", epsilon=1e-5),
            linear(f"m{i}", f"gate{i}", hidden, 2 * hidden),
            linear(f"m{i}", f"up{i}", hidden, 2 * hidden),
            node("Sigmoid", f"gate{i}", f"sigmoid{i}"),
            node("Mul", f"gate{i} sigmoid{i}", f"silu{i}"),
            node("Mul", f"silu{i} up{i}", f"inner{i}"),
            linear(f"inner{i}", f"down{i}", 2 * hidden, hidden),
            node(norm, f"s{i} down{i} gamma", f"n{i + 1} _ _ r{i + 1}", epsilon=1e-5),
        ]
    return save(path, [*nodes, linear(f"n{layers}", "logits", hidden, vocabulary)], inputs, weights)


def captured(model, registry, *, with_data=True, **options):
    """The summary, and the cases as they are read back from their folder."""
    folder = model.with_suffix(".cases")
    writer = CaseFolder(folder, model.stem, with_data=with_data)
    summary, count = capture(ModelOptions(path=model, **options), registry, writer, lambda text: None)
    catalog = load_catalog(Selection(paths=(folder,)), registry) if count else None
    assert not (catalog and catalog.notices)
    return summary, catalog.cases if catalog else ()


def assert_references_agree(cases, registry):
    """Each case means what its node did."""
    for case in cases:
        assert any(port.observed for port in case.outputs.values())
        assert not list(disagreements(case, case_dataset(registry.op(case.op), case))), case.id
