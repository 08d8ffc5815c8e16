import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole_ops._shared.layouts import FEW_WORKGROUPS
from kconsole_ops.matmul import definition
from support.rows import EVERY_VARIANT, case_of, narrowed, passing_variants, tensor, winner

EXTENTS = st.sampled_from([1, 2, 4, 7, 12, 33, 68])
VARIANTS = st.sampled_from(["small", "dots", "columns", "tiled"])
DTYPES = st.sampled_from(["float32", "float16", "int32", "uint32"])


def matmul(engine, a, b, dtype="float32", **keys):
    y = np.matmul(np.empty((*a[:-1], 0)), np.empty((*b[:-2], 0, *b[1:][-1:]))).shape
    inputs = {"a": tensor(a, dtype), "b": tensor(b, dtype)}
    return case_of(engine, "MatMul", inputs, {"y": tensor(y, dtype)}, **keys)


def gemm(engine, m, k, n, bias, attrs, dtype="float32", **keys):
    inputs = {
        "a": tensor((k, m) if attrs.get("transA") else (m, k), dtype),
        "b": tensor((n, k) if attrs.get("transB") else (k, n), dtype),
        "bias": tensor(bias, dtype),
    }
    return case_of(engine, "Gemm", inputs, {"y": tensor((m, n), dtype)}, attrs=attrs, **keys)


@settings(max_examples=16)
@given(
    st.sampled_from([((), ()), ((3,), ()), ((), (3,)), ((2, 1), (3,)), ((2, 3), (2, 3))]),
    st.tuples(EXTENTS, EXTENTS, EXTENTS),
    DTYPES,
    VARIANTS,
)
def test_any_batches_and_extents(engine, batches, extents, dtype, variant):
    m, k, n = extents
    passing_variants(engine, matmul(engine, (*batches[0], m, k), (*batches[1], k, n), dtype), variant)


@settings(max_examples=16)
@given(st.tuples(EXTENTS, EXTENTS, EXTENTS), st.tuples(*[st.booleans()] * 4), st.integers(0, 3), VARIANTS)
def test_any_layout_bias_and_split(engine, extents, flags, splits, variant):
    m, k, n = extents
    attrs = {"transA": int(flags[0]), "transB": int(flags[1]), "alpha": -0.5, "beta": 3.0}
    bias = (m if flags[2] else 1, n if flags[3] else 1)
    passing_variants(engine, gemm(engine, m, k, n, bias, attrs, tunables={"SPLIT_K": splits}), variant)


@pytest.mark.parametrize(
    "tunables",
    [
        {"TILE_M": 128, "TILE_N": 128, "TILE_K": 8},
        {"TILE_M": 16, "TILE_N": 256, "TILE_K": 8},
        {"TILE_M": 16, "TILE_N": 16, "TILE_K": 32},
        {"TILE_M": 64, "TILE_N": 32, "TILE_K": 8, "WORKGROUP_SIZE": 32},
        {"TILE_M": 32, "TILE_N": 48},
        {"TILE_M": 48, "TILE_N": 96, "SLICES": 2, "TILE_K": 8},
    ],
)
def test_tile_shapes(engine, tunables):
    passing_variants(engine, matmul(engine, (140, 44), (44, 264), tunables=tunables), "tiled")


@pytest.mark.parametrize(
    ("a", "b", "variant"),
    [
        ((300, 36), (36, 20), "tiled"),
        ((20, 301), (301, 37), "tiled"),
        ((9, 30, 20), (9, 20, 30), "tiled"),
        ((130, 100), (100,), "dots"),
        ((100,), (100, 132), "columns"),
        ((1500, 3, 3), (3, 3), "small"),
    ],
)
def test_operands_past_the_binding_limit_run_in_windows(engine, a, b, variant):
    with narrowed(engine, maxStorageBufferBindingSize=20_000):
        passing_variants(engine, matmul(engine, a, b), variant)


@pytest.mark.parametrize(
    ("a", "b", "variant"),
    [
        ((512, 512), (512, 512), "tiled"),
        ((4096, 4096), (4096,), "dots"),
        ((1 << 22,), (1 << 22,), "dots"),
        ((2, 4096), (4096, 4096), "columns"),
        ((256, 1, 512), (512, 512), "tiled"),
        ((9999, 4, 4), (9999, 4, 4), "small"),
        ((16, 384), (384, 384), "columns"),
        ((12, 128, 128), (12, 128, 32), "tiled"),
    ],
)
def test_the_selector(engine, a, b, variant):
    assert winner(engine, matmul(engine, a, b)).variant == variant


def test_slices_fill_a_gpu_with_a_small_result_in_one_pass(engine):
    (step,) = winner(engine, matmul(engine, (128, 384), (384, 384))).plan.steps
    assert step.grid[0] >= FEW_WORKGROUPS


def test_the_tolerance_of_a_long_sum_notices_a_lost_last_term():
    a, b, y = (kc.Tensor(n, "float32", s) for n, s in (("a", (16, 1 << 18)), ("b", (1 << 18,)), ("y", (16,))))
    call = kc.Call({"a": a, "b": b}, {"y": y}, None)
    rng = np.random.default_rng(0)
    inputs = {"b": rng.uniform(0.5, 1, b.shape), **definition.draw(call, rng)}
    rule = definition.tolerance(call, inputs)["y"]
    allowed = rule.absolute + rule.relative * np.abs(inputs["a"] @ inputs["b"])
    assert np.mean(np.abs(inputs["a"][:, -1] * inputs["b"][-1]) > allowed) > 0.5


def test_equal_terms_pass_although_their_roundings_add_up(engine):
    tenth = {"data": {"kind": "constant", "value": 0.1}}
    inputs = {"a": tensor((16384,), **tenth), "b": tensor((16384,), **tenth)}
    passing_variants(engine, case_of(engine, "MatMul", inputs, {"y": tensor(())}), "small")


def test_integers_refuse_a_fractional_factor(engine):
    (result,) = engine.results([gemm(engine, 2, 2, 2, (), {"alpha": 0.5}, "int32")], EVERY_VARIANT)
    assert result.status == "skip"
    assert "whole numbers" in result.reason


@pytest.mark.parametrize(
    ("op", "shapes", "message"),
    [
        ("MatMul", {"a": (2, 3), "b": (4, 2)}, "inputs.b.shape.*4 elements here and 3 in a"),
        ("MatMul", {"a": (), "b": (2, 2)}, "inputs.a.shape.*scalar"),
        ("MatMul", {"a": (2, 2, 2), "b": (3, 2, 2)}, "inputs.b.shape.*does not broadcast"),
        ("Gemm", {"a": (2, 2), "b": (2,)}, "inputs.b.shape.*2 axes"),
        ("Gemm", {"a": (2, 2), "b": (2, 2), "bias": (3, 2, 2)}, "inputs.bias.shape.*does not broadcast"),
    ],
)
def test_shapes_that_do_not_multiply_are_refused(engine, op, shapes, message):
    with pytest.raises(InputError, match=message):
        case_of(engine, op, {name: tensor(shape) for name, shape in shapes.items()}, {"y": tensor((2, 2))})
