"""Gives a node's tensors dtypes that their ports take, where no value changes by it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from kconsole._api.op import Op, Port
from kconsole._api.tensor import Array, Arrays
from kconsole._load.cases.ports import leader
from kconsole._load.onnx.node import Unsupported

_STAND_INS = {
    "int64": ("int32", "uint32"),
    "int32": ("uint32",),
    "uint64": ("uint32",),
    "uint16": ("uint32",),
    "float64": ("float32",),
}


def narrowed(op: Op, inputs: Arrays, outputs: Arrays) -> tuple[dict[str, Array], dict[str, Array]]:
    """Ports that must agree get one dtype. A float64 output is rounded, as any float32 result is."""
    listed = [(port, inputs[port.name], False) for port in op.inputs if port.name in inputs]
    listed += [(port, outputs[port.name], True) for port in op.outputs if port.name in outputs]
    sides: tuple[dict[str, Array], dict[str, Array]] = ({}, {})
    for port, array, is_output in listed:
        head = leader(op, port)
        group = [(a, out) for p, a, out in listed if leader(op, p) is head]
        with np.errstate(all="ignore"):
            sides[is_output][port.name] = array.astype(_dtype(head, array, group), copy=False)
    return sides


def _dtype(port: Port, array: Array, group: Sequence[tuple[Array, bool]]) -> str:
    own = "string" if array.dtype.kind in "OUS" else array.dtype.name
    if own in port.dtypes:
        return own
    stand_ins = [dtype for dtype in _STAND_INS.get(own, ()) if dtype in port.dtypes]
    if not stand_ins:
        raise Unsupported(f"the op has no kernel for {own} {port.name}")
    for dtype in stand_ins:
        if all(_holds(dtype, values, rounded) for values, rounded in group):
            return dtype
    raise Unsupported(f"its {own} values are not exact in {stand_ins[0]}")


def _holds(dtype: str, array: Array, rounded: bool) -> bool:
    narrow = array.astype(dtype)
    if array.dtype.kind != "f":
        return np.array_equal(narrow, array)
    return np.allclose(narrow, array, rtol=np.finfo(np.float32).eps * rounded, atol=0, equal_nan=True)
