import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support import random_calls
from support.onnx_runtime import make_case
from support.random_calls import inputs_and_outputs, random_shape, rolled, some_of
from support.rows import passing_variants

QUANTISE, DEQUANTISE, DYNAMIC = "QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"
GATHER = "com.microsoft.GatherBlockQuantized"


def granularity(chance):
    """The shapes of x and its scale, and the attributes: for a tensor, along an axis, or in blocks."""
    x = random_shape(chance, 1, 4)
    axis, block = chance.randrange(-len(x), len(x)), chance.choice([2, 3, 4, 8, 16, 50])
    blocked = list(x)
    blocked[axis] = math.ceil(x[axis] / block)
    choices = [((), {}), ((x[axis],), {"axis": axis})]
    choices += [(blocked, {"axis": axis, "block_size": block})] * 2 * (math.prod(blocked) > 1)
    return x, *chance.choice(choices)


def codes(chance, dtype, shape):
    limits = np.iinfo(dtype)
    return np.random.default_rng(chance.getrandbits(32)).integers(limits.min, limits.max, shape, dtype, True)


def quantise(chance):
    x, scale, attrs = granularity(chance)
    zero_point = codes(chance, chance.choice(["uint8", "int8"]), scale)
    return {"x": x, "y_scale": scale} | some_of(chance, {"y_zero_point": zero_point}), attrs


def dequantise(chance):
    (x, scale, attrs), dtype = granularity(chance), chance.choice(["uint8", "int8", "int16"])
    zero_point = some_of(chance, {"x_zero_point": codes(chance, dtype, scale)})
    return {"x": codes(chance, dtype, x), "x_scale": scale, **zero_point}, attrs


def gather(chance):
    (rows, row_bytes), bits, block = random_shape(chance, 2), chance.choice([4, 8]), chance.choice([16, 32])
    blocks = math.ceil(row_bytes * 8 / bits / block)
    inputs = {"dataT": (rows, row_bytes), "indicesT": random_shape(chance, 1, 2), "scalesT": (rows, blocks)}
    zero_points = some_of(chance, {"zeroPointsT": (rows, math.ceil(blocks * bits / 8))})
    return inputs | zero_points, {"bits": bits, "block_size": block}


CALLS = {
    QUANTISE: quantise,
    DEQUANTISE: dequantise,
    DYNAMIC: lambda chance: ({"x": random_shape(chance, 0, 4)},),
    GATHER: gather,
}
TABLE = {"dataT": (5, 32), "indicesT": (9,), "scalesT": (5, 4), "zeroPointsT": (5, 2)}


@pytest.mark.parametrize("name", CALLS)
def test_references_agree_with_onnxruntime(registry, name):
    random_calls.agree_with_onnxruntime(registry.op(name), CALLS[name])


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=8)
@given(chance=st.randoms(use_true_random=True))
def test_any_granularity_and_tunable(engine, name, chance):
    random_calls.passes_with_any_tunables(engine, name, CALLS[name], chance)


@pytest.mark.parametrize(("dtype", "bits"), [("float32", "uint32"), ("float16", "uint16")])
def test_quotients_beside_a_tie_round_as_ieee_division_does_under_any_scale(engine, dtype, bits):
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        scales = rng.integers(0, np.iinfo(bits).max, 4096, bits).view(dtype)
        ties = ((rng.integers(-128, 128, scales.shape) + 0.5) * scales).astype(dtype)
    x = np.stack([(ties.view(bits) + step - 2).view(dtype) for step in range(5)])
    case = make_case(engine.registry.op(QUANTISE), {"x": x, "y_scale": scales}, {"output_dtype": 3})
    passing_variants(engine, case)


@pytest.mark.parametrize(
    ("scale", "attrs", "code"),
    [
        ("float32", {}, 13),
        ("float16", {}, 14),
        ("float32", {"precision": 10}, 14),
        ("float16", {"precision": 1}, 13),
    ],
)
def test_the_division_has_the_dtype_of_the_scale_or_the_stated_one(engine, scale, attrs, code):
    """The quotient is 13.4989, and the nearest float16 is 13.5."""
    op = engine.registry.op(QUANTISE)
    inputs = {"x": np.array([35.25], "float32"), "y_scale": np.array(2.611328125, scale)}
    assert inputs_and_outputs(op, inputs, attrs)[1]["y"].tolist() == [code]
    passing_variants(engine, make_case(op, inputs, attrs))


@pytest.mark.parametrize("x", [[], [0, -0.0], [math.nan]])
def test_an_input_without_a_range_gets_the_scale_1(engine, x):
    op, inputs = engine.registry.op(DYNAMIC), {"x": np.array(x, "float32")}
    _, want = inputs_and_outputs(op, inputs)
    assert (want["y_scale"], want["y_zero_point"], want["y"].any()) == (1, 0, False)
    passing_variants(engine, make_case(op, inputs))


@pytest.mark.parametrize(
    ("name", "inputs", "attrs"),
    [
        (QUANTISE, {"x": (3, 7, 101), "y_scale": (7,), "y_zero_point": (7,)}, {}),
        (QUANTISE, {"x": (400, 5), "y_scale": (400, 3)}, {"block_size": 2}),
        (DEQUANTISE, {"x": (300, 8), "x_scale": (300, 4), "x_zero_point": (300, 4)}, {"block_size": 2}),
        (DYNAMIC, {"x": (2501,)}, {}),
        (GATHER, {"dataT": (150, 8), "indicesT": (90,), "scalesT": (150, 1), "zeroPointsT": (150, 1)}, {}),
    ],
)
def test_tensors_past_the_binding_limit_run_in_windows(engine, name, inputs, attrs):
    random_calls.passes_in_windows(engine, name, inputs, attrs)


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "slip"),
    [
        (
            DEQUANTISE,
            {"x": (9, 8), "x_scale": (8,), "x_zero_point": (8,)},
            {},
            {"x_zero_point": lambda z: z ^ 1},
        ),
        (DEQUANTISE, {"x": (9, 8), "x_scale": (9, 2)}, {"block_size": 4}, {"x_scale": rolled}),
        (GATHER, TABLE, {"block_size": 16}, {"dataT": lambda byte: byte >> 4 | byte % 16 << 4}),
        (GATHER, TABLE, {"block_size": 16}, {"zeroPointsT": lambda byte: byte ^ 0x11}),
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_tolerance_refuses_a_slip(registry, name, inputs, attrs, slip, dtype):
    assert random_calls.refused_share(registry.op(name), inputs, attrs, slip, dtype) > 0.8


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "message"),
    [
        (QUANTISE, {"x": (3, 8), "y_scale": (3,)}, {}, r"y_scale.shape: must be \[8\]"),
        (QUANTISE, {"x": (3, 8), "y_scale": (3,)}, {"axis": 2}, "attrs.axis"),
        (QUANTISE, {"x": (3, 8), "y_scale": (3, 2)}, {"block_size": 3}, r"must be \[3, 3\]"),
        (QUANTISE, {"x": (3, 8), "y_scale": ()}, {"block_size": -1}, "must be 0 or more"),
        (QUANTISE, {"x": (3, 8), "y_scale": (), "y_zero_point": (8,)}, {}, "y_zero_point.shape"),
        (QUANTISE, {"x": (3,), "y_scale": (), "y_zero_point": ()}, {"output_dtype": 3}, "says int8"),
        (QUANTISE, {"x": (3,), "y_scale": ()}, {"precision": 16}, "attrs.precision"),
        (DEQUANTISE, {"x": (3,), "x_scale": ()}, {"output_dtype": 10}, "says float16"),
        (GATHER, TABLE, {"bits": 3}, "must be 4 or 8"),
        (GATHER, TABLE, {"block_size": 24}, "power of two"),
        (GATHER, TABLE, {"block_size": 32}, r"scalesT.shape: must be \[5, 2\]"),
        (GATHER, TABLE, {"gather_axis": 1}, "only be the first axis"),
    ],
)
def test_bad_calls_are_refused(registry, name, inputs, attrs, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), inputs, attrs)
