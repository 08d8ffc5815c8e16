"""Runs nodes on onnxruntime's CPU provider, one at a time, so that no value outlives its last use."""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

from kconsole._load.onnx.node import subgraphs

_KEPT_SESSIONS = 256
_UNTYPED = re.compile(r"tensor\((bfloat|float[468]|u?int[24]\))")
"""onnxruntime exchanges no arrays of these dtypes with NumPy."""
_NOISE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |\S*/\S+\.(?:cc|h|cpp):\d+ (?:[^(]*\([^()]*\)(?: const)? ?)?"
)


class Refused(Exception):
    """onnxruntime does not run it. The argument is its own message."""


class Runtime:
    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model
        self._session = functools.lru_cache(_KEPT_SESSIONS)(_open)

    def run(self, node: onnx.NodeProto, values: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs by name. `values` has all that the node and its subgraphs read. Raises `Refused`."""
        results = [name for name in node.output if name]
        # Under plain names, nodes that differ only in their values share a session.
        plain = {name: name if subgraphs(node) else f"v{n}" for n, name in enumerate((*values, *results))}
        feeds = {plain[name]: value for name, value in values.items()}
        fixed = [name for name, v in feeds.items() if isinstance(v, np.ndarray) and v.dtype.isbuiltin == 2]
        graph = onnx.helper.make_graph(
            [_renamed(node, plain)],
            "node",
            [_declared(name, value) for name, value in feeds.items() if name not in fixed],
            [onnx.ValueInfoProto(name=plain[name]) for name in results],
            [onnx.numpy_helper.from_array(feeds.pop(name), name) for name in fixed],
        )
        model = onnx.ModelProto(
            graph=graph, opset_import=self._model.opset_import, ir_version=max(self._model.ir_version, 4)
        )
        try:
            session = (_open if fixed or subgraphs(node) else self._session)(model.SerializeToString())
            if any(_UNTYPED.match(output.type) for output in session.get_outputs()):
                held = {name: ort.OrtValue.ortvalue_from_numpy(value) for name, value in feeds.items()}
                outputs = list(map(_from_memory, session.run_with_ort_values(None, held)))
            else:
                outputs = session.run(None, feeds)
        except Exception as error:  # Its errors have no common base.
            raise Refused(_reason(error)) from None
        return dict(zip(results, outputs, strict=True))


def write_fused(source: Path, dims: Mapping[str, int], target: Path) -> None:
    """Write the model after the fusions that keep its layouts. Raises `Refused`."""
    options = _options(ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
    options.optimized_model_filepath = str(target)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
    options.add_session_config_entry("session.disable_prepacking", "1")
    for name, extent in dims.items():
        options.add_free_dimension_override_by_name(name, extent)
    try:
        ort.InferenceSession(str(source), options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:
        raise Refused(_reason(error)) from None


def _options(level: Any) -> Any:
    options = ort.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = level, 4
    options.intra_op_num_threads = 1  # Each session would have a pool of threads, and one of memory.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return options


def _open(model: bytes) -> Any:
    options = _options(ort.GraphOptimizationLevel.ORT_DISABLE_ALL)
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


def _renamed(node: onnx.NodeProto, names: Mapping[str, str]) -> onnx.NodeProto:
    """A random op gets a seed, since the shapes after it may follow its values."""
    inputs, outputs = ([name and names[name] for name in side] for side in (node.input, node.output))
    copy = onnx.helper.make_node(node.op_type, inputs, outputs, domain=node.domain)
    copy.attribute.extend(node.attribute)
    if is_random(node) and all(attribute.name != "seed" for attribute in node.attribute):
        copy.attribute.append(onnx.helper.make_attribute("seed", 1.0))
    return copy


def is_random(node: onnx.NodeProto) -> bool:
    return not node.domain and node.op_type.startswith(("Random", "Multinomial", "Bernoulli"))


def _declared(name: str, value: Any) -> onnx.ValueInfoProto:
    """Without a shape. An empty sequence is taken to be one of floats."""
    helper, sample = onnx.helper, value[0] if isinstance(value, list) and value else value
    dtype = sample.dtype if isinstance(sample, np.ndarray) else np.dtype(np.float32)
    declare = (
        helper.make_tensor_sequence_value_info if isinstance(value, list) else helper.make_tensor_value_info
    )
    return declare(name, helper.np_dtype_to_tensor_dtype(dtype), None)


def _from_memory(value: Any) -> Any:
    data = ctypes.string_at(value.data_ptr(), size) if (size := value.tensor_size_in_bytes()) else b""
    tensor = onnx.TensorProto(data_type=value.element_type(), dims=value.shape(), raw_data=data)
    return onnx.numpy_helper.to_array(tensor)


def _reason(error: Exception) -> str:
    """On one line, and without the places in onnxruntime's own source."""
    text = " ".join(str(error).split()).rpartition("Status Message: ")[2]
    return _NOISE.sub("", text)[:600]
