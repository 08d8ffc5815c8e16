import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support.onnx_runtime import compare, make_case
from support.rows import case_of, narrowed, passing_variants, tensor, winner

SHAPES = st.lists(st.integers(1, 7), min_size=1, max_size=4).map(tuple)
SEEDS = st.integers(0, 99)
GROUPS = ["y", "indices", "inverse_indices", "counts"]
SMALL = {"WORKGROUP_SIZE": 32, "LOADS": 2}


def axes(shape):
    return st.integers(-len(shape), len(shape) - 1)


def top_k(engine, x, k, tunables=None, **attrs):
    outputs = {"values": {}, "indices": {}}
    return case_of(engine, "TopK", {"x": x}, outputs, attrs={"k": k, **attrs}, tunables=tunables or {})


def suppression(boxes, scores, limit, iou):
    limits = {"max_output_boxes_per_class": np.array(limit), "iou_threshold": np.array(iou)}
    return {"boxes": boxes, "scores": scores, **limits}


@given(SHAPES, st.booleans(), st.sampled_from(["float32", "int32"]), SEEDS, st.data())
def test_top_k_is_onnxruntimes(registry, shape, largest, dtype, seed, data):
    axis = data.draw(axes(shape))
    attrs = {"k": data.draw(st.integers(0, shape[axis])), "axis": axis, "largest": largest}
    compare(registry.op("TopK"), {"x": shape}, attrs, dtype=dtype, seed=seed, rtol=0)


@given(SHAPES, st.integers(1, 9), st.booleans(), SEEDS, st.data())
def test_hardmax_nonzero_and_compress_are_onnxruntimes(registry, shape, conditions, flat, seed, data):
    attrs = {"axis": data.draw(axes(shape))}
    compare(registry.op("Hardmax"), {"x": shape}, attrs, seed=seed)
    compare(registry.op("NonZero"), {"x": shape}, seed=seed)
    inputs = {"input": shape, "condition": (conditions,)}
    compare(registry.op("Compress"), inputs, {} if flat else attrs, seed=seed)


@given(SHAPES, st.booleans(), st.booleans(), SEEDS, st.data())
def test_unique_is_onnxruntimes(registry, shape, flat, in_order, seed, data):
    attrs = {"sorted": in_order} | ({} if flat else {"axis": data.draw(axes(shape))})
    compare(registry.op("Unique"), {"x": shape}, attrs, GROUPS, seed=seed)


@given(st.lists(st.sampled_from([np.nan, -1.0, 0.0, -0.0, 2.0, np.inf]), min_size=1, max_size=9))
def test_unique_counts_a_nan_as_onnxruntime_does(registry, values):
    compare(registry.op("Unique"), {"x": np.array(values)}, {}, GROUPS)


@given(st.integers(1, 60), st.integers(0, 30), st.sampled_from([0, 0.2, 1 / 3, 0.7, 1]), st.booleans(), SEEDS)
def test_suppression_is_onnxruntimes(registry, count, limit, iou, centred, seed):
    inputs = suppression((2, count, 4), (2, 3, count), limit, iou)
    inputs |= {"score_threshold": np.array(-1.0)} if seed % 2 else {}
    compare(registry.op("NonMaxSuppression"), inputs, {"center_point_box": centred}, seed=seed)


@settings(max_examples=15)
@given(st.integers(130, 900), st.sampled_from([1, 3]), st.booleans(), st.booleans(), st.data())
def test_any_k_of_a_row_that_spans_tiles(engine, length, inner, largest, all_equal, data):
    x = tensor((2, length, inner), **({"dist": "constant", "value": 3} if all_equal else {}))
    k = data.draw(st.integers(17, 64) | st.integers(17, length))
    tunables = {**SMALL, "SELECT_LOADS": 4, "SORT_LENGTH": 64}
    passed = passing_variants(engine, top_k(engine, x, k, tunables, axis=1, largest=largest))
    assert ("radix_select" in passed) == (k <= 64)


def test_rows_run_in_windows(engine):
    with narrowed(engine, maxStorageBufferBindingSize=1 << 14):
        case = top_k(engine, tensor((150, 40)), 3)
        assert len(winner(engine, case).plan.steps) > 1
        passing_variants(engine, case, "merge_sort")


@pytest.mark.parametrize(
    ("shape", "k", "axis", "variant"),
    [
        ((48, 32000), 40, 1, "radix_select"),
        ((100_000, 12), 2, 1, "insertion"),
        ((300, 20_000), 5, 0, "insertion"),
        ((100_000, 96), 8, 1, "merge_sort"),
        ((2, 70_000), 9000, 1, "merge_sort"),
    ],
)
def test_the_selector(engine, shape, k, axis, variant):
    assert winner(engine, top_k(engine, tensor(shape), k, axis=axis)).variant == variant


@pytest.mark.parametrize("first", [np.nan, 900.0])
def test_a_nan_takes_the_least_value_before_it_across_levels(engine, first):
    x = np.arange(1100.0)[::-1] // 3
    x[5::7], x[0] = np.nan, first
    passing_variants(engine, make_case(engine.registry.op("Unique"), {"x": x}, {}, GROUPS))


def test_slices_without_elements_are_one(engine):
    case = make_case(engine.registry.op("Unique"), {"x": (3, 0)}, {"axis": 0}, GROUPS)
    assert case.outputs["y"].tensor.shape == (1, 0)
    passing_variants(engine, case)


@pytest.mark.parametrize("threshold", [0.1, 0.3, 0.5, 0.999])
def test_overlaps_within_a_few_ulp_of_the_threshold(engine, threshold):
    """Each image has a box and a part of it, whose share is about the threshold."""
    boxes = np.zeros((400, 2, 4), np.float32)
    boxes[..., 2:] = np.random.default_rng(0).uniform(1, 9, (400, 1, 2))
    boxes[:, 1, 2] *= np.float32(threshold) * (1 + np.arange(-200, 200) * 2e-9)
    inputs = suppression(boxes, np.ones((400, 1, 2)), 2, threshold)
    op = engine.registry.op("NonMaxSuppression")
    assert 450 < len(compare(op, inputs)["selected_indices"]) < 750
    passing_variants(engine, make_case(op, inputs))


def test_very_many_classes_of_a_few_boxes_are_suppressed(engine):
    inputs = suppression((900, 5, 4), (900, 80, 5), 2, 0.5)
    assert passing_variants(engine, make_case(engine.registry.op("NonMaxSuppression"), inputs)) == {"greedy"}


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "field"),
    [
        ("TopK", {"x": (2, 3)}, {"k": 4}, "args.k"),
        ("TopK", {"x": ()}, {"k": 1}, "inputs.x.shape"),
        ("Hardmax", {"x": (2,)}, {"axis": 1}, "attrs.axis"),
        ("Unique", {"x": (2,)}, {"axis": -2}, "attrs.axis"),
        ("Compress", {"input": (2,), "condition": (1, 2)}, {}, "inputs.condition.shape"),
        ("NonMaxSuppression", {"boxes": (1, 5, 4), "scores": (1, 2, 6)}, {}, "inputs.scores.shape"),
        ("NonMaxSuppression", suppression((1, 5, 4), (1, 2, 5), 1, 1.5), {}, "inputs.iou_threshold"),
    ],
)
def test_a_call_that_defines_nothing_is_refused(registry, name, inputs, attrs, field):
    with pytest.raises(InputError, match=field):
        make_case(registry.op(name), inputs, attrs)
