import math
import statistics

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole._load.cases.calls import call_of
from support.rows import DTYPES, EXTENTS, TUNABLES, case_of, narrowed, passing_variants, tensor, winner

SIMPLIFIED, RMS, LAYER = "SimplifiedLayerNormalization", "RMSNormalization", "LayerNormalization"
STATISTICS = {SIMPLIFIED: ["invStdVar"], RMS: [], LAYER: ["mean", "invStdDev"]}


def norm(engine, op, shape, *, scale=None, b=None, axis=-1, dtypes=("float32",) * 2, x=None, y=None, **keys):
    inputs = {
        "x": tensor(shape, dtypes[0], **x or {}),
        "scale": tensor(shape[axis:] if scale is None else scale, dtypes[1]),
    }
    if b is not None:
        inputs["b"] = tensor(b, dtypes[1])
    each_row = [*shape[:axis], *[1] * len(shape[axis:])]
    outputs = {"y": tensor(shape, dtypes[1], **y or {})} | {name: tensor(each_row) for name in STATISTICS[op]}
    return case_of(engine, op, inputs, outputs, attrs={"axis": axis, **keys.pop("attrs", {})}, **keys)


@st.composite
def broadcasting_to(draw, shape):
    kept = shape[draw(st.integers(0, len(shape))) :]
    return [draw(st.sampled_from([extent, 1])) for extent in kept]


@settings(max_examples=24)
@given(data=st.data(), op=st.sampled_from(list(STATISTICS)), tunables=TUNABLES, features=st.booleans())
def test_any_shape_broadcast_and_tunable(engine, data, op, tunables, features):
    shape = data.draw(st.lists(EXTENTS, min_size=1, max_size=3))
    dtype = data.draw(DTYPES)
    case = norm(
        engine,
        op,
        shape,
        scale=data.draw(broadcasting_to(shape)),
        b=data.draw(broadcasting_to(shape)) if op == LAYER else None,
        axis=data.draw(st.integers(-len(shape), len(shape) - 1)),
        dtypes=(dtype, dtype if op == LAYER else data.draw(DTYPES)),
        tunables=tunables,
    )
    with narrowed(engine, features=features):
        passing_variants(engine, case, data.draw(st.sampled_from([None, "split", "streamed"])))


@pytest.mark.parametrize(
    ("shape", "dtype", "variants"),
    [
        ((70, 333), "float16", {"split", "held_plain", "streamed"}),
        ((3, 40001), "float32", {"split"}),
    ],
)
def test_tensors_past_the_binding_limit_run_in_windows(engine, shape, dtype, variants):
    case = norm(engine, LAYER, shape, scale=[shape[0], 1], dtypes=(dtype, dtype))
    with narrowed(engine, features=False, maxStorageBufferBindingSize=20_000):
        assert len(winner(engine, case).plan.steps) > 2
        assert passing_variants(engine, case) == variants


@pytest.mark.parametrize("length", [768, 9001])
def test_a_large_mean_costs_no_accuracy(engine, length):
    x = {"dist": "normal", "offset": 1e6, "scale": 1}
    case = norm(engine, LAYER, (3, length), x=x, y={"tolerance": 3e-6})
    assert {"split", "held_plain", "streamed"} <= passing_variants(engine, case)


def test_the_default_tolerance_refuses_a_mean_rounded_to_float32(engine):
    op = engine.registry.op(LAYER)
    call = call_of(norm(engine, LAYER, (1, 3)), op)
    inputs = {"x": np.array([[10000.0, 10000.0, 10001.0]]), "scale": np.ones(3)}
    want = op.reference(inputs, call.attrs, call)
    rounded = (inputs["x"] - want["mean"].astype(np.float32)) * want["invStdDev"]
    allowed = op.tolerance(call, inputs)["y"]
    assert (abs(rounded - want["y"]) > 10 * (allowed.absolute + allowed.relative * abs(want["y"]))).all()


def test_the_float16_reference_rounds_each_step_and_its_tolerance_admits_rounding_once(engine):
    op = engine.registry.op(LAYER)
    call = call_of(norm(engine, LAYER, (4, 256), b=[256], dtypes=("float16",) * 2), op)
    x, scale, b = (np.random.default_rng(n).normal(size=(n, 256)).astype(np.float16) for n in (4, 1, 4))
    inputs = {"x": x.astype(float), "scale": scale.astype(float), "b": b.astype(float)}
    normal = (inputs["x"] - inputs["x"].mean(1, keepdims=True)) / np.sqrt(inputs["x"].var(1) + 1e-5)[:, None]
    want = op.reference(inputs, call.attrs, call)["y"]
    assert (want.astype(np.float16) == normal.astype(np.float16) * scale + b).all()
    allowed = op.tolerance(call, inputs)["y"].absolute
    assert (abs(normal * scale + b - want) <= allowed).all()
    assert (abs(normal * (1 + 2**-8) * scale + b - want) > allowed).mean() > 0.9


@settings(max_examples=10)
@given(data=st.data(), op=st.sampled_from(list(STATISTICS)), dtype=DTYPES)
def test_any_shape_with_a_float16_stash(engine, data, op, dtype):
    shape = data.draw(st.lists(EXTENTS, min_size=1, max_size=3))
    scale, axis = data.draw(broadcasting_to(shape)), data.draw(st.integers(-len(shape), len(shape) - 1))
    case = norm(engine, op, shape, scale=scale, axis=axis, dtypes=(dtype, dtype), attrs={"stash_type": 10})
    assert (passing_variants(engine, case) == {"sequential"}) == (op != LAYER)


def test_one_workgroup_sums_a_long_row_of_equal_terms_without_drift(engine):
    x = {"data": {"kind": "constant", "value": 0.1}}
    tunables = {"WORKGROUP_SIZE": 32, "INVOCATION_ELEMENTS": 4}
    case = norm(engine, SIMPLIFIED, (1, 2**17), scale=[], x=x, y={"relTolerance": 1e-6}, tunables=tunables)
    passing_variants(engine, case, "streamed")


def test_the_references_follow_the_definitions(registry):
    row, scale = [3.0, -1.0, 4.0, 1.5], [2.0, -1.0]
    inputs = {"x": np.reshape(row, (1, 2, 2)), "scale": np.reshape(scale, (2, 1)), "b": np.array(0.5)}
    attrs = registry.op(LAYER).attrs(axis=1, epsilon=0.25)
    call = kc.Call({"x": kc.Tensor("x", "float32", (1, 2, 2))}, {}, attrs)
    rms = registry.op(SIMPLIFIED).reference(inputs, attrs)
    layer = registry.op(LAYER).reference(inputs, attrs, call)
    root = math.sqrt(statistics.fmean(v * v for v in row) + 0.25)
    mean, deviation = statistics.fmean(row), math.sqrt(statistics.pvariance(row) + 0.25)
    assert rms["y"].ravel() == pytest.approx([v / root * scale[i // 2] for i, v in enumerate(row)])
    assert layer["y"].ravel() == pytest.approx(
        [(v - mean) / deviation * scale[i // 2] + 0.5 for i, v in enumerate(row)]
    )
    found = [rms["invStdVar"].item(), layer["mean"].item(), layer["invStdDev"].item()]
    assert found == pytest.approx([1 / root, mean, 1 / deviation])


@pytest.mark.parametrize(
    ("shape", "tunables", "variant", "workgroups"),
    [
        ((1, 2**16), {"SPLIT_TARGET_ELEMENTS": 2048}, "split", 32),
        ((2, 2**16), {"MAX_SPLITS": 3}, "split", 6),
        ((1, 4096), {"SPLIT_MIN_HIDDEN": 4096, "SPLIT_TARGET_ELEMENTS": 1024}, "split", 4),
        ((1, 4096), {"SPLIT_MIN_HIDDEN": 4097}, "held_plain", 1),
        ((1, 2**20), {"SPLIT_MIN_HIDDEN": 2**21}, "streamed", 1),
        ((4096, 4096), {}, "held_plain", 4096),
    ],
)
def test_the_tunables_decide_the_split(engine, shape, tunables, variant, workgroups):
    with narrowed(engine, features=False):
        choice = winner(engine, norm(engine, SIMPLIFIED, shape, tunables=tunables))
    assert (choice.variant, math.prod(choice.plan.steps[0].grid)) == (variant, workgroups)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"attrs": {"axis": 2}}, r"attrs.axis: must be from -2 to 1"),
        ({"attrs": {"stash_type": 16}}, "attrs.stash_type: must be 1 .* or 10"),
        ({"attrs": {"keep_dims": 0}}, "attrs.keep_dims: can only be 1"),
        ({"scale": [3]}, r"inputs.scale.shape: \[3\] does not broadcast to \[2, 4\]"),
        ({"scale": [1, 2, 4]}, "inputs.scale.shape"),
    ],
)
def test_an_undefined_call_names_its_field(engine, keys, message):
    with pytest.raises(InputError, match=message):
        norm(engine, SIMPLIFIED, (2, 4), **keys)
