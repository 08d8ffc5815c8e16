import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kconsole as kc
from kconsole.kit import (
    View,
    axis_split,
    checked_axis,
    dense_strides,
    merge_axes,
    row_major_strides,
    vector_width,
)

SHAPES = st.lists(st.integers(1, 4), min_size=1, max_size=5).map(tuple)


def walk(extents, view):
    """Return the view's element at each coordinate, the last axis the fastest."""
    return [view.corner([range(i, i + 1) for i in at]) for at in np.ndindex(extents)]


def broadcast_view(data, extents):
    shape = tuple(data.draw(st.sampled_from([1, extent])) for extent in extents)
    shape = shape[data.draw(st.integers(0, len(shape))) :]
    return View(kc.Tensor("x", "float32", shape), dense_strides(shape, len(extents)))


@given(st.data(), SHAPES)
def test_dense_strides_broadcast_as_in_numpy(data, extents):
    view = broadcast_view(data, extents)
    elements = np.arange(view.tensor.size).reshape(view.tensor.shape)
    assert walk(extents, view) == np.broadcast_to(elements, extents).ravel().tolist()


@given(st.data(), SHAPES)
def test_merged_axes_walk_the_same_elements(data, extents):
    views = {name: broadcast_view(data, extents) for name in "ab"}
    merged, merged_views = merge_axes(extents, views)
    assert 1 not in merged
    assert all(walk(merged, merged_views[name]) == walk(extents, view) for name, view in views.items())


@given(SHAPES)
def test_a_dense_tensor_merges_into_one_axis(shape):
    view = View(kc.Tensor("x", "float32", shape), dense_strides(shape, len(shape)))
    assert merge_axes(shape, {"x": view})[0] == ((math.prod(shape),) if max(shape) > 1 else ())


@given(st.data(), SHAPES)
def test_a_span_runs_from_the_least_element_to_the_greatest(data, extents):
    strides = data.draw(st.tuples(*[st.integers(-9, 9)] * len(extents)))
    view = View(kc.Tensor("x", "float32", (1000,)), strides, reach=data.draw(st.integers(0, 5)), offset=500)
    elements = walk(extents, view)
    assert view.span([*map(range, extents)]) == range(min(elements), max(elements) + view.reach + 1)


@pytest.mark.parametrize(
    ("dtypes", "width"), [(["float32"], 4), (["float16"], 8), (["float16", "float32"], 4), (["int64"], 2)]
)
def test_a_vector_has_16_bytes_of_the_widest_tensor_even_if_that_is_empty(dtypes, width):
    assert vector_width(*(kc.Tensor("x", dtype, (0,)) for dtype in dtypes)) == width


@given(st.data(), st.lists(st.integers(0, 4), min_size=1, max_size=5).map(tuple))
def test_the_middle_of_an_axis_split_is_the_axes(data, shape):
    start = data.draw(st.integers(0, len(shape) - 1))
    stop = data.draw(st.integers(start + 1, len(shape)))
    split, x = axis_split(shape, start, stop), np.arange(math.prod(shape)).reshape(shape) ** 2
    sums = x.reshape(split.outer, split.length, split.inner).sum(1)
    assert sums.ravel().tolist() == x.sum(tuple(range(start, stop))).ravel().tolist()
    assert axis_split(shape, start) == axis_split(shape, start, start + 1)


@given(st.integers(-5, 5), st.integers(0, 4))
def test_an_axis_counts_as_an_index_does(axis, rank):
    try:
        expected = range(rank)[axis]
    except IndexError:
        with pytest.raises(kc.Invalid, match=f"(no axis|not) {axis}"):
            checked_axis(axis, rank)
    else:
        assert checked_axis(axis, rank) == expected


@given(st.data(), SHAPES)
def test_merged_axes_mask_the_same_elements(data, extents):
    def held(extents, view):
        return [all(i in part for i, part in zip(at, view.mask, strict=True)) for at in np.ndindex(extents)]

    starts = [data.draw(st.integers(0, extent - 1)) for extent in extents]
    mask = tuple(range(a, data.draw(st.integers(a + 1, n))) for a, n in zip(starts, extents, strict=True))
    view = View(kc.Tensor("x", "float32", extents), row_major_strides(extents), mask=mask)
    merged, views = merge_axes(extents, {"x": view})
    assert (held(merged, views["x"]), walk(merged, views["x"])) == (held(extents, view), walk(extents, view))
