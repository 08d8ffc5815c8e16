import numpy as np
import pytest

from kconsole._base.errors import InputError
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, passing_variants, winner
from support.sliding import sliding_call

ONNX, MICROSOFT = "ai.onnx.QLinearConv", "com.microsoft.QLinearConv"
OPS = ("ConvInteger", ONNX, MICROSOFT)


def operands(name, x, w, rng, x_dtype="uint8", w_dtype="uint8", *, each=False):
    """The scales are powers of two, so that onnxruntime's float32 does not round, and ties occur."""

    def codes(dtype, shape, reach):
        return np.asarray(rng.integers(-reach, reach, shape) + 128 * (dtype == "uint8"), dtype)

    filters = w[:1] if each else ()
    inputs = {"x": codes(x_dtype, x, 128), "x_zero_point": codes(x_dtype, (), 20)}
    inputs |= {"w": codes(w_dtype, w, 60), "w_zero_point": codes(w_dtype, filters, 4)}
    if name != "ConvInteger":
        inputs |= {"x_scale": np.float32(0.25), "w_scale": 2.0 ** rng.integers(-6, -3, filters)}
        inputs |= {"y_scale": np.float32(2), "y_zero_point": codes(x_dtype, (), 20)}
        inputs["B"] = rng.integers(-3000, 3000, w[:1], np.int32)
    return inputs


def integer_call(name, seed, *, runtime=False):
    """With `runtime`, the dtypes and zero points are those that onnxruntime takes."""
    rng = np.random.default_rng(seed)
    lengths, attrs = sliding_call(rng)
    images, group, channels, filters = rng.integers(1, 4, 4).tolist()
    x, w = (images, group * channels, *lengths), (group * filters, channels, *attrs["kernel_shape"])
    if name == MICROSOFT and seed % 4:
        x, attrs["channels_last"] = (images, *lengths, x[1]), 1
    dtypes = [("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8"), ("int8", "uint8")]
    inputs = operands(name, x, w, rng, *dtypes[seed % (3 if runtime else 4)], each=seed % 2)
    if runtime:
        inputs["w_zero_point"] = inputs["w_zero_point"].flat[0]
    return inputs, attrs | {"group": group}


@pytest.mark.parametrize("name", OPS)
def test_references_agree_with_onnxruntime(registry, name):
    for seed in range(48):
        compare(registry.op(name), *integer_call(name, seed, runtime=True))


def test_a_zero_point_for_each_filter_is_that_of_the_filter_alone(registry):
    op = registry.op("ConvInteger")
    inputs = operands("ConvInteger", (2, 3, 7), (4, 3, 2), np.random.default_rng(0), each=True)
    whole = op.reference(inputs, op.attrs())["y"]
    for m in range(4):
        alone = inputs | {"w": inputs["w"][m : m + 1], "w_zero_point": inputs["w_zero_point"][m]}
        np.testing.assert_array_equal(whole[:, m : m + 1], compare(op, alone)["y"])


@pytest.mark.parametrize(("name", "seed"), [("ConvInteger", 3), (MICROSOFT, 1)])
def test_any_geometry(engine, name, seed):
    passing_variants(engine, make_case(engine.registry.op(name), *integer_call(name, seed)))


def test_a_sum_wraps_to_int32(engine):
    x = np.full((1, 40000, 1), 255, np.uint8)
    case = make_case(engine.registry.op("ConvInteger"), {"x": x, "w": x})
    assert "tiled" in passing_variants(engine, case)


def test_windows_past_the_binding_limit_need_no_more_than_eight_buffers(engine):
    inputs = operands(ONNX, (5, 6, 101), (6, 2, 2), np.random.default_rng(0), each=True)
    case = make_case(engine.registry.op(ONNX), inputs, {"group": 3})
    with narrowed(engine, maxStorageBufferBindingSize=4096, maxStorageBuffersPerShaderStage=8):
        assert len(winner(engine, case).plan.steps) > 3
        assert passing_variants(engine, case) == {"few_channels", "tiled"}


@pytest.mark.parametrize(
    ("changes", "attrs", "message"),
    [
        ({"x_scale": np.ones(2)}, {}, "one element, not 2"),
        ({"w_scale": (3,)}, {}, "each of 5 filters"),
        ({"B": (3,)}, {}, r"must be \[5\]"),
        ({}, {"channels_last": 1}, "x has 8"),
        ({"x": (4,)}, {"channels_last": 1}, "spatial axes"),
    ],
)
def test_bad_calls_are_refused(registry, changes, attrs, message):
    inputs = operands(MICROSOFT, (1, 4, 8), (5, 4, 3), np.random.default_rng(0))
    with pytest.raises(InputError, match=message):
        make_case(registry.op(MICROSOFT), inputs | changes, attrs)
