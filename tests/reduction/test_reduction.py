import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole._worker.device.profile import BASELINE_LIMITS
from kconsole_ops.reduction.axes import ReduceAttrs, shapes, stage_shapes
from support.rows import case_of, narrowed, passing_variants, tensor, winner

SMALL_TEAMS = {"WORKGROUP_SIZE": 32, "LOADS": 1}
DEFINITIONS = {
    "ReduceSum": math.fsum,
    "ReduceMean": lambda v: math.fsum(v) / len(v),
    "ReduceMax": max,
    "ReduceMin": min,
    "ReduceProd": math.prod,
    "ReduceL1": lambda v: math.fsum(map(abs, v)),
    "ReduceL2": lambda v: math.hypot(*v),
    "ReduceSumSquare": lambda v: math.fsum(t * t for t in v),
    "ReduceLogSum": lambda v: math.log(math.fsum(v)),
    "ReduceLogSumExp": lambda v: math.log(math.fsum(map(math.exp, v))),
}


@st.composite
def shapes_and_axes(draw, extents, most=5):
    shape = tuple(draw(st.lists(st.sampled_from(extents), min_size=1, max_size=most)))
    return shape, tuple(draw(st.lists(st.integers(0, len(shape) - 1), min_size=1, unique=True)))


def call_on(shape, axes):
    x, attrs = kc.Tensor("x", "float32", shape), ReduceAttrs(axes)
    return kc.Call({"x": x}, {"y": kc.Tensor("y", "float32", shapes({"x": x}, attrs)["y"])}, attrs)


def reduction(engine, op, shape, axes, dtype="float32", tunables=None):
    kept = [1 if axis in axes else extent for axis, extent in enumerate(shape)]
    attrs, result = ({"axis": axes[0]}, "uint32") if op.startswith("Arg") else ({"axes": list(axes)}, dtype)
    x, y = tensor(shape, dtype), tensor(kept, result)
    return case_of(engine, op, {"x": x}, {"y": y}, attrs=attrs, tunables=tunables or {})


@pytest.mark.parametrize("name", DEFINITIONS)
def test_the_reference_follows_the_definition(registry, name):
    op, call = registry.op(name), call_on((3, 4, 5), (2, 0))
    x = op.draw(call, np.random.default_rng(0))["x"]
    want = [DEFINITIONS[name](x[:, k].ravel().tolist()) for k in range(4)]
    assert op.reference({"x": x}, ReduceAttrs((-1, 0), keepdims=False))["y"] == pytest.approx(want, rel=1e-12)


@pytest.mark.parametrize("name", DEFINITIONS)
def test_drawn_inputs_show_a_dropped_last_element(registry, name):
    op, call = registry.op(name), call_on((8, 100_000), (1,))
    x = op.draw(call, np.random.default_rng(0))["x"]
    want, short = (op.reference({"x": rows}, call.attrs)["y"] for rows in (x, x[:, :-1]))
    tolerance = op.tolerance(call, {"x": x})["y"]
    assert np.any(np.abs(short - want) > tolerance.absolute + tolerance.ulps * 2.0**-23 * np.abs(want))


def test_the_tolerance_passes_a_float32_loop(registry):
    x = np.random.default_rng(0).random((64, 4096), np.float32)
    allowed = registry.op("ReduceSum").tolerance(call_on(x.shape, (1,)), {"x": x.astype(np.float64)})["y"]
    assert np.all(np.abs(np.cumsum(x, 1)[:, -1] - x.sum(1, np.float64)) <= allowed.absolute[:, 0])


@given(shapes_and_axes([1, 2, 3, 4], most=6))
def test_the_stages_one_after_another_reduce_the_axes(arrangement):
    shape, axes = arrangement
    x = partial = np.random.default_rng(0).integers(0, 1000, shape)
    for stage in stage_shapes(call_on(shape, axes)):
        partial = partial.reshape(stage.outer, stage.length, stage.inner).sum(1)
    assert partial.ravel().tolist() == x.sum(axes).ravel().tolist()


@pytest.mark.parametrize(
    ("op", "shape", "axes", "message"),
    [
        ("ReduceSum", (2, 3), (2,), "from -2 to 1"),
        ("ReduceSum", (2, 3), (1, -1), "twice"),
        ("ArgMax", (), (0,), "scalar"),
        ("ArgMin", (2, 0), (1,), "empty"),
    ],
)
def test_axes_that_define_nothing_are_refused(engine, op, shape, axes, message):
    with pytest.raises(InputError, match=message):
        reduction(engine, op, shape, axes)


@pytest.mark.parametrize(
    ("shape", "axis", "variant"),
    [
        ((4096, 4096), 1, "rows"),
        ((1 << 22, 3), 1, "rows"),
        ((1, 1 << 24), 1, "rows_split"),
        ((16, 1 << 20), 0, "columns"),
        ((1 << 22, 3), 0, "columns_split"),
    ],
)
def test_each_kind_of_axis_has_its_variant(engine, shape, axis, variant):
    case = reduction(engine, "ReduceSum", shape, (axis,))
    assert winner(engine, case).variant.removesuffix("_plain") == variant
    with narrowed(engine, features=False, **BASELINE_LIMITS):
        assert winner(engine, case).variant == variant + ("_plain" if "rows" in variant else "")


@settings(max_examples=25)
@given(powers=st.lists(st.floats(0, 1), min_size=3, max_size=3), total=st.floats(0, 24.9))
def test_every_shape_has_a_plan_under_the_default_limits(engine, powers, total):
    shape = [int(2 ** (total * power / max(sum(powers), 1))) for power in powers]
    with narrowed(engine, features=False, **BASELINE_LIMITS):
        assert winner(engine, reduction(engine, "ReduceL2", shape, (1,))).verdict == "fits"


@pytest.mark.parametrize(("op", "dtype"), [("ReduceSum", "int32"), ("ArgMin", "float16")])
def test_rows_may_begin_anywhere_in_a_vector(engine, op, dtype):
    for count, length in itertools.product((1, 9), (33, 34, 35, 39, 517, 519)):
        assert "rows" in passing_variants(
            engine, reduction(engine, op, (count, length), (1,), dtype, SMALL_TEAMS)
        )


@settings(max_examples=25)
@given(
    op=st.sampled_from([*DEFINITIONS, "ArgMax", "ArgMin"]),
    arrangement=shapes_and_axes([1, 2, 3, 4, 7, 12, 37], most=4),
    dtype=st.sampled_from(["float32", "float16", "int32", "uint32"]),
    tunables=st.fixed_dictionaries(
        {
            "WORKGROUP_SIZE": st.sampled_from([0, 32, 256]),
            "LOADS": st.integers(0, 3),
            "COLUMNS": st.sampled_from([0, 1, 256]),
            "MAX_SPLITS": st.sampled_from([2, 4096]),
        }
    ),
)
def test_any_axes_and_tunables_give_the_right_result(engine, op, arrangement, dtype, tunables):
    shape, axes = arrangement
    axes = axes[:1] if op.startswith("Arg") else axes
    assert passing_variants(
        engine, reduction(engine, op, shape, axes, "float32" if "Log" in op else dtype, tunables)
    )


@pytest.mark.parametrize(
    ("op", "shape", "axes", "variant"),
    [
        ("ArgMax", (50001,), (0,), "rows_split"),
        ("ReduceSum", (20001, 3), (1,), "rows"),
        ("ReduceL2", (5001, 12), (0,), "columns_split"),
        ("ReduceMean", (401, 5, 7, 4), (1, 3), "columns"),
    ],
)
def test_a_tensor_past_the_binding_limit_runs_in_windows(engine, op, shape, axes, variant):
    with narrowed(engine, maxStorageBufferBindingSize=1 << 16):
        assert passing_variants(engine, reduction(engine, op, shape, axes, "int32"), variant) == {variant}


def test_log_sum_exp_of_integers_is_the_float64_value_rounded_toward_zero(engine):
    tops = [-(2**30), -1025, -1024, -5, -4, -3, -2, -1, 0, 1, 2**24 + 1]
    pairs = [(top, top - gap) for top in tops for gap in range(45)]
    y = [int(top + math.log1p(math.exp(low - top))) for top, low in pairs]
    x = tensor((len(pairs), 2), "int32", data={"kind": "values", "values": [v for p in pairs for v in p]})
    for pinned in ({}, {"data": {"kind": "values", "values": y}}):
        outputs = {"y": tensor((len(pairs), 1), "int32", **pinned)}
        passing_variants(engine, case_of(engine, "ReduceLogSumExp", {"x": x}, outputs, attrs={"axes": [1]}))
