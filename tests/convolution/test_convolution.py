import math

import numpy as np
import pytest

from kconsole._base.errors import InputError
from kconsole_ops._shared.sliding import SlidingAttrs, output_shape, sliding_axes
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, passing_variants, winner
from support.sliding import sliding_call


def conv_call(seed):
    rng = np.random.default_rng(seed)
    lengths, attrs = sliding_call(rng)
    images, group, channels, filters = rng.integers(1, 4, 4).tolist()
    w = (group * filters, channels, *attrs["kernel_shape"])
    return {"x": (images, group * channels, *lengths), "w": w, "bias": w[:1]}, attrs | {"group": group}


def transpose_call(seed):
    inputs, attrs = conv_call(seed)
    rng, group, (images, _, *lengths), w = (
        np.random.default_rng(seed),
        attrs["group"],
        inputs["x"],
        inputs["w"],
    )
    lengths = [length + 6 * (length < 7 and "pads" in attrs) for length in lengths]
    if seed % 3 == 0:
        attrs["output_padding"] = rng.integers(0, attrs["strides"]).tolist()
    elif seed % 3 == 1 and "pads" in attrs:
        whole = (np.array(lengths) - 1) * attrs["strides"] + (np.array(w[2:]) - 1) * attrs["dilations"] + 1
        attrs["output_shape"] = (whole - rng.integers(0, 4, len(whole))).tolist()
    return {"x": (images, w[0], *lengths), "w": w, "bias": (group * w[1],)}, attrs


def col2im_call(seed):
    image, attrs = sliding_call(np.random.default_rng(seed))
    block = attrs.pop("kernel_shape")
    attrs.pop("auto_pad", None)
    if len(image) != 2:
        attrs.pop("dilations", None)  # onnxruntime gets them right only in two dimensions.
    windows = math.prod(output_shape(sliding_axes(SlidingAttrs(**attrs), image, block)))
    shapes = {"image_shape": np.array(image), "block_shape": np.array(block)}
    return {"input": (2, 3 * math.prod(block), windows), **shapes}, attrs


CALLS = {"Conv": conv_call, "ConvTranspose": transpose_call, "Col2Im": col2im_call}


@pytest.mark.parametrize("name", CALLS)
def test_references_agree_with_onnxruntime(registry, name):
    for seed in range(60):
        inputs, attrs = CALLS[name](seed)
        compare(registry.op(name), inputs, attrs, seed=seed)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Relu", None),
        ("Tanh", None),
        ("Sigmoid", None),
        ("LeakyRelu", [0.3]),
        ("HardSigmoid", [0.4, 0.3]),
        ("Clip", [-1, 0.5]),
    ],
)
def test_activations_agree_with_onnxruntime(registry, name, values):
    inputs = {"x": (2, 3, 5, 4), "w": (4, 3, 2, 2), "bias": (4,), "zResidual": (2, 4, 4, 3)}
    attrs = {"activation": name} | ({"activation_params": values} if values else {})
    compare(registry.op("com.microsoft.FusedConv"), inputs, attrs)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", CALLS)
def test_any_geometry(engine, name, seed):
    op = engine.registry.op(name)
    passing_variants(engine, make_case(op, *CALLS[name](seed), dtype=("float32", "float16")[seed % 2]))


@pytest.mark.parametrize(
    ("name", "inputs", "attrs"),
    [
        (
            "com.microsoft.FusedConv",
            {"x": (5, 6, 101), "w": (6, 2, 2), "bias": (6,), "zResidual": (5, 6, 100)},
            {"group": 3},
        ),
        ("Conv", {"x": (2, 12, 100), "w": (12, 2, 1)}, {"group": 6}),
        ("ConvTranspose", {"x": (5, 4, 75), "w": (4, 2, 2), "bias": (4,)}, {"group": 2, "strides": [2]}),
    ],
)
def test_images_and_groups_run_in_windows_past_the_binding_limit(engine, name, inputs, attrs):
    case = make_case(engine.registry.op(name), inputs, attrs)
    with narrowed(engine, maxStorageBufferBindingSize=4096):
        assert len(winner(engine, case).plan.steps) > 3
        assert "tiled" in passing_variants(engine, case)


@pytest.mark.parametrize(
    ("name", "x", "w", "attrs", "variant"),
    [
        ("Conv", (8, 144, 112, 112), (144, 1, 3, 3), {"group": 144}, "depthwise"),
        ("Conv", (8, 3, 224, 224), (32, 3, 3, 3), {}, "few_channels"),
        ("Conv", (1, 128, 256, 256), (3, 128, 3, 3), {}, "few_channels"),
        ("Conv", (8, 512, 28, 28), (128, 512, 1, 1), {}, "pointwise"),
        ("Conv", (8, 128, 56, 56), (128, 128, 3, 3), {}, "tiled"),
        ("Conv", (1, 1, 16000), (514, 1, 512), {"strides": [160]}, "tiled"),
        ("ConvTranspose", (64, 64, 32, 32), (64, 3, 4, 4), {"strides": [2, 2]}, "gathered"),
        ("ConvTranspose", (1, 128, 64, 64), (128, 128, 4, 4), {"strides": [2, 2]}, "tiled"),
    ],
)
def test_the_selector(engine, name, x, w, attrs, variant):
    assert winner(engine, make_case(engine.registry.op(name), {"x": x, "w": w}, attrs)).variant == variant


@pytest.mark.parametrize(
    ("name", "changes", "attrs", "message"),
    [
        ("Conv", {}, {"group": 0}, "at least 1"),
        ("Conv", {}, {"group": 3}, "does not divide"),
        ("Conv", {}, {"group": 2}, "x has 4"),
        ("Conv", {}, {"kernel_shape": [2]}, "w has"),
        ("Conv", {"w": (4, 4)}, {}, "3 axes of x"),
        ("Conv", {"bias": (3,)}, {}, r"must be \[4\]"),
        ("ConvTranspose", {}, {"pads": [9, 9]}, "crop more"),
        ("ConvTranspose", {}, {"output_shape": [9, 9]}, "must have 1 values"),
        ("com.microsoft.FusedConv", {}, {"activation": "Swish"}, "one of Clip"),
        ("com.microsoft.FusedConv", {}, {"activation": "Clip", "activation_params": [0]}, "takes 2"),
    ],
)
def test_bad_calls_are_refused(registry, name, changes, attrs, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), {"x": (1, 4, 8), "w": (4, 4, 3)} | changes, attrs)
