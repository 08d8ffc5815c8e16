"""Models as they arrive: damaged, incomplete, linked, or larger than a protobuf."""

import os

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._load.cases.data import make_inputs
from kconsole._load.onnx.model_file import read_model
from support.onnx_models import captured, node, normal, perceptron, save

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90387606\n"
EXTERNAL = {
    "save_as_external_data": True,
    "location": "net.data",
    "size_threshold": 0,
    "convert_attribute": True,
}
X = {"x": ("float32", [2, 8])}


@pytest.fixture
def path(tmp_path):
    return perceptron(tmp_path / "model/net.onnx", **EXTERNAL)


def refusal(path, registry, **options):
    with pytest.raises(InputError) as caught:
        captured(path, registry, **options)
    return caught.value.notice.message


def relocate(path, location):
    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    path.write_bytes(model.SerializeToString())


def test_each_prefix_of_a_file_is_cut_short_or_runs_to_a_message(tmp_path):
    whole = perceptron(path := tmp_path / "net.onnx").read_bytes()
    for length in (0, 1, 2, 40, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="is cut short, or is not an ONNX model"):
            read_model(path)


@settings(max_examples=40)
@given(st.data())
def test_a_changed_byte_gives_cases_or_a_message(tmp_path_factory, registry, data):
    path = tmp_path_factory.mktemp("changed") / "net.onnx"
    nodes = [node("Softmax", "x", "y", axis=1), node("Add", "y b", "z")]
    damaged = bytearray(save(path, nodes, X, {"b": np.float32(1)}).read_bytes())
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(damaged)
    try:
        summary, cases = captured(path, registry)
    except InputError as error:
        assert str(error).isprintable() or "\n" in str(error)
    else:
        assert summary.served == sum(len(case.nodes) for case in cases)


@pytest.mark.parametrize("name", ["net.onnx", "net.data"])
def test_a_git_lfs_pointer(name, path, registry):
    path.with_name(name).write_text(POINTER)
    assert refusal(path, registry) == f"{path.with_name(name)}: is a Git LFS pointer, not the file itself."


def test_external_data_that_is_missing_or_cut_short(path, registry):
    os.truncate(path.with_name("net.data"), 1500)
    assert refusal(path, registry).endswith("net.data: is cut short: it ends before the data of 'w1' does.")
    path.with_name("net.data").unlink()
    assert refusal(path, registry) == f"{path}: its external data 'net.data' is missing."


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
@pytest.mark.parametrize("fuse", [False, True])
def test_external_data_outside_the_folder(way, fuse, path, tmp_path, registry):
    outside = tmp_path / "outside.data"
    outside.write_bytes(path.with_name("net.data").read_bytes())
    path.with_name("link").symlink_to(outside)
    relocate(path, {"relative": "../outside.data", "absolute": str(outside), "link": "link"}[way])
    assert refusal(path, registry, fuse=fuse).endswith("outside the model's folder.")


def test_a_download_cache_links_the_model_and_its_data_into_one_folder(path, tmp_path, registry):
    (tmp_path / "blobs").mkdir()
    for number, file in enumerate((path, path.with_name("net.data"))):
        file.symlink_to(file.rename(tmp_path / f"blobs/{number}"))
    _, (_, first, _) = captured(path, registry, dims={"batch": 2})
    assert np.array_equal(make_inputs(first, registry.op("MatMul"))["b"], normal(16, 16))


def test_weights_past_two_gibibytes(path, registry):
    """The file is sparse: all of it is zeros, but for the last weights."""
    model, data = onnx.load(path, load_external_data=False), path.with_name("net.data")
    with data.open("r+b") as file:
        file.seek(5 * 2**30)
        file.write(normal(16, 16, seed=9).tobytes())
    next(entry for entry in model.graph.initializer[0].external_data if entry.key == "offset").value = str(
        5 * 2**30
    )
    table = model.graph.initializer.add(name="table", data_type=1, dims=[2**20, 2**10], data_location=1)
    table.external_data.add(key="location", value="net.data")
    model.graph.node.append(node("Size", "table", "size"))
    path.write_bytes(model.SerializeToString())
    _, (_, first, _) = captured(path, registry, dims={"batch": 2})
    assert np.array_equal(make_inputs(first, registry.op("MatMul"))["b"], normal(16, 16, seed=9))


@pytest.mark.parametrize(
    ("nodes", "opset", "message"),
    [
        ([node("Frobnicate", "x", "y")], 21, "onnxruntime refuses the node 'y' (ai.onnx.Frobnicate)"),
        ([node("MatMul", "x x", "y")], 21, "onnxruntime refuses the node 'y' (ai.onnx.MatMul)"),
        ([node("Tanh", "x", "y")], 999, "onnxruntime refuses"),
        ([node("Tanh", "w", "y")], 21, "the node 'y' reads 'w', which nothing gives"),
        ([node("Tanh", "z", "y"), node("Tanh", "y", "z")], 21, "its graph has a cycle"),
    ],
)
def test_a_model_that_does_not_run_gets_one_line(nodes, opset, message, tmp_path, registry, capfd):
    path = save(tmp_path / "net.onnx", nodes, X, opset=opset)
    said = refusal(path, registry)
    assert message in said
    assert "\n" not in said
    assert "onnxruntime refuses it" in refusal(path, registry, fuse=True)
    assert capfd.readouterr() == ("", "")
