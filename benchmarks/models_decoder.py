"""One decode step of Llama 3 8B's shapes as an ONNX model: float16, with random 4-bit weights.

The layers share their weights, to keep the file small. One layer's 123 MB exceed a GPU's cache.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from peers_onnx import model_of

import kconsole as kc

HIDDEN, INNER, VOCABULARY, HEADS, KV_HEADS, HEAD, BLOCK = 4096, 14336, 128256, 32, 8, 128, 32


def write_decoder(path: Path, layers: int, keys: int) -> kc.Arrays:
    """Returns its inputs: the new token's embedding, and a cache whose last row is free for it."""
    rng, nodes = np.random.default_rng(0), []
    angles = np.outer(np.arange(keys), 5e5 ** -np.linspace(0, 1, HEAD // 2, endpoint=False))
    floats = {"gamma": rng.uniform(0.5, 1.5, HIDDEN), "cos": np.cos(angles), "sin": np.sin(angles)}
    weights = {name: array.astype(np.float16) for name, array in floats.items()}
    weights |= {"seqlens": np.array([keys - 1], np.int32), "total": np.array([keys], np.int32)}
    cache = (1, KV_HEADS, keys, HEAD)
    shapes = {"embedding": (1, 1, HIDDEN), "past_key": cache, "past_value": cache}
    inputs = {name: rng.standard_normal(shape).astype(np.float16) for name, shape in shapes.items()}

    def add(op: str, *operands: str, outputs: int = 1, **attrs: Any) -> list[str]:
        domain, _, op_type = op.rpartition(".")
        names = [f"{op_type}{len(nodes)}.{number}" for number in range(outputs)]
        names[1:3] = ["", ""] if op_type.startswith("Skip") else names[1:3]
        nodes.append(helper.make_node(op_type, operands, names, names[0], domain=domain, **attrs))
        return [name for name in names if name]

    def linear(name: str, x: str, k: int, n: int) -> str:
        if name not in weights:
            weights[name] = rng.integers(0, 256, (n, k // BLOCK, BLOCK // 2), np.uint8)
            weights[f"{name}.scales"] = (rng.uniform(-0.3, 0.3, (n, k // BLOCK)) / k**0.5).astype(np.float16)
        return add(
            "com.microsoft.MatMulNBits", x, name, f"{name}.scales", K=k, N=n, bits=4, block_size=BLOCK
        )[0]

    def skip_norm(x: str, skip: str) -> list[str]:
        return add(
            "com.microsoft.SkipSimplifiedLayerNormalization", x, skip, "gamma", outputs=4, epsilon=1e-5
        )

    residual, [x] = (
        "embedding",
        add("SimplifiedLayerNormalization", "embedding", "gamma", epsilon=1e-5, axis=-1),
    )
    for _ in range(layers):
        widths = {"query": HEADS * HEAD, "key": KV_HEADS * HEAD, "value": KV_HEADS * HEAD}
        projected = [linear(name, x, HIDDEN, width) for name, width in widths.items()]
        attended, *_ = add(
            "com.microsoft.GroupQueryAttention",
            *(*projected, "past_key", "past_value", "seqlens", "total", "cos", "sin"),
            outputs=3,
            num_heads=HEADS,
            kv_num_heads=KV_HEADS,
            do_rotary=1,
        )
        x, residual = skip_norm(residual, linear("out", attended, HIDDEN, HIDDEN))
        gate, up = linear("gate", x, HIDDEN, INNER), linear("up", x, HIDDEN, INNER)
        [inner] = add("Mul", *add("Mul", gate, *add("Sigmoid", gate)), up)
        x, residual = skip_norm(residual, linear("down", inner, INNER, HIDDEN))
    logits = onnx.ValueInfoProto(name=linear("logits", x, HIDDEN, VOCABULARY))

    declared = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT16, shapes[name]) for name in inputs
    ]
    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    model = model_of(helper.make_graph(nodes, "decoder", declared, [logits], tensors), 21)
    onnx.save(model, path, save_as_external_data=True, location=f"{path.stem}.weights")
    return inputs
