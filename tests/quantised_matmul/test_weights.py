"""Floats by quantised weights: MatMulNBits, MatMulBnb4, and the projections that are made of the first."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole._load.cases.calls import run_reference
from kconsole._worker.check.dataset import case_dataset
from support.onnx_runtime import compare, make_case, run_case
from support.products import clean_variants, share_refused, wide_inputs
from support.rows import DTYPES, narrowed, passing_variants, winner

ROWS = st.sampled_from([(1,), (), (3,), (7,), (2, 9)])
EXTENTS = st.sampled_from([32, 1, 7, 16, 40, 75, 136])
BLOCKS = st.sampled_from([16, 32, 64, 128])


def nbits(rows, k, n, bits=4, block=32, points=None, bias=False):
    """The inputs and the attributes. `points` is "floats" or "packed"."""
    blocks = kc.ceil_div(k, block)
    inputs = {"aT": (*rows, k), "bT": (n, blocks, block * bits // 8), "scalesT": (n, blocks)}
    if points:
        packed = np.random.default_rng(k).integers(0, 256, (n, kc.ceil_div(blocks * bits, 8)), np.uint8)
        inputs["zeroPointsT"] = packed if points == "packed" else (n, blocks)
    return inputs | {"biasT": (n,)} if bias else inputs, {"K": k, "N": n, "bits": bits, "block_size": block}


def bnb4(rows, k, n, block=32, kind=1, forward=True):
    inputs = {"aT": (*rows, k if forward else n), "bT": (kc.ceil_div(k * n, 2),)}
    attrs = {"K": k, "N": n, "block_size": block, "quant_type": kind, "transB": int(forward)}
    return inputs | {"absmaxT": (kc.ceil_div(k * n, block),)}, attrs


def projections(name, rows, k, extras):
    """The inputs, the attributes and the outputs of MatMulNBitsMlp or MatMulNBitsQkv."""
    mlp = name == "MatMulNBitsMlp"
    widths = {"gate": 20, "up": 20} if mlp else {"q": 24, "k": 7, "v": 7}
    optional = {
        "skipT": (*rows, k),
        "normScaleT": np.linspace(0.5, 1.5, k),
        "gateBiasT": (20,),
        "upBiasT": (20,),
    }
    inputs = {"aT": (*rows, k), **{port: optional[port] for port in extras.split()}}
    for start, n in widths.items():
        layer = nbits(rows, k, n)[0]
        inputs |= {f"{start}BT": layer["bT"], f"{start}ScalesT": layer["scalesT"]}
    attrs = {"N": 20, "activation": "silu"} if mlp else {"Nq": 24, "Nkv": 7}
    outputs = ["yT", "residualT"] if mlp else ["qT", "kT", "vT", "residualT"]
    return inputs, {"K": k, "block_size": 32, "epsilon": 0.125, **attrs}, outputs


NBITS = st.builds(
    nbits,
    ROWS,
    EXTENTS,
    EXTENTS,
    st.sampled_from([4, 2, 8]),
    BLOCKS,
    st.sampled_from([None, "floats", "packed"]),
    st.booleans(),
)
PROJECTIONS = [
    ("MatMulNBitsMlp", (1,), 72, ""),
    ("MatMulNBitsMlp", (2, 9), 40, "normScaleT upBiasT"),
    ("MatMulNBitsMlp", (3,), 64, "skipT normScaleT gateBiasT upBiasT"),
    ("MatMulNBitsQkv", (1,), 40, "normScaleT"),
    ("MatMulNBitsQkv", (2, 5), 64, "skipT normScaleT"),
]


@given(NBITS.filter(lambda call: call[1]["bits"] == 4 or not isinstance(call[0].get("zeroPointsT"), tuple)))
def test_nbits_agrees_with_onnxruntime(registry, call):
    """It has float zero points only at 4 bits."""
    compare(registry.op("MatMulNBits"), *call)


@settings(max_examples=25)
@given(st.builds(bnb4, ROWS, EXTENTS, EXTENTS, BLOCKS, st.integers(0, 1)))
def test_bnb4_agrees_with_onnxruntime(registry, call):
    compare(registry.op("MatMulBnb4"), *call)


def test_bnb4_without_transb_multiplies_by_the_weights_that_onnxruntime_dequantises(registry):
    op = registry.op("MatMulBnb4")
    backward = case_dataset(op, make_case(op, *bnb4((3,), 20, 7, forward=False)))
    inputs = {**backward.inputs, "aT": np.eye(20, dtype=np.float32)}
    weights = run_case(op, make_case(op, *bnb4((20,), 20, 7)), inputs)["yT"].T
    np.testing.assert_allclose(backward.outputs["yT"].want, backward.inputs["aT"] @ weights, atol=1e-5)


@pytest.mark.parametrize("call", PROJECTIONS, ids=str)
def test_projections_agree_with_onnxruntimes_norm_and_products(registry, call):
    def theirs(name, arrays, attrs):
        op = registry.op(name)
        (result,) = run_case(op, make_case(op, arrays, attrs), arrays).values()
        return result

    op = registry.op(call[0])
    dataset = case_dataset(op, make_case(op, *projections(*call)))
    given = dataset.inputs
    want = {"residualT": given["aT"] + given.get("skipT", 0)}
    x = want["residualT"]
    if "normScaleT" in given:
        x = theirs("RMSNormalization", {"x": x, "scale": given["normScaleT"]}, {"epsilon": 0.125})
    for start in (name.removesuffix("BT") for name in given if name.endswith("BT")):
        arrays = {"aT": x, "bT": given[f"{start}BT"], "scalesT": given[f"{start}ScalesT"]}
        attrs = {"K": x.shape[-1], "N": len(arrays["bT"]), "block_size": 32}
        want[f"{start}T"] = theirs("MatMulNBits", arrays, attrs) + given.get(f"{start}BiasT", 0)
    if "gateT" in want:
        want["yT"] = want["gateT"] / (1 + np.exp(-want["gateT"])) * want["upT"]
    for name, expected in dataset.outputs.items():
        np.testing.assert_allclose(expected.want, want[name], 1e-4, 1e-5, err_msg=name)


@settings(max_examples=4)
@given(NBITS, DTYPES)
def test_any_nbits_is_right_and_clean(simulated, call, dtype):
    case = make_case(simulated.registry.op("MatMulNBits"), *call, dtype=dtype)
    assert clean_variants(simulated, case) >= {"one_row", "few_rows", "tiled"}


@settings(max_examples=3)
@given(st.builds(bnb4, ROWS, EXTENTS, EXTENTS, BLOCKS, st.integers(0, 1), st.booleans()), DTYPES)
def test_any_bnb4_is_right_and_clean(simulated, call, dtype):
    case = make_case(simulated.registry.op("MatMulBnb4"), *call, dtype=dtype)
    assert "tiled" in clean_variants(simulated, case)


@pytest.mark.parametrize("call", PROJECTIONS[:1], ids=str)
def test_projections_on_the_device(engine, call):
    assert passing_variants(engine, make_case(engine.registry.op(call[0]), *projections(*call)))


@pytest.mark.parametrize(("scale", "overflows"), [(8000, False), (9000, True)])
def test_a_float16_norm_overflows_before_its_projections(engine, scale, overflows):
    """The one element of the row is normalised to about 8."""
    norm = {"x": 100 * np.eye(1, 64, dtype=np.float16), "scale": np.full(64, scale, np.float16)}
    op = engine.registry.op("RMSNormalization")
    assert np.isinf(run_case(op, make_case(op, norm, dtype="float16"), norm)["y"]).any() == overflows
    op = engine.registry.op("MatMulNBitsQkv")
    inputs, *rest = projections("MatMulNBitsQkv", (1,), 64, "normScaleT")
    case = make_case(op, inputs | {"aT": norm["x"], "normScaleT": norm["scale"]}, *rest, dtype="float16")
    assert set(np.isfinite(case_dataset(op, case).outputs["qT"].want).flat) == {not overflows}
    assert passing_variants(engine, case) == {"composed"}


@pytest.mark.parametrize(("bits", "points"), [(2, "packed"), (4, "floats"), (8, None)])
def test_codes_become_float16s_for_subgroup_matrices(simulated, bits, points):
    call = nbits((9,), 75, 20, bits, 16, points)
    case = make_case(simulated.registry.op("MatMulNBits"), *call, dtype="float16")
    assert passing_variants(simulated, case, "matrices")


def test_the_largest_tile_fetches_two_steps_of_codes_at_once(simulated):
    case = make_case(simulated.registry.op("MatMulNBits"), *nbits((9,), 128, 20), dtype="float16")
    with narrowed(simulated, maxComputeWorkgroupStorageSize=48 << 10):
        assert passing_variants(simulated, replace(case, tunables={"TILE_M": 256, "TILE_N": 128}), "matrices")


def test_weights_are_dequantised_into_subgroup_matrices_on_dawn(dawn):
    case = make_case(dawn.registry.op("MatMulNBits"), *nbits((20,), 75, 36, points="packed"), dtype="float16")
    assert passing_variants(dawn, case, "matrices")


@pytest.mark.parametrize("variant", ["few_rows", "tiled"])
def test_weights_past_the_binding_limit_run_in_windows(engine, variant):
    case = make_case(engine.registry.op("MatMulNBits"), *nbits((2,), 256, 250, points="packed", bias=True))
    with narrowed(engine, maxStorageBufferBindingSize=16_000):
        assert len(winner(engine, case).plan.steps) > 1
        passing_variants(engine, case, variant)


@pytest.mark.parametrize(
    ("rows", "dtype", "variant"),
    [
        (1, "float16", "one_row"),
        (8, "float16", "few_rows"),
        (9, "float16", "matrices"),
        (24, "float32", "few_rows"),
        (25, "float32", "tiled"),
    ],
)
def test_the_selector(simulated, rows, dtype, variant):
    case = make_case(simulated.registry.op("MatMulNBits"), *nbits((rows,), 4096, 4096), dtype=dtype)
    assert winner(simulated, case).variant == variant


@pytest.mark.parametrize(("dtype", "share"), [("float32", 0.8), ("float16", 0.5)])
@pytest.mark.parametrize(
    ("name", "call", "port"),
    [
        ("MatMulNBits", nbits((8,), 4096, 16), "yT"),
        ("MatMulBnb4", bnb4((8,), 4096, 16), "yT"),
        ("MatMulNBitsMlp", projections("MatMulNBitsMlp", (8,), 1024, "normScaleT"), "yT"),
        ("MatMulNBitsQkv", projections("MatMulNBitsQkv", (8,), 1024, "normScaleT"), "qT"),
    ],
)
def test_the_tolerance_refuses_a_lost_term(registry, name, call, port, dtype, share):
    op = registry.op(name)
    case = make_case(op, *call, dtype=dtype)
    inputs = wide_inputs(op, case)
    assert share_refused(op, case, port, run_reference(op, case, inputs, [port])) == 0
    inputs["aT"][..., -1] = 0
    assert share_refused(op, case, port, run_reference(op, case, inputs, [port])) > share


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "message"),
    [
        ("MatMulNBits", {}, {"block_size": 24}, "attrs.block_size.*power of two"),
        ("MatMulNBits", {}, {"bits": 3}, "attrs.bits"),
        ("MatMulNBits", {}, {"N": -1}, "attrs.N.*negative"),
        ("MatMulNBits", {"aT": (2, 63)}, {}, "inputs.aT.shape.*summed axis of 64"),
        ("MatMulNBits", {"aT": ()}, {}, "inputs.aT.shape.*summed axis of 64"),
        ("MatMulNBits", {"bT": (8, 2, 32)}, {}, "inputs.bT.shape"),
        ("MatMulNBits", {"scalesT": (8, 1)}, {}, "inputs.scalesT.shape"),
        ("MatMulNBits", {"zeroPointsT": np.zeros((8, 2), np.uint8)}, {}, "inputs.zeroPointsT.shape"),
        ("MatMulNBits", {"zeroPointsT": np.zeros((8, 2), np.float16)}, {}, "inputs.zeroPointsT.dtype"),
        ("MatMulNBits", {"biasT": (7,)}, {}, "inputs.biasT.shape"),
        ("MatMulBnb4", {"absmaxT": (15,)}, {}, "inputs.absmaxT.shape"),
        ("MatMulBnb4", {}, {"transB": 0}, "inputs.aT.shape.*summed axis of 8"),
        ("MatMulNBitsMlp", {"skipT": (2, 64)}, {}, "inputs.skipT.*needs normScaleT"),
        ("MatMulNBitsMlp", {}, {"activation": "relu"}, "attrs.activation"),
    ],
)
def test_bad_input_is_refused(registry, name, inputs, attrs, message):
    good = {"MatMulNBits": nbits((2,), 64, 8), "MatMulBnb4": bnb4((2,), 64, 8)}
    call = good.get(name) or projections(name, (2,), 64, "")
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), call[0] | inputs, call[1] | attrs)
