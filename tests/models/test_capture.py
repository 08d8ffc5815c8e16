"""From a model to its cases. No device is used."""

import weakref

import numpy as np
import onnx
import pytest

from kconsole._base.errors import InputError
from kconsole._load.cases.data import make_inputs
from kconsole._load.onnx.execution import execute
from kconsole._load.onnx.graph_inputs import graph_inputs
from kconsole._load.onnx.model_file import read_model
from kconsole._load.onnx.runtime import Runtime
from kconsole._model.onnx_model import ModelOptions, Unserved
from support.onnx_models import (
    assert_references_agree,
    captured,
    decoder,
    graph,
    node,
    normal,
    perceptron,
    save,
)

X = {"x": ("float32", [2, 8])}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def test_each_distinct_call_is_one_case_and_each_node_is_counted_once(path, registry):
    summary, cases = captured(perceptron(path), registry, dims={"batch": 3})
    assert {case.id: case.nodes for case in cases} == {
        "ai.onnx.LeakyRelu/net.test/3x16": ("a0", "a1"),
        "ai.onnx.MatMul/net.test/3x16_16x16": ("h0", "h1"),
        "ai.onnx.MatMul/net.test/3x16_16x8": ("h2",),
    }
    assert (summary.served, summary.folded, summary.free) == (5, 4, 1)
    assert summary.unserved == (Unserved("ai.onnx.RandomUniformLike", "no plugin has this op", ("noise",)),)
    assert all(case.model == summary for case in cases)
    assert cases[0].attrs == {"alpha": 0.25}
    assert_references_agree(cases, registry)


def test_a_case_has_the_real_weights_and_activations(path, registry):
    x = normal(5, 16, seed=7)
    _, (relu, first, _) = captured(perceptron(path), registry, inputs={"x": x.astype(np.float64)})
    inputs = make_inputs(first, registry.op("MatMul"))
    assert np.array_equal(inputs["a"], x)
    assert np.array_equal(inputs["b"], normal(16, 16))
    assert np.allclose(make_inputs(relu, registry.op("LeakyRelu"))["x"], x @ normal(16, 16), atol=1e-5)


def test_calls_that_differ_only_in_an_attribute_get_different_names(path, registry):
    nodes = [node("Softmax", "x", "a", axis=0), node("Softmax", "a", "b", axis=1)]
    _, cases = captured(save(path, nodes, X), registry)
    assert len({case.name for case in cases}) == 2
    assert all(case.name.startswith("2x8-") for case in cases)


def test_the_nodes_of_a_subgraph_are_listed(path, registry):
    branch = {op: graph([node(op, "y", f"{op}1"), node(op, f"{op}1", f"{op}2")], {}) for op in ("Neg", "Abs")}
    nodes = [
        node("Tanh", "x", "y"),
        node("If", "flag", "z", then_branch=branch["Neg"], else_branch=branch["Abs"]),
        node("Exp", "z", "out"),
    ]
    summary, cases = captured(save(path, nodes, {**X, "flag": ("bool", [])}), registry)
    assert {(group.op, group.reason, len(group.nodes)) for group in summary.unserved} == {
        ("ai.onnx.If", "it has a subgraph", 1),
        ("ai.onnx.Neg", "it is in a subgraph", 2),
        ("ai.onnx.Abs", "it is in a subgraph", 2),
    }
    assert (make_inputs(cases[0], registry.op("Exp"))["x"] >= 0).all()


def test_sequences_foreign_dtypes_and_a_graph_out_of_order_run(path, registry):
    nodes = [
        node("SequenceConstruct", "x x", "pair"),
        node("ConcatFromSequence", "pair", "joined", axis=0),
        node("Cast", "joined", "brain", to=onnx.TensorProto.BFLOAT16),
        node("Cast", "brain", "back", to=onnx.TensorProto.FLOAT),
        node("Tanh", "back", "y"),
    ]
    x = np.arange(16, dtype=np.float32).reshape(2, 8)
    summary, (tanh,) = captured(save(path, nodes[::-1], X, outputs=["y"]), registry, inputs={"x": x})
    assert np.array_equal(make_inputs(tanh, registry.op("Tanh"))["x"], np.concatenate([x, x]))
    assert summary.compute_nodes == 5


def test_fusion_gives_onnxruntimes_graph(path, registry):
    nodes = [node("MatMul", "x w", "h"), node("Add", "h b", "y")]
    save(path, nodes, {"x": ("float32", ["n", 32])}, {"w": normal(32, 32), "b": normal(32)})
    _, cases = captured(path, registry, dims={"n": 4}, fuse=True)
    assert [case.op for case in cases] == ["ai.onnx.Gemm"]
    assert_references_agree(cases, registry)


def test_float16_names_the_node_that_overflows_and_not_its_twin(path, registry):
    nodes = [
        node("Mul", "x x", "small"),
        node("Mul", "x gain", "loud"),
        node("Mul", "loud loud", "square"),
        node("Add", "small offset", "shifted"),
        node("Sub", "shifted offset", "cancelled"),
    ]
    save(path, nodes, X, {"gain": np.float32(1000), "offset": np.float32(100)})
    summary, cases = captured(path, registry, float16=True)
    overflow, worst, *rest = summary.losses
    assert (overflow.node, overflow.overflow[:18]) == ("square", "its output reaches")
    assert (worst.node, worst.overflow) == ("cancelled", "")
    assert worst.error > 2**-8 > 2**-9 > max(loss.error for loss in rest)
    assert {tensor.dtype for case in cases for tensor in case.tensors} == {"float16"}
    assert_references_agree(cases, registry)


def test_no_value_outlives_its_last_use(path):
    chain = [node("Tanh", f"x{n or ''}", f"x{n + 1}") for n in range(20)]
    model, seen = read_model(save(path, chain, X)), []
    for step in execute(model, Runtime(model.proto), {"x": normal(2, 8)}):
        seen += map(weakref.ref, step.outputs.values())
        assert sum(value() is not None for value in seen) <= 2
    assert len(seen) == 20


def test_a_random_op_gives_the_same_values_in_each_run(path):
    model = read_model(save(path, [node("RandomNormalLike", "x", "y")], X))
    runs = [next(execute(model, Runtime(model.proto), {"x": normal(2, 8)})).outputs["y"] for _ in range(2)]
    assert np.array_equal(*runs)


def test_drawn_inputs_suit_a_decoder(path):
    model = read_model(decoder(path))
    model.proto.graph.input.extend(
        graph([], {"position_ids": ("int64", ["batch", "sequence"])}, outputs=["y"]).input
    )
    options = ModelOptions(path=path, dims={"batch": 20, "sequence": 3, "past": 5})
    inputs, dims = graph_inputs(model.proto.graph, options)
    assert dims["past + sequence"] == 8
    assert inputs["attention_mask"].tolist() == [[1] * 8] * 20
    assert inputs["position_ids"].tolist() == [[5, 6, 7]] * 20
    assert 0 <= inputs["input_ids"].min() < 48 < inputs["input_ids"].max() < 96


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "need a value: batch, sequence, past.\nAdd --dim batch=N --dim sequence=N --dim past=N"),
        ({"inputs": {"input_ids": np.ones((1, 2), int)}}, "need a value: past."),
        ({"dims": {"bacth": 1}}, "no extent 'bacth'. Did you mean 'batch'?"),
        ({"inputs": {"ids": np.ones(1)}}, "has no input 'ids'"),
        ({"inputs": {"input_ids": np.ones(3)}}, "has the shape [3], and must have [batch=3, sequence]"),
        ({"dims": {"batch": 2}, "inputs": {"input_ids": np.ones((1, 3))}}, "must have [batch=2, sequence=3]"),
        ({"inputs": {"input_ids": np.full((1, 1), 0.5)}}, "holds 0.5, but int64 takes whole numbers"),
        ({"dims": {"batch": 2**20, "sequence": 2**20, "past": 0}}, "past the limit of 2 GiB"),
        (
            {"dims": {"past": 0}, "inputs": {"input_ids": np.array([[96]])}},
            "refuses the node 'r0' (ai.onnx.Gather)",
        ),
    ],
)
def test_bad_extents_and_inputs_name_their_cause(options, message, path, registry):
    with pytest.raises(InputError) as caught:
        captured(decoder(path), registry, **options)
    assert message in str(caught.value)


def test_a_small_folder_has_no_tensors_and_a_second_writing_leaves_nothing_stale(path, registry):
    folder = path.with_suffix(".cases")
    captured(perceptron(path), registry, dims={"batch": 3})
    (folder / "notes.txt").write_text("mine")
    save(path, [node("Pow", "x two", "y")], {"x": ("float32", [4, 8])}, {"two": np.float32(2)})
    _, (case,) = captured(path, registry, with_data=False)
    assert sorted(str(file.relative_to(folder)) for file in folder.rglob("*")) == [
        *("ai.onnx.Pow", "ai.onnx.Pow/net.test.json", "net.model.json", "notes.txt")
    ]
    assert (case.inputs["x"].source, make_inputs(case, registry.op("Pow"))["y"]) == (None, 2)


def test_a_case_file_of_the_users_is_not_replaced(path, registry):
    own = path.with_suffix(".cases") / "ai.onnx.MatMul/net.test.json"
    own.parent.mkdir(parents=True)
    own.write_text('{"cases": []}')
    with pytest.raises(InputError, match="would be replaced"):
        captured(perceptron(path), registry, dims={"batch": 1})
    assert own.read_text() == '{"cases": []}'
