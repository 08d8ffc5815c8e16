"""Makes calls of the ops that move data, for their tests against onnxruntime and on the device."""

import numpy as np
from hypothesis import strategies as st

from support.onnx_runtime import make_case
from support.rows import passing_variants

WIDTHS = st.sampled_from(["float32", "float16", "int64"])
"""A kernel that only moves elements sees nothing of a dtype but its width."""


def shapes(least=1, most=4, extents=(1, 2, 3, 5, 8)):
    return st.lists(st.sampled_from(extents), min_size=least, max_size=most).map(tuple)


def axes(rank):
    return st.integers(-rank, rank - 1)


def replaced(shape, axis, extent):
    shape = list(shape)
    shape[axis] = extent
    return tuple(shape)


def integers(values):
    return np.array(values, np.int64)


def run(engine, op, *call, variant="all", **keys):
    """Return the variants that ran, all of which must pass. The call is as for `make_case`."""
    return passing_variants(engine, make_case(engine.registry.op(op), *call, **keys), variant)
