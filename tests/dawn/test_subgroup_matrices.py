"""Dawn and the simulator agree with NumPy on subgroup matrices, and the sanitizer sees their faults."""

import json
from dataclasses import replace

import pytest

import kconsole as kc
from kconsole._cli.main import invoke
from kconsole._load.cases.parse import parse_case
from kconsole.kit import subgroup_matrix
from support.doubling import CHECK
from support.hidden_faults import SANITIZE
from support.matrices import PLUGIN
from support.matrices.plugin import TYPES


@pytest.fixture(scope="module", params=["dawn", "simulated"])
def either(request):
    with request.getfixturevalue(request.param).borrowed_for(PLUGIN) as engine:
        yield engine


def raw(engine, dtype="float16", **attrs):
    matrix = subgroup_matrix(engine.adapter().device, *TYPES[dtype])
    b = [matrix.n, matrix.k] if attrs.get("by_columns") else [matrix.k, matrix.n]
    shapes = {"a": [2, matrix.m, matrix.k], "b": [2, *b]}
    return {
        "name": "a",
        "attrs": attrs,
        "inputs": {n: {"dtype": dtype, "shape": s} for n, s in shapes.items()},
    }


def case(engine, dtype="float16", **attrs):
    return parse_case(raw(engine, dtype, **attrs), engine.registry.op(f"Matrices_{dtype}"), stem="test")


@pytest.mark.parametrize("by_columns", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
def test_a_product_is_right_and_clean_at_the_lanes_of_the_device(either, dtype, by_columns):
    (result,) = either.results([case(either, dtype, by_columns=by_columns)], SANITIZE)
    assert (result.status, result.reason, result.diagnostics) == ("pass", None, ())
    assert result.lanes == (either.adapter().device.subgroup_matrices[0].max_lanes,)


@pytest.mark.parametrize("fault", ["race", "out-of-bounds", "divergence"])
def test_the_sanitizer_finds_a_fault(simulated, fault):
    with simulated.borrowed_for(PLUGIN):
        (result,) = simulated.results([case(simulated, fault=fault)], SANITIZE)
    assert result.status == "fail"
    assert fault in {finding.kind for finding in result.findings}


def test_without_them_the_reason_names_dawn(engine, simulated):
    with simulated.borrowed_for(PLUGIN), engine.borrowed_for(PLUGIN):
        (result,) = engine.results([case(simulated)], CHECK)
    assert result.status == "skip"
    assert "needs subgroup matrices" in result.reason
    assert "--adapter dawn" in result.reason


def test_the_largest_matrix_of_the_types_is_chosen(simulated):
    shapes = [("f16", "f32", 16, 8, 16), ("f16", "f32", 16, 16, 16), ("f16", "f16", 32, 32, 32)]
    offered = tuple(kc.SubgroupMatrix(*shape, 32, 32) for shape in shapes)
    device = replace(simulated.adapter().device, subgroup_matrices=offered)
    assert subgroup_matrix(device) == offered[1]
    assert "of i8 that sum in i32" in subgroup_matrix(device, "i8", "i32").reason


def test_a_trace_runs_at_the_lanes_of_the_device_and_an_export_names_its_matrices(dawn, tmp_path, capsys):
    path = tmp_path / "a.test.json"
    path.write_text(json.dumps({"op": "test.Matrices_float16", "cases": [raw(dawn)]}))
    matrices = dawn.adapter().device.subgroup_matrices
    words = ["a.test/a", str(path), "--plugin", str(PLUGIN), "--adapter", "dawn"]
    assert invoke(["trace", *words, "--element", "y[1,2,3]"]) == 0
    assert "sums[" in capsys.readouterr().out
    assert invoke(["export", words[0], str(tmp_path / "page"), *words[1:]]) == 0
    plan = json.loads((tmp_path / "page" / "plan.json").read_text())["plans"][0]
    assert {kc.SubgroupMatrix(*matrix) for matrix in plan["subgroupMatrices"]} == set(matrices)


PLAIN = """enable f16;
enable subgroups;
enable chromium_experimental_subgroup_matrix;
@group(0) @binding(0) var<storage> A: array<f16>;
@group(0) @binding(1) var<storage> B: array<f16>;
@group(0) @binding(2) var<storage, read_write> Y: array<f16>;
var<workgroup> sums: array<f32, {m} * {n}>;
@compute @workgroup_size({max_lanes}) fn main(@builtin(local_invocation_index) local: u32) {{
    let a = subgroupMatrixLoad<subgroup_matrix_left<f16, {k}, {m}>, row_major>(&A, 0, {k});
    let b = subgroupMatrixLoad<subgroup_matrix_right<f16, {n}, {k}>, row_major>(&B, 0, {n});
    subgroupMatrixStore<row_major>(&sums, 0, subgroupMatrixMultiply<f32>(a, b), {n});
    workgroupBarrier();
    for (var i = local; i < {m} * {n}; i += {max_lanes}) {{ Y[i] = f16(sums[i]); }}
}}
"""


def test_a_plain_shader_can_use_them_and_is_refused_by_name_on_wgpu(dawn, tmp_path):
    matrix = subgroup_matrix(dawn.adapter().device)
    (tmp_path / "one.wgsl").write_text(PLAIN.format(**vars(matrix)))
    kernel = tmp_path / "one.kernel.toml"
    kernel.write_text(
        'format = 1\nop = "ai.onnx.MatMul"\n[[passes]]\nshader = "one.wgsl"\n'
        'workgroups = [1]\nbindings = { A = "a", B = "b", Y = "y" }\n'
    )
    shapes = {"a": [matrix.m, matrix.k], "b": [matrix.k, matrix.n]}
    inputs = {name: {"dtype": "float16", "shape": shape} for name, shape in shapes.items()}
    cases = tmp_path / "one.test.json"
    cases.write_text(json.dumps({"op": "ai.onnx.MatMul", "cases": [{"name": "one", "inputs": inputs}]}))
    (on_dawn,) = kc.run(kernel, cases, variant="one", adapter="dawn", check_only=True, sanitize=True).results
    assert (on_dawn.status, on_dawn.reason) == ("pass", None)
    (on_wgpu,) = kc.run(kernel, cases, variant="one", check_only=True).results
    assert on_wgpu.status == "skip"
    assert "needs chromium-experimental-subgroup-matrix" in on_wgpu.reason
