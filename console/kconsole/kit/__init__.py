"""Helps to write an op: its axes and shapes, strided views, windows, workgroups and error bounds."""

from kconsole.kit._axes import AxisSplit, axis_split, checked_axis, every_axis, other_axes
from kconsole.kit._broadcasting import broadcast_shape, require_broadcast_to
from kconsole.kit._requirements import require_shape, shape_of_rank
from kconsole.kit._rounding import (
    MACHINE_EPSILON,
    SMALLEST_NORMAL,
    UNIT_ROUNDOFF,
    SumError,
    pairwise_sum_error,
    running_sum_error,
)
from kconsole.kit._views import VECTOR_BYTES, View, dense_strides, merge_axes, row_major_strides, vector_width
from kconsole.kit._windows import Box, boxes, capacity, fits
from kconsole.kit._workgroups import (
    largest_workgroup,
    next_power_of_two,
    previous_power_of_two,
    subgroup_matrix,
    subgroups_objection,
)

__all__ = [
    "MACHINE_EPSILON",
    "SMALLEST_NORMAL",
    "UNIT_ROUNDOFF",
    "VECTOR_BYTES",
    "AxisSplit",
    "Box",
    "SumError",
    "View",
    "axis_split",
    "boxes",
    "broadcast_shape",
    "capacity",
    "checked_axis",
    "dense_strides",
    "every_axis",
    "fits",
    "largest_workgroup",
    "merge_axes",
    "next_power_of_two",
    "other_axes",
    "pairwise_sum_error",
    "previous_power_of_two",
    "require_broadcast_to",
    "require_shape",
    "row_major_strides",
    "running_sum_error",
    "shape_of_rank",
    "subgroup_matrix",
    "subgroups_objection",
    "vector_width",
]
