from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._worker.check.dataset import case_dataset
from kconsole_ops.sampling.scaling import ResizeAttrs, ScaledAxis
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, passing_variants, winner

TRANSFORM = "coordinate_transformation_mode"
TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def sized(shape):
    return {"y": {"shape": list(shape)}}


def resize_call(seed):
    """Both axes change. Each step is exact in float32, in which onnxruntime would break ties either way."""
    rng = np.random.default_rng(seed)
    mode, transform = ("nearest", "linear", "cubic")[seed % 3], TRANSFORMS[seed % 7]
    attrs = {"mode": mode, TRANSFORM: transform, "nearest_mode": str(rng.choice(ROUNDINGS))}
    extents = rng.choice([2, 4, 8, 16], 2) + (transform in ("align_corners", "tf_crop_and_resize"))
    lengths = rng.integers(2, 20, 2)
    lengths += lengths == extents
    if mode == "cubic":
        attrs |= {"cubic_coeff_a": float(rng.choice([-0.5, -0.75])), "exclude_outside": int(rng.integers(2))}
    if transform == "tf_crop_and_resize":
        top, left = (rng.integers(-2, 4, 2) / 8).tolist()
        attrs |= {"roi": [0, 0, top, left, 1, 1, top + 0.75, left + 0.875], "extrapolation_value": 3}
    elif mode != "nearest":
        attrs["antialias"] = int(rng.integers(2))
    inputs = {"x": (2, 3, *lengths.tolist())}
    if mode != "nearest" and transform not in ("align_corners", "tf_crop_and_resize") and seed % 2:
        return inputs, attrs | {"scales": [1, 1, *((extents + 0.4) / lengths).tolist()]}, None
    return inputs, attrs, sized((2, 3, *extents.tolist()))


def upsample_call(seed):
    """Any scale above 1 adds elements, since onnxruntime copies x where the shape stays the same."""
    rng = np.random.default_rng(seed)
    scales = np.array([1, 1, *rng.choice([1, 1.25, 2, 2.1, 4], 2)], np.float32)
    x = tuple(rng.integers((1, 1, 4, 4), 9).tolist())
    return {"x": x, "scales": scales}, {"mode": ("nearest", "linear")[seed % 2]}, None


CALLS = {"Resize": resize_call, "Upsample": upsample_call}


@pytest.mark.parametrize("name", CALLS)
def test_references_agree_with_onnxruntime(registry, name):
    for seed in range(126):
        compare(registry.op(name), *CALLS[name](seed), seed=seed)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_integers_are_the_floats_truncated_and_saturated(registry, dtype):
    op, limits = registry.op("Resize"), np.iinfo(dtype)
    for seed in range(21):
        inputs, attrs, outputs = resize_call(seed)
        x = np.random.default_rng(seed).integers(limits.min, limits.max, inputs["x"], dtype, endpoint=True)
        whole, real = (
            case_dataset(op, make_case(op, {"x": array}, attrs, outputs)).outputs["y"].want
            for array in (x, x.astype(np.float32))
        )
        least, most = (np.clip(np.trunc(real + doubt), limits.min, limits.max) for doubt in (-1e-3, 1e-3))
        assert ((least <= whole) & (whole <= most)).all()


@pytest.mark.parametrize("seed", range(7))
def test_any_mode(engine, seed):
    dtype = ("float32", "float16", "uint8", "int8")[seed % 4]
    passing_variants(engine, make_case(engine.registry.op("Resize"), *resize_call(seed), dtype=dtype))


@pytest.mark.parametrize(
    ("attrs", "extents"), [({"mode": "cubic"}, (331, 212)), ({"mode": "linear", "antialias": 1}, (397, 11))]
)
def test_integers_are_exact_where_a_rounding_decides(engine, attrs, extents):
    x = np.random.default_rng(0).integers(0, 256, (4, 101, 127), np.uint8)
    passing_variants(engine, make_case(engine.registry.op("Resize"), {"x": x}, attrs, sized((4, *extents))))


def test_int32_is_interpolated_in_float32_and_saturates(engine):
    x = np.random.default_rng(0).integers(-(2**31), 2**31, (6, 7), np.int32)
    x[:2], x[-1] = 2**31 - 1, -(2**31)
    inputs = {"x": x, "scales": np.array([3, 1.5], np.float32)}
    case = make_case(engine.registry.op("Upsample"), inputs, {"mode": "linear"})
    assert passing_variants(engine, case) == {"direct", "separable"}


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from(["linear", "cubic"]), st.booleans())
def test_weights_sum_to_one_and_mirror(length, outputs, mode, antialias):
    taps = ScaledAxis(length, outputs, Fraction(outputs, length)).taps(ResizeAttrs(mode, antialias=antialias))
    places = np.clip(taps.firsts + np.arange(len(taps.weights))[:, None], 0, length - 1)
    centres = (places * taps.weights).sum(0)
    np.testing.assert_allclose(taps.weights.sum(0), 1)
    np.testing.assert_allclose(centres + centres[::-1], length - 1, atol=1e-9)


def test_planes_run_in_windows_past_the_binding_limit(engine):
    case = make_case(engine.registry.op("Resize"), {"x": (23, 7, 9)}, {"mode": "linear"}, sized((23, 11, 12)))
    with narrowed(engine, maxStorageBufferBindingSize=4096):
        assert len(winner(engine, case).plan.steps) > 2
        assert passing_variants(engine, case) == {"strips", "direct", "separable"}


@pytest.mark.parametrize(
    ("attrs", "variant"),
    [
        ({}, "strips"),
        ({"mode": "cubic"}, "strips"),
        ({"mode": "cubic", "axes": [2, 0, 1]}, "direct"),
        ({"mode": "cubic", "antialias": 1}, "separable"),
    ],
)
def test_the_selector(engine, attrs, variant):
    case = make_case(engine.registry.op("Resize"), {"x": (3, 64, 64)}, {**attrs, "scales": [1, 0.5, 0.5]})
    assert winner(engine, case).variant == variant


@pytest.mark.parametrize(
    ("attrs", "y", "message"),
    [
        ({"scales": [2]}, None, "must have 2 values"),
        ({"scales": [1, 0]}, None, "each must be from"),
        ({"scales": [2, 2], "axes": [1, -1]}, None, "twice"),
        ({}, None, "shape"),
        ({}, (4,), "the 2 axes of x"),
        ({}, (2, 4), "must stay empty"),
        ({TRANSFORM: "tf_crop_and_resize", "roi": [0, 1]}, (0, 4), "must have 4 values"),
    ],
)
def test_bad_calls_are_refused(registry, attrs, y, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op("Resize"), {"x": (0, 3)}, attrs, y and sized(y))
