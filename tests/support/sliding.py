"""Draws the attributes of sliding windows, for the tests of the pools and the convolutions."""

import numpy as np


def sliding_call(rng, *, pads_within_kernel=False):
    """Spatial extents that hold at least one window, and attributes with `kernel_shape`."""
    rank = rng.integers(1, 4)
    kernel, strides = rng.integers(1, 5 if rank < 3 else 3, rank), rng.integers(1, 4, rank)
    attrs = {"kernel_shape": kernel.tolist(), "strides": strides.tolist()}
    dilations = np.ones(rank, int)
    if rng.random() < 0.3:
        attrs["auto_pad"] = str(rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
    else:
        dilations = rng.integers(1, 4, rank)
        pads = rng.integers(0, np.tile(kernel, 2) if pads_within_kernel else 4, 2 * rank)
        attrs |= {"dilations": dilations.tolist(), "pads": pads.tolist()}
    lengths = (kernel - 1) * dilations + rng.integers(1, 8, rank)
    if rng.random() < 0.5:
        lengths[-1] += -lengths[-1] % 4
    return tuple(lengths.tolist()), attrs
