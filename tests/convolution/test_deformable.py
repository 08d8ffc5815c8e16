import math

import numpy as np
import pytest

from kconsole._base.errors import InputError
from kconsole_ops._shared.sliding import SlidingAttrs, output_shape, sliding_axes
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, passing_variants, winner
from support.sliding import sliding_call


def deform_call(seed, rank):
    rng, lengths = np.random.default_rng(seed), ()
    while len(lengths) != rank:
        lengths, attrs = sliding_call(rng)
    attrs.pop("auto_pad", None)
    images, group, offset_group, channels, filters = rng.integers(1, 4, 5).tolist()
    outputs = output_shape(sliding_axes(SlidingAttrs(**attrs), lengths, attrs["kernel_shape"]))
    w = (group * filters, offset_group * channels, *attrs["kernel_shape"])
    taps = offset_group * math.prod(w[2:])
    inputs = {"x": (images, group * w[1], *lengths), "w": w, "offset": (images, taps * rank, *outputs)}
    if seed % 2:
        inputs |= {"bias": w[:1], "mask": (images, taps, *outputs)}
    return inputs, attrs | {"group": group, "offset_group": offset_group}


def test_the_reference_agrees_with_onnxruntime(registry):
    for seed in range(40):
        compare(registry.op("DeformConv"), *deform_call(seed, 2), seed=seed)


@pytest.mark.parametrize("rank", [1, 3])
def test_one_offset_for_all_is_a_blend_of_two_convolutions(registry, rank):
    """On each axis in turn, every tap moves a quarter of the way to the element before it."""
    op, rng = registry.op("DeformConv"), np.random.default_rng(rank)
    x, w = (rng.standard_normal((2, 3, *[n] * rank), np.float32) for n in (4, 2))
    plain = compare(registry.op("Conv"), {"x": x, "w": w})["y"]
    for axis in range(rank):
        offset = np.zeros((2, 2**rank, rank, *[3] * rank))
        offset[:, :, axis] = -0.25
        shifted = np.roll(x, 1, 2 + axis)
        np.moveaxis(shifted, 2 + axis, 0)[0] = 0
        want = 0.75 * plain + 0.25 * compare(registry.op("Conv"), {"x": shifted, "w": w})["y"]
        got = op.reference({"x": x, "w": w, "offset": offset.reshape(2, -1, *[3] * rank)}, op.attrs())["y"]
        np.testing.assert_allclose(got, want, atol=1e-5)


@pytest.mark.parametrize("rank", [1, 2])
def test_any_geometry(engine, rank):
    passing_variants(engine, make_case(engine.registry.op("DeformConv"), *deform_call(rank, rank)))


def test_no_offset_leaves_the_image(engine):
    offset = np.array([[[np.nan, np.inf, -np.inf, 2**32, -(2**24) + 1, 3e38, -1e-9, 0.999]]])
    inputs = {"x": (1, 2, 8), "w": (3, 2, 1), "offset": offset}
    passing_variants(engine, make_case(engine.registry.op("DeformConv"), inputs))


@pytest.mark.parametrize(("channels", "length"), [(12, 100), (6, 50)])
def test_images_and_groups_run_in_windows_past_the_binding_limit(engine, channels, length):
    inputs = {"x": (3, channels, length), "w": (2, channels // 2, 3), "offset": (3, 9, length - 2)}
    attrs = {"group": 2, "offset_group": 3}
    case = make_case(engine.registry.op("DeformConv"), inputs | {"mask": inputs["offset"]}, attrs)
    with narrowed(engine, maxStorageBufferBindingSize=4608):
        assert len(winner(engine, case).plan.steps) > 1
        passing_variants(engine, case)


@pytest.mark.parametrize(
    ("changes", "attrs", "message"),
    [
        ({}, {"offset_group": 0}, "at least 1"),
        ({}, {"offset_group": 3}, "does not divide 4"),
        ({}, {"offset_group": 2}, r"must be \[1, 6, 6\]"),
        ({"mask": (1, 3, 8)}, {}, r"must be \[1, 3, 6\]"),
    ],
)
def test_bad_calls_are_refused(registry, changes, attrs, message):
    inputs = {"x": (1, 4, 8), "w": (4, 4, 3), "offset": (1, 3, 6)}
    with pytest.raises(InputError, match=message):
        make_case(registry.op("DeformConv"), inputs | changes, attrs)
