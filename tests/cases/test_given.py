"""Cases without a file: their shapes, dtypes, attributes, arrays and sweeps, and editing and saving them."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.arrays import as_json
from kconsole._base.errors import InputError
from kconsole._features.sweep.editing import as_given, load_edited
from kconsole._features.sweep.saving import save_cases
from kconsole._load.cases.catalog import load_catalog
from kconsole._load.cases.data import make_inputs, pinned
from kconsole._load.plugins.registry import load_registry
from kconsole._model.given import GivenCase
from kconsole._model.options import Selection
from support.case_files import make_op, registry_of

REGISTRY = load_registry()


def load(op, registry=REGISTRY, pattern=None, **parts):
    return load_catalog(Selection(ops=(op,), given=GivenCase(**parts), pattern=pattern), registry)


def one(op, **parts):
    (case,) = load(op, **parts).cases
    return case


def call(case):
    return " ".join(f"{t.name}:{t.dtype}{list(t.shape)}".replace(" ", "") for t in case.tensors)


def shapes_of(case):
    return {tensor.name: tensor.shape for tensor in case.tensors}


@pytest.mark.parametrize(
    ("op", "parts", "name", "others"),
    [
        ("Tanh", {"shapes": {"x": (4, "2^3")}}, "float32-4x8", {"y": (4, 8)}),
        ("Tanh", {"shapes": {"y": ()}}, "float32-scalar", {"x": ()}),
        ("Add", {"shapes": {"a": (4, 8)}}, "float32-4x8-4x8", {"b": (4, 8), "c": (4, 8)}),
        ("Add", {"shapes": {"a": (4, 1), "b": (8,)}, "dtype": "int32"}, "int32-4x1-8", {"c": (4, 8)}),
        ("Where", {"shapes": {"x": (5,)}, "dtype": "float16"}, "bool-float16-5-5-5", {"condition": (5,)}),
        ("RMSNormalization", {"shapes": {"x": (2, 3, 8)}}, "float32-2x3x8-8", {"scale": (8,)}),
        (
            "RMSNormalization",
            {"shapes": {"x": (2, 3, 8)}, "attrs": {"epsilon": "1e-6", "axis": "1"}},
            "float32-2x3x8-3x8-axis=1-epsilon=1e-06",
            {"scale": (3, 8)},
        ),
        (
            "LayerNormalization",
            {"shapes": {"x": (2, 8), "b": (8,)}, "dtypes": {"mean": "float32"}},
            "float32-2x8-8-b=8-mean",
            {"mean": (2, 1)},
        ),
        ("MatMul", {"shapes": {"a": (2, 3), "b": (3, 5)}}, "float32-2x3-3x5", {"y": (2, 5)}),
        ("ReduceSum", {"shapes": {"x": (2, 3)}, "attrs": {"axes": "1"}}, "float32-2x3-axes=1", {"y": (2, 1)}),
        (
            "Transpose",
            {"shapes": {"x": (2, 3)}, "attrs": {"perm": "0,1"}},
            "float32-2x3-perm=0,1",
            {"y": (2, 3)},
        ),
        ("ConstantOfShape", {"shapes": {"output": (2, 3)}}, "uint32-float32-input=2,3", {"input": (2,)}),
        (
            "Range",
            {"attrs": {"start": "1", "limit": 4, "delta": "0.5"}},
            "float32-start=1-limit=4-delta=0.5",
            {"output": (6,)},
        ),
    ],
)
def test_what_is_left_out_is_worked_out(op, parts, name, others):
    case = one(op, **parts)
    assert case.id == f"ai.onnx.{op}/given/{name}"
    assert others.items() <= shapes_of(case).items()


def test_one_call_has_one_id_however_it_is_spelt():
    short = one("RMSNormalization", shapes={"x": (4, 8)})
    spelt = one(
        "RMSNormalization", shapes={"scale": ("2*4",), "x": (4, 8)}, dtype="float32", attrs={"axis": "-1"}
    )
    swept = one("RMSNormalization", shapes={"x": (4, "N")}, sweeps={"N": (8,)})
    assert short.id == spelt.id == swept.id


def test_dtypes_follow_the_first_input_and_the_ports_that_must_agree():
    assert "scale:float16" in call(one("RMSNormalization", shapes={"x": (2,)}, dtypes={"x": "float16"}))
    assert call(one("Add", shapes={"a": (2,)}, dtypes={"c": "int8"})) == "a:int8[2] b:int8[2] c:int8[2]"
    assert call(one("Where", shapes={"x": (2,)})).startswith("condition:bool[2] x:float32[2]")
    mixed = one("RMSNormalization", shapes={"x": (2,)}, dtype="float16", dtypes={"scale": "float32"})
    assert call(mixed) == "x:float16[2] scale:float32[2] y:float32[2]"


@pytest.mark.parametrize(
    ("op", "parts", "message"),
    [
        (
            "MatMul",
            {"shapes": {"a": (2, 3)}},
            "--shape b: is missing, and ai.onnx.MatMul needs it. For example",
        ),
        ("RMSNormalization", {"shapes": {"scale": (3,)}}, "--shape x: is missing"),
        ("Tanh", {"dtype": "float16"}, "--shape x: is missing"),
        ("Tanh", {"shapes": {"z": (2,)}}, "--shape z: ai.onnx.Tanh has no such port. The ports are x, y."),
        (
            "Tanh",
            {"shapes": {"x": ("N",)}},
            "--shape x: 'N' is not a number. Give it values, as in --sweep N=",
        ),
        ("Tanh", {"shapes": {"x": ("7/2",)}}, "--shape x: must be a whole number, not 3.5."),
        ("Tanh", {"shapes": {"x": (2**30,)}}, "past the limit of 2 GiB a tensor"),
        ("Tanh", {"shapes": {"x": (2,), "y": (3,)}}, "--shape y: is [3], but ai.onnx.Tanh gives [2]"),
        ("Tanh", {"shapes": {"x": (2,)}, "sweeps": {"N": (1,)}}, "--sweep N: is not used."),
        (
            "Tanh",
            {"shapes": {"x": (2,)}, "dtype": "int8"},
            "--dtype: ai.onnx.Tanh has no kernel for int8, only",
        ),
        ("Tanh", {"shapes": {"x": (2,)}, "dtypes": {"x": "flaot16"}}, "Did you mean 'float16'?"),
        (
            "Softmax",
            {"shapes": {"x": (2,)}, "attrs": {"axs": "0"}},
            "--attr axs: ai.onnx.Softmax has no such",
        ),
        (
            "Softmax",
            {"shapes": {"x": (2,)}, "attrs": {"axis": "last"}},
            "--attr axis: must be a whole number",
        ),
        ("CumSum", {"shapes": {"x": (2,)}}, "--attr axis: is missing"),
        ("Range", {"attrs": {"start": "0"}}, "pass --attr limit=VALUES --attr delta=VALUES."),
        ("Tanh", {"inputs": {"x": np.array(["a"])}}, "--input x: holds str32, and must hold real numbers"),
        ("Abs", {"inputs": {"x": np.array([2**40])}}, "--input x: holds 1099511627776, but int32 takes"),
        ("Abs", {"inputs": {"x": np.array([0.5])}, "dtype": "int8"}, "holds 0.5, but int8 takes whole"),
        ("Abs", {"inputs": {"x": np.zeros(3)}, "shapes": {"x": (4,)}}, "has the shape [3], not [4]."),
        ("Tanh", {"shapes": {"x": ("M", "N")}, "sweeps": dict.fromkeys("MN", (1,) * 101)}, "10,000 cases"),
    ],
)
def test_a_fault_is_worded_with_its_option(op, parts, message):
    with pytest.raises(InputError) as caught:
        load(op, **parts)
    assert message in str(caught.value)


def test_a_given_case_needs_an_op():
    with pytest.raises(InputError, match="Pass --op"):
        load_catalog(Selection(given=GivenCase(shapes={"x": (2,)})), REGISTRY)


def test_a_shape_that_was_assumed_and_refused_is_named_as_such():
    def shapes(inputs, attrs):
        if len(inputs["w"].shape) != 1:
            raise kc.Invalid("inputs.w.shape", "must have one axis")
        return {"y": inputs["x"].shape}

    op = make_op(inputs=[kc.Port("x"), kc.Port("w")], shapes=shapes)
    with pytest.raises(InputError, match=r"--shape w: must have one axis\. It was taken to be 2,3"):
        load("Copy", registry_of(op), shapes={"x": (2, 3)})


def test_an_extent_is_taken_from_where_the_example_has_it():
    op = make_op(
        inputs=[kc.Port("x"), kc.Port("bias")],
        shapes=lambda inputs, attrs: {"y": inputs["x"].shape},
        examples=lambda size: [kc.Example({"x": (2, 5, size), "bias": (5, 1)})],
    )
    assert shapes_of(one("Copy", registry=registry_of(op), shapes={"x": (7, 3, 9)}))["bias"] == (3, 1)


def test_a_sweep_carries_the_inferred_shapes_and_loses_only_its_bad_points():
    catalog = load("RMSNormalization", shapes={"x": ("2^12/N", "N")}, sweeps={"N": (2, 3, 5, 64)})
    assert [case.name for case in catalog.cases] == ["float32-2048x2-2", "float32-64x64-64"]
    assert [case.sweep.values for case in catalog.cases] == [{"N": 2}, {"N": 64}]
    assert len({case.sweep.sweep for case in catalog.cases}) == 1
    (notice,) = catalog.notices
    assert notice.message.startswith("at N=3 and 1 more: --shape x: must be a whole number")


def test_attributes_and_host_values_can_be_swept():
    sums = load("ReduceSum", shapes={"x": (2, 3)}, attrs={"axes": "A"}, sweeps={"A": (0, 1)}).cases
    assert [shapes_of(case)["y"] for case in sums] == [(1, 3), (2, 1)]
    ranges = load("Range", attrs={"start": "0", "limit": "2*N", "delta": "1"}, sweeps={"N": (3, 4)}).cases
    assert [shapes_of(case)["output"] for case in ranges] == [(6,), (8,)]


def test_a_whole_id_picks_one_point():
    parts = {"shapes": {"x": ("N",)}, "sweeps": {"N": (8, 80)}}
    assert one("Tanh", pattern="ai.onnx.Tanh/given/float32-8", **parts).name == "float32-8"
    (notice,) = load("Tanh", pattern="nothing", **parts).notices
    assert notice.message.startswith("-k: no case matches")


@pytest.mark.parametrize("stored", ["<f8", ">f4", "<f2", "<i8"])
@pytest.mark.parametrize("as_file", [False, True])
def test_an_array_in_any_layout_is_the_input(tmp_path, stored, as_file):
    array = np.asfortranarray(np.arange(6).reshape(2, 3).astype(stored))
    np.save(tmp_path / "x.npy", array)
    case = one("Neg", inputs={"x": tmp_path / "x.npy" if as_file else array, "y": -array})
    case = pickle.loads(pickle.dumps(case))
    x = make_inputs(case, REGISTRY.op("Neg"))["x"]
    assert x.dtype == {"<f2": "float16", "<i8": "int32"}.get(stored, "float32")
    assert x.flags.c_contiguous
    assert x.tolist() == (-pinned(case, "y")).tolist() == [[0, 1, 2], [3, 4, 5]]


def cases_of_every_bundled_file():
    seen = {}
    for case in load_catalog(Selection(presets=("all",)), REGISTRY).cases:
        if not case.skip and (case.file.stem == "test" or case.preset in ("smoke", "edge")):
            seen.setdefault((case.op, *case.inputs, *case.outputs, len(case.tensors[0].shape)), case)
    return seen.values()


def test_a_case_of_every_op_survives_the_editor():
    cases = cases_of_every_bundled_file()
    assert {case.op for case in cases} == set(REGISTRY.ops)
    for case in cases:
        op = REGISTRY.op(case.op)
        (again,) = load_edited(case, as_given(case, op), op).cases
        assert (again.tensors, as_json(again.attrs)) == (case.tensors, as_json(case.attrs)), case.id


def test_the_editor_gets_only_what_cannot_be_worked_out():
    op = REGISTRY.op("RMSNormalization")
    case = one(op.name, inputs={"x": np.ones((2, 8), np.float16)}, attrs={"epsilon": 0.5})
    given = as_given(case, op)
    assert (given.shapes, given.dtype, given.dtypes) == ({"x": (2, 8)}, "float16", {})
    assert (given.attrs, list(given.inputs)) == ({"epsilon": 0.5}, ["x"])
    edit = GivenCase(**{**vars(given), "shapes": {"x": (2, "N")}, "sweeps": {"N": (4, 16)}})
    assert [shapes_of(c)["scale"] for c in load_edited(case, edit, op).cases] == [(4,), (16,)]
    fill = one("ConstantOfShape", attrs={"input": "2,3"})
    assert as_given(fill, REGISTRY.op(fill.op)).shapes == {"output": (2, 3)}


@pytest.mark.parametrize("name", ["saved.json", "new/saved.toml"])
@pytest.mark.parametrize("sweeps", [{}, {"N": (1, 2, 4, 8)}, {"N": (1, 2, 3), "M": (5, 7)}])
def test_saved_cases_load_back_the_same(tmp_path, monkeypatch, name, sweeps):
    monkeypatch.chdir(tmp_path)
    np.save("$cale.npy", np.arange(4.0))
    rows = {0: 3, 1: "2*N", 2: "M*N"}[len(sweeps)]
    inputs = {"scale": Path("$cale.npy"), "b": np.ones(4)}
    parts = {"shapes": {"x": (rows, 4)}, "attrs": {"epsilon": "0.5"}, "inputs": inputs, "sweeps": sweeps}
    cases, op = load("LayerNormalization", **parts).cases, REGISTRY.op("LayerNormalization")
    save_cases(Path(name), cases)
    monkeypatch.chdir(tmp_path.parent)
    back = load_catalog(Selection(paths=(tmp_path / name,)), REGISTRY)
    assert not back.notices
    monkeypatch.chdir(tmp_path)
    for before, after in zip(cases, back.cases, strict=True):
        assert (after.name, after.tensors, after.attrs) == (before.name, before.tensors, before.attrs)
        assert (after.sweep and after.sweep.values) == (before.sweep and before.sweep.values)
        np.testing.assert_equal(make_inputs(after, op), make_inputs(before, op))
    with pytest.raises(InputError, match="exists already"):
        save_cases(Path(name), cases)


@settings(max_examples=150, derandomize=True, deadline=None)
@for_all(st.text("N0123456789 ,.-+*/^()[]${}e'", max_size=10), st.sampled_from(["shapes", "attrs"]))
def test_any_typed_text_gives_cases_or_a_message(text, part):
    parts = {"shapes": {"x": ("N", 2)}, "sweeps": {"N": (1, 2)}}
    parts[part] = {"x": ("N", text)} if part == "shapes" else {"axes": text}
    try:
        catalog = load("ReduceSum", **parts)
    except InputError as error:
        assert "--" in str(error)
    else:
        assert catalog.cases
