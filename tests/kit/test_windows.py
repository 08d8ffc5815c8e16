import itertools
import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._api.problem import GUARD_BYTES, OFFSET_ALIGNMENT
from kconsole._api.splitter import Footprint, split_to_fit
from kconsole.kit import AxisSplit, View, boxes, capacity, dense_strides, fits

DTYPES = st.sampled_from(["uint8", "float16", "float32", "int64"])
LIMITS = st.integers(4500, 20_000)


def stored(dtype, shape):
    """Return a tensor whose elements take 1, 2, 4 or 8 bytes."""
    return kc.Tensor("x", dtype, shape, packed=dtype == "uint8")


def problem_under(limit):
    return kc.Problem({}, {}, None, kc.Device(frozenset(), {"maxStorageBufferBindingSize": limit}), {})


def binds(tensor, window, limit):
    """Say whether the engine accepts the window."""
    each = tensor.itemsize
    inside = 0 <= window.start <= window.stop <= tensor.size
    guarded = kc.ceil_div(len(window) * each, 16) * 16 + GUARD_BYTES
    return inside and window.start * each % OFFSET_ALIGNMENT == 0 and guarded <= limit


def touched(footprint, lengths):
    return footprint.least + sum((n - 1) * s for n, s in zip(lengths, footprint.strides, strict=True))


@settings(max_examples=300)
@given(st.data(), st.integers(1, 3))
def test_the_parts_cover_the_work_once_and_fit_whenever_any_cut_would(data, rank):
    extents, steps = (data.draw(st.tuples(*[st.integers(1, most)] * rank)) for most in (12, 4))
    footprint = st.builds(
        Footprint, st.tuples(*[st.integers(0, 20)] * rank), st.integers(1, 9), st.integers(1, 150)
    )
    footprints = data.draw(st.lists(footprint, max_size=3))
    parts = split_to_fit(extents, steps, footprints)
    assert sorted(at for part in parts for at in itertools.product(*part)) == list(np.ndindex(extents))
    assert all(run.start % step == 0 for part in parts for run, step in zip(part, steps, strict=True))
    can_fit = all(touched(f, map(min, extents, steps)) <= f.capacity for f in footprints)
    if can_fit and any(touched(f, extents) > f.capacity for f in footprints):
        assert all(touched(f, map(len, part)) <= f.capacity for f in footprints for part in parts)
    else:
        assert len(parts) == 1


@settings(max_examples=200)
@given(st.integers(0, 5000), st.lists(st.tuples(DTYPES, st.integers(0, 70)), max_size=3), LIMITS)
def test_problem_windows_takes_the_longest_runs_that_every_tensor_can_bind(units, rows, limit):
    tensors = [stored(dtype, (units, length)) for dtype, length in rows]

    def legal(start, stop):
        used = [t for t in tensors if t.size]
        return all(binds(t, range(start * t.shape[1], stop * t.shape[1]), limit) for t in used)

    steps = (n for n in range(units, 0, -1) if legal(0, n) and (n == units or legal(n, n)))
    step = next(steps, max(units, 1))
    expected = [range(start, min(start + step, units)) for start in range(0, units, step)]
    assert problem_under(limit).windows(units, *tensors) == expected


@given(st.data(), st.lists(st.integers(1, 40), min_size=1, max_size=3).map(tuple), DTYPES, LIMITS)
def test_each_box_finds_its_elements_in_a_legal_window(data, shape, dtype, limit):
    tensor, rank = stored(dtype, shape), len(shape)
    order = data.draw(st.permutations(range(rank)))
    flipped = data.draw(st.sets(st.integers(0, rank - 1)))
    elements = np.flip(np.arange(tensor.size).reshape(shape).transpose(order), tuple(flipped))
    strides = tuple(stride // elements.itemsize for stride in elements.strides)
    views = {"x": View(tensor, strides, offset=int(elements.flat[0]))}
    views["y"] = View(tensor, dense_strides(elements.shape, rank))
    found = np.full(elements.shape, -1)
    for box in boxes(problem_under(limit), elements.shape, views):
        assert all(binds(tensor, window, limit) for window in box.windows.values())
        inside = box.bases["x"] + np.tensordot(strides, np.indices(tuple(map(len, box.ranges))), 1)
        assert 0 <= inside.min() <= inside.max() < len(box.windows["x"])
        found[np.ix_(*box.ranges)] = box.windows["x"].start + inside
    assert np.array_equal(found, elements)


@given(st.integers(1, 9), st.integers(1, 3000), st.integers(1, 7), st.integers(1, 30), DTYPES, DTYPES, LIMITS)
def test_boxes_of_segments_are_consecutive_and_share_their_windows(
    outer, length, inner, segment, x_dtype, y_dtype, limit
):
    shape, segments = AxisSplit(outer, length, inner), kc.ceil_div(length, segment)
    x, y = (stored(dtype, (outer, length, inner)) for dtype in (x_dtype, y_dtype))
    views = {"x": shape.segment_view(x, segment), "y": shape.segment_view(y, segment)}
    found = boxes(problem_under(limit), (outer, segments), views)
    assert [at for box in found for at in itertools.product(*box.ranges)] == list(np.ndindex(outer, segments))
    for box in found:
        (rows, some), window = box.ranges, box.windows["x"]
        assert box.windows["y"] == window
        assert binds(x, window, limit) and binds(y, window, limit)
        assert window.start <= (rows.start * length + some.start * segment) * inner
        assert window.stop >= (rows[-1] * length + min(some.stop * segment, length)) * inner


@given(st.integers(1, 30_000), DTYPES, LIMITS)
def test_a_run_of_the_capacity_fits_wherever_it_begins(size, dtype, limit):
    tensor, problem = stored(dtype, (size,)), problem_under(limit)
    assert fits(problem, tensor) == binds(tensor, range(size), limit)
    run = capacity(problem, tensor)
    starts = min(size - run + 1, 600)
    found = boxes(problem, (starts,), {"x": View(tensor, (1,), reach=run - 1)})
    assert all(binds(tensor, box.windows["x"], limit) for box in found)


def test_an_empty_tensor_has_an_empty_window():
    (box,) = boxes(problem_under(4096), (5,), {"x": View(kc.Tensor("x", "float32", (5, 0)), (0,))})
    assert (math.prod(map(len, box.ranges)), box.windows["x"]) == (5, range(0))
