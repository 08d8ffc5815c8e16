"""Reads the attributes that name a dtype by its number in ONNX's TensorProto, such as Cast's `to`."""

from __future__ import annotations

from kconsole import Invalid

_NAMES = """
float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 uint64 complex64 complex128
bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz uint4 int4 float4e2m1 float8e8m0 uint2 int2
"""
DTYPE_NUMBERS = {name: number for number, name in enumerate(_NAMES.split(), 1)}


def numbered_dtype(number: int, field: str) -> str:
    """Return the dtype, or raise `Invalid`. As an output's, one that no device holds skips the case."""
    if not 1 <= number <= len(DTYPE_NUMBERS):
        raise Invalid(field, f"must be a dtype's number in ONNX, such as 1 for float32, not {number}")
    return list(DTYPE_NUMBERS)[number - 1]
