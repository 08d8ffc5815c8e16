import numpy as np
import pytest

from kconsole._base.errors import InputError
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, passing_variants, winner

PADDINGS = ("zeros", "border", "reflection")


def grid_call(seed):
    """onnxruntime has no cubic mode for volumes."""
    rng = np.random.default_rng(seed)
    mode = ("linear", "nearest", "cubic")[seed % 3]
    rank = 2 if mode == "cubic" else int(rng.integers(2, 4))
    lengths, extents = rng.integers(2, 8, (2, rank)).tolist()
    grid = rng.uniform(-3, 3, (2, *extents, rank)) * rng.choice([0.4, 1])
    attrs = {"mode": mode, "padding_mode": PADDINGS[seed // 3 % 3], "align_corners": seed % 2}
    return {"x": (2, int(rng.integers(1, 7)), *lengths), "grid": grid}, attrs, None


def affine_call(seed):
    rank = 2 + seed // 2 % 2
    extents = np.random.default_rng(seed).integers(2, 8, rank).tolist()
    outputs = {"grid": {"shape": [3, *extents, rank]}}
    return {"theta": (3, rank, rank + 1)}, {"align_corners": seed % 2}, outputs


def roi_call(seed):
    rng = np.random.default_rng(seed)
    attrs = {
        "mode": ("avg", "max")[seed % 2],
        "coordinate_transformation_mode": str(rng.choice(["half_pixel", "output_half_pixel"])),
        "output_height": int(rng.integers(1, 4)),
        "output_width": int(rng.integers(1, 4)),
        "sampling_ratio": int(rng.integers(4)),
        "spatial_scale": float(rng.choice([1, 0.25, 0.3])),
    }
    x = (2, int(rng.integers(1, 7)), *rng.integers(1, 20, 2).tolist())
    return {"x": x, "rois": (4, 4), "batch_indices": (4,)}, attrs, None


CALLS = {"GridSample": grid_call, "AffineGrid": affine_call, "RoiAlign": roi_call}


@pytest.mark.parametrize("name", CALLS)
def test_references_agree_with_onnxruntime(registry, name):
    for seed in range(54):
        compare(registry.op(name), *CALLS[name](seed), seed=seed)


@pytest.mark.parametrize("seed", [0, 1, 5, 7])
@pytest.mark.parametrize("name", CALLS)
def test_any_mode(engine, name, seed):
    dtype = ("float32", "float16")[seed % 2]
    passing_variants(engine, make_case(engine.registry.op(name), *CALLS[name](seed), dtype=dtype))


@pytest.mark.parametrize("padding", PADDINGS)
def test_no_point_of_a_grid_leaves_the_image(engine, padding):
    values = [np.nan, np.inf, -np.inf, 3e38, -1e12, 1e6, 0.3]
    grid = np.stack(np.meshgrid(values, values), -1)[None]
    inputs, attrs = {"x": (1, 2, 3, 5), "grid": grid}, {"padding_mode": padding, "mode": "cubic"}
    passing_variants(engine, make_case(engine.registry.op("GridSample"), inputs, attrs))


@pytest.mark.parametrize("mode", ["avg", "max"])
def test_no_region_leaves_the_image(engine, mode):
    rois = np.array(
        [[0, 0, np.nan, 3], [0, -np.inf, 2, 2], [-900.2, 1, 800.1, 4], [1, 1, 3, 4], [4, 3, 1, 1]]
    )
    inputs = {"x": (2, 3, 5, 6), "rois": rois, "batch_indices": np.array([0, 1, 1, 2, 0], np.uint32)}
    passing_variants(engine, make_case(engine.registry.op("RoiAlign"), inputs, {"mode": mode}))


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "outputs"),
    [
        ("GridSample", {"x": (3, 13, 9, 11), "grid": (3, 7, 15, 2)}, {}, None),
        ("AffineGrid", {"theta": (3, 3, 4)}, {}, {"grid": {"shape": [3, 5, 7, 9, 3]}}),
        ("RoiAlign", {"x": (2, 8, 6, 7), "rois": (50, 4), "batch_indices": (50,)}, {"output_width": 8}, None),
    ],
)
def test_windows_past_the_binding_limit(engine, name, inputs, attrs, outputs):
    case = make_case(engine.registry.op(name), inputs, attrs, outputs)
    with narrowed(engine, maxStorageBufferBindingSize=4096):
        assert len(winner(engine, case).plan.steps) > 2
        passing_variants(engine, case)


@pytest.mark.parametrize(
    ("name", "changes", "attrs", "message"),
    [
        ("GridSample", {"x": (1, 2, 3, 4), "grid": (1, 3, 3, 3)}, {}, "2 coordinates"),
        ("GridSample", {"x": (1, 2, 0, 4), "grid": (1, 3, 3, 2)}, {}, "nothing to sample"),
        ("AffineGrid", {"theta": (3, 3, 3)}, {}, r"must be \[batch, 2, 3\]"),
        ("AffineGrid", {"theta": (3, 3, 4)}, {}, "must have 5 axes"),
        ("RoiAlign", {"x": (2, 3, 4)}, {}, "height and width"),
        ("RoiAlign", {"rois": (4, 5)}, {}, r"must be \[regions, 4\]"),
        ("RoiAlign", {"batch_indices": (3,)}, {}, "an image for each region"),
        ("RoiAlign", {}, {"output_width": 0}, "at least 1"),
        ("RoiAlign", {}, {"sampling_ratio": -1}, "from 0 to"),
        ("RoiAlign", {}, {"spatial_scale": 0}, "must be from"),
    ],
)
def test_bad_calls_are_refused(registry, name, changes, attrs, message):
    inputs, _, outputs = CALLS[name](0)
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), inputs | changes, attrs, outputs)
