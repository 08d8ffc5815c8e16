"""The models that benchmarks/peers.py gives to ONNX Runtime."""

import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph, NotImplemented

from kconsole._load.cases.catalog import load_catalog
from kconsole._load.cases.data import make_inputs
from kconsole._load.onnx.node import Unsupported
from kconsole._model.options import Selection


def verdict(convert, work, opset):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        onnxruntime.InferenceSession(convert.op_model(work, work.name, 2, opset), options)
    except Unsupported:
        return "no such op"
    except InvalidGraph as error:
        return str(error)
    except NotImplemented:
        pass  # The model is valid, and the CPU has no kernel for it.
    return "valid"


def test_each_op_with_a_primary_benchmark_becomes_a_valid_model(script, registry):
    convert, records = script("peers_onnx"), script("peers_record")
    cases = load_catalog(Selection(presets=("all",)), registry).cases
    compared = {case.op for case in cases if case.primary}
    largest_first = sorted((c for c in cases if c.file.stem == "bench"), key=lambda case: -case.work.bytes)
    smallest = {case.op: case for case in largest_first if case.op in compared}
    assert "ai.onnx.RoiAlign" in smallest
    for name, case in smallest.items():
        op = registry.op(name)
        work = records.Work(op, case, make_inputs(case, op))
        refusals = set()
        for opset in convert.OPSETS:
            if (said := verdict(convert, work, opset)) == "valid":
                break
            refusals.add(said)
        else:
            assert refusals == {"no such op"}, name
