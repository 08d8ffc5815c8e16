import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kconsole as kc
from kconsole_ops._shared.sliding import SlidingAttrs, sliding_axes, sliding_view
from kconsole_ops._shared.stencil import MOST_TERMS, stencil_of

SMALL = st.integers(1, 5)


@given(st.integers(21, 40), SMALL, SMALL, SMALL, st.integers(0, 6), st.integers(0, 6))
def test_the_windows_are_all_those_that_fit(length, taps, stride, dilation, before, after):
    attrs = SlidingAttrs(strides=(stride,), dilations=(dilation,), pads=(before, after))
    line = [0] * before + list(range(1, length + 1)) + [0] * after
    windows = [line[start::dilation][:taps] for start in range(0, len(line), stride)]
    view = sliding_view(np.arange(1, length + 1), sliding_axes(attrs, (length,), (taps,)))
    assert view.tolist() == [window for window in windows if len(window) == taps]


@pytest.mark.parametrize(("auto_pad", "pads"), [("SAME_UPPER", (1, 2)), ("SAME_LOWER", (2, 1))])
def test_same_padding_counts_the_dilation(auto_pad, pads):
    (axis,) = sliding_axes(SlidingAttrs(auto_pad, strides=(2,), dilations=(2,)), (8,), (3,))
    assert (axis.outputs, axis.before, axis.after) == (4, *pads)


@pytest.mark.parametrize(
    ("attrs", "field"),
    [
        (SlidingAttrs(strides=(0,)), "strides"),
        (SlidingAttrs(strides=(1, 1)), "strides"),
        (SlidingAttrs(pads=(-1, 0)), "pads"),
        (SlidingAttrs(pads=(2**30, 0)), "pads"),
        (SlidingAttrs(dilations=(9,)), "kernel_shape"),
    ],
)
def test_bad_attributes_are_named(attrs, field):
    with pytest.raises(kc.Invalid) as caught:
        sliding_axes(attrs, (8,), (3,))
    assert caught.value.field == f"attrs.{field}"


@given(st.lists(st.integers(1, 40), min_size=1, max_size=3), st.integers(1, 8), st.sampled_from([7, 8]))
def test_a_stencil_takes_each_tap_once_and_unrolls_a_bounded_number(kernel, sums, outputs):
    axes = sliding_axes(SlidingAttrs(), tuple(taps + outputs - 1 for taps in kernel), tuple(kernel))
    stencil = stencil_of(axes, {"BLOCK_ROWS": 0, "BLOCK_COLUMNS": 0}, sums)
    terms = [term for _, cells in stencil.constants()["loads"] for _, uses in cells for term in uses]
    assert len(set(terms)) == len(terms) <= MOST_TERMS // sums
    assert len(terms) * stencil.steps == np.prod([*kernel, *stencil.block])
