import itertools
import math
import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole._model.options import RunOptions
from kconsole._worker.device.profile import BASELINE_LIMITS
from kconsole_ops.scan.definition import Attrs
from support.planting import altering, copy_shaders
from support.rows import case_of, narrowed, passing_variants, tensor, winner

LEAD_BYTES = "kconsole_ops.scan.chained.LEAD_BYTES"
SMALL_TILES = {"WORKGROUP_SIZE": 32, "LOADS": 1}
SHAPES = st.lists(st.sampled_from([0, 1, 2, 3, 5]), min_size=1, max_size=3).map(tuple)


def scan(engine, op, shape, axis, dtype="float32", tunables=None, **attrs):
    x = tensor(shape, dtype)
    return case_of(engine, op, {"x": x}, {"y": x}, args={"axis": axis}, attrs=attrs, tunables=tunables or {})


def call_on(shape, dtype, attrs):
    return kc.Call({"x": kc.Tensor("x", dtype, shape)}, {"y": kc.Tensor("y", dtype, shape)}, attrs)


@pytest.mark.parametrize(("name", "fold"), [("CumSum", sum), ("CumProd", math.prod)])
@given(shape=SHAPES, axis=st.integers(-3, 2), exclusive=st.booleans(), reverse=st.booleans())
def test_the_reference_follows_the_definition(registry, name, fold, shape, axis, exclusive, reverse):
    axis = max(-len(shape), min(axis, len(shape) - 1))
    x = np.random.default_rng(0).integers(2, 9, shape)
    y = registry.op(name).reference({"x": x}, Attrs(axis, exclusive, reverse))["y"]
    assert y.shape == shape
    counts = [[operator.le, operator.lt], [operator.ge, operator.gt]][reverse][exclusive]
    for index in np.ndindex(shape):
        line = x[tuple(slice(None) if i == axis % len(shape) else at for i, at in enumerate(index))]
        assert y[index] == fold(value for k, value in enumerate(line) if counts(k, index[axis]))


@pytest.mark.parametrize(("name", "ufunc"), [("CumSum", np.add), ("CumProd", np.multiply)])
def test_the_tolerance_passes_a_float32_loop_and_fails_a_lost_element(registry, name, ufunc):
    op, call = registry.op(name), call_on((8, 4096), "float32", Attrs(1))
    x = op.draw(call, np.random.default_rng(0))["x"].astype(np.float32)
    inputs = {"x": x.astype(np.float64)}
    want, allowed = op.reference(inputs, call.attrs)["y"], op.tolerance(call, inputs)["y"].absolute
    assert np.all(np.abs(ufunc.accumulate(x, 1) - want) <= allowed)
    x[:, 3000] = ufunc.identity
    changed = inputs["x"][:, 3000] != ufunc.identity
    assert np.all((np.abs(ufunc.accumulate(x, 1) - want) > allowed)[changed, 3001:])


@pytest.mark.parametrize(
    ("shape", "axis", "message"), [((2, 3), 2, "from -2 to 1"), ((2, 3), -3, "not -3"), ((), 0, "scalar")]
)
def test_a_missing_axis_is_refused(engine, shape, axis, message):
    with pytest.raises(InputError, match=message):
        scan(engine, "CumSum", shape, axis)


@pytest.mark.parametrize(
    ("shape", "axis", "variant"),
    [
        ((65536, 16), 1, "short_rows"),
        ((1, 5000, 1), 0, "short_rows"),
        ((256, 4094), 1, "row_per_workgroup"),
        ((1, 1 << 24), 1, "chained"),
        ((16, 65536), 0, "strided"),
        ((16384, 256), 0, "strided_chained"),
        ((1 << 20, 3), 0, "strided_split"),
    ],
)
def test_each_kind_of_axis_has_its_variant(engine, shape, axis, variant):
    case = scan(engine, "CumProd", shape, axis)
    assert winner(engine, case).variant.removesuffix("_plain") == variant
    with narrowed(engine, features=False, **BASELINE_LIMITS):
        assert winner(engine, case).variant == variant + ("" if "strided" in variant else "_plain")


@settings(max_examples=25)
@given(powers=st.lists(st.floats(0, 1), min_size=3, max_size=3), total=st.floats(0, 24.9))
def test_every_shape_has_a_plan_under_the_default_limits(engine, powers, total):
    shape = [int(2 ** (total * power / max(sum(powers), 1))) for power in powers]
    with narrowed(engine, features=False, **BASELINE_LIMITS):
        assert winner(engine, scan(engine, "CumSum", shape, 1)).verdict == "fits"


@pytest.mark.parametrize("variant", ["short_rows", "row_per_workgroup", "chained", "short_rows_plain"])
@pytest.mark.parametrize(("dtype", "reverse"), [("int32", 0), ("float16", 1)])
def test_rows_may_begin_anywhere_in_a_vector(engine, variant, dtype, reverse):
    for count, length in itertools.product((259, 260), (1, 2, 3, 5, 7, 9, 61, 125)):
        case = scan(engine, "CumSum", (count, length), 1, dtype, SMALL_TILES, reverse=reverse)
        assert passing_variants(engine, case, variant) == {variant}


@pytest.mark.parametrize(
    ("op", "shape", "dtype", "reverse"),
    [("CumProd", (2, 5003, 4), "float32", 1), ("CumSum", (3, 2777, 3), "int32", 0)],
)
def test_a_long_narrow_axis_is_scanned_whole_or_split(engine, op, shape, dtype, reverse):
    case = scan(engine, op, shape, 1, dtype, reverse=reverse, exclusive=reverse)
    assert passing_variants(engine, case) == {"strided", "strided_chained", "strided_split"}


@settings(max_examples=12)
@given(
    op=st.sampled_from(["CumProd", "CumSum"]),
    shape=st.sampled_from([(7, 1301, 1), (90, 64, 1), (2, 301, 6), (1, 2500, 4), (5, 19, 33)]),
    dtype=st.sampled_from(["float32", "float16", "uint32"]),
    pick=st.integers(0, 7),
    flags=st.fixed_dictionaries({"exclusive": st.booleans(), "reverse": st.booleans()}),
    tunables=st.fixed_dictionaries(
        {
            "WORKGROUP_SIZE": st.sampled_from([32, 128, 1024]),
            "LOADS": st.integers(1, 3),
            "COLUMNS": st.sampled_from([0, 1, 256]),
        }
    ),
)
def test_any_tunables_give_the_right_scan(engine, op, shape, dtype, flags, tunables, pick):
    case = scan(engine, op, shape, 1, dtype, tunables, **flags)
    legal = [
        choice.variant for choice in engine.plan(case, RunOptions()).choices if choice.verdict != "wrong"
    ]
    assert passing_variants(engine, case, legal[pick % len(legal)])


@pytest.mark.parametrize(
    ("shape", "axis", "variant"),
    [
        ((1, 50001), 1, "chained"),
        ((999, 50), 1, "short_rows"),
        ((9, 64, 64), 1, "strided"),
        ((9, 1024, 4), 1, "strided_split"),
    ],
)
def test_a_tensor_past_the_binding_limit_runs_in_windows(engine, tmp_path, shape, axis, variant):
    case = scan(engine, "CumSum", shape, axis, "int32", SMALL_TILES, reverse=1)
    with (
        narrowed(engine, maxStorageBufferBindingSize=1 << 16),
        altering(engine, tmp_path, "CumSum", variant, constants={LEAD_BYTES: 4096}),
    ):
        assert passing_variants(engine, case, "altered") == {"altered"}


def edited_shaders(folder, old, new):
    copy_shaders(shaders := folder / "shaders")
    for path in (shaders / "scan").glob("*.jinja"):
        path.write_text(path.read_text().replace(old, new))
    return shaders


@pytest.mark.parametrize(("op", "shape"), [("CumProd", (9000,)), ("CumSum", (2, 8501))])
def test_a_chained_scan_ends_when_earlier_tiles_never_start(engine, tmp_path, op, shape):
    """The last tile goes first, so it must work out every status, through two inclusive prefixes."""
    ticket = "atomicAdd(&tile_status[0], 1u)"
    shaders = edited_shaders(tmp_path, ticket, f"params.tiles - 1u - {ticket}")
    case = scan(engine, op, shape, -1, tunables=SMALL_TILES | {"MAX_POLLS": 1})
    with altering(engine, tmp_path, op, "chained", shaders=shaders, constants={LEAD_BYTES: 1024}):
        planned = engine.plan(case, RunOptions(variant="altered"))
        assert "params.tiles - 1u" in planned.choices[-1].plan.steps[-1].wgsl
        assert passing_variants(engine, case, "altered") == {"altered"}


@pytest.mark.parametrize(("shape", "loads"), [((301, 12), 1), ((1501, 3), 4)], ids=["wide", "narrow"])
def test_a_chained_scan_of_columns_ends_when_earlier_blocks_never_start(engine, tmp_path, shape, loads):
    shaders = edited_shaders(
        tmp_path, "turn = group_index(id)", "turn = group_count() - 1u - group_index(id)"
    )
    case = scan(engine, "CumSum", shape, 0, "int32", SMALL_TILES | {"MAX_POLLS": 1, "LOADS": loads})
    with altering(engine, tmp_path, "CumSum", "strided_chained", shaders=shaders):
        planned = engine.plan(case, RunOptions(variant="altered"))
        wgsl = planned.choices[-1].plan.steps[-1].wgsl
        assert "turn = group_count()" in wgsl
        assert passing_variants(engine, case, "altered") == {"altered"}


@settings(max_examples=10)
@given(
    length=st.integers(2, 64),
    around=st.sampled_from([(1, 1), (7, 1), (2, 3), (1, 20)]),
    exclusive=st.booleans(),
    reverse=st.booleans(),
)
def test_a_short_float32_sum_has_the_bits_of_a_plain_loop(engine, length, around, exclusive, reverse):
    shape, rng = (around[0], length, around[1]), np.random.default_rng(length)
    x = (rng.normal(size=shape) * 10.0 ** rng.integers(-3, 4, shape)).astype(np.float32)
    y = engine.registry.op("CumSum").reference({"x": x}, Attrs(1, exclusive, reverse))["y"]
    source, pinned = (tensor(shape, data={"kind": "values", "values": a.ravel().tolist()}) for a in (x, y))
    attrs = {"axis": 1, "exclusive": exclusive, "reverse": reverse}
    outputs = {"y": pinned | {"tolerance": 0}}
    passing_variants(
        engine, case_of(engine, "CumSum", {"x": source}, outputs, attrs=attrs, tunables=SMALL_TILES)
    )
