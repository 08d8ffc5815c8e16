"""The speed that each kind of work must reach on an H100 or H200."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from peers_record import Record

M = 2**20
BY_SHAPE = {
    ("scan", "float32", (256, 4096)): 0.70,
    ("scan", "float32", (256, 4094)): 0.70,
    ("scan", "float32", (4096, 4096)): 0.85,
    ("scan", "float32", (1, 16 * M)): 0.62,
    ("normalisation", "float32", (4096, 4096)): 0.90,
    ("normalisation", "float16", (8192, 3072)): 0.85,
    ("normalisation", "float32", (1, 2 * M)): 0.45,
    ("softmax", "float32", (16384, 512)): 0.90,
    ("softmax", "float32", (64, 50257)): 0.45,
}
"""Along the last axis, as a share of the copy's speed."""


@dataclass(frozen=True)
class Target:
    """kconsole's speed over that of `against`."""

    kind: str
    """Names the rule, and is shared by the cases that fall under it."""
    against: str
    least: float
    reached: float | None

    @property
    def met(self) -> bool:
        return self.reached is not None and self.reached >= self.least


def target_of(record: Record, records: Sequence[Record]) -> Target | None:
    size = math.prod(record.output)
    if record.op == "ConstantOfShape" and size >= 16 * M:
        return Target("fill", "PyTorch", 0.93, record.speed(record.torch.time_us))
    if record.op == "MatMul" and record.dtype == "float32" and record.inputs == [[2048, 2048]] * 2:
        return Target("product", "ONNX Runtime", 1.3, record.speed(record.onnxruntime.time_us))
    of_copy = record.speed(record.copy_us)
    if aligned := _aligned_twin(record, records):
        base = aligned.speed(aligned.copy_us)
        return Target("odd size", "aligned size", 0.95, of_copy / base if of_copy and base else None)
    if rule := _share_of_copy(record):
        return Target(f"{record.family} {rule[0]}", "copy", rule[1], of_copy)
    return None


def _aligned_twin(record: Record, records: Sequence[Record]) -> Record | None:
    """For elementwise work of an odd size, the same work at an aligned size within 1% of it."""
    size = math.prod(record.output)
    if record.family not in ("unary", "broadcast") or size % 4 == 0:
        return None

    def kind(of: Record) -> object:
        return of.op, of.dtype, of.attrs, [shape == of.output for shape in of.inputs]

    twins = (other for other in records if kind(other) == kind(record) and math.prod(other.output) % 8 == 0)
    return next((other for other in twins if abs(math.prod(other.output) - size) < size / 100), None)


def _share_of_copy(record: Record) -> tuple[str, float] | None:
    shape = tuple(record.inputs[0]) if record.inputs else ()
    size, rank = math.prod(shape), len(shape)
    axis = record.attrs.get("axis", -1) % max(rank, 1)
    axes = sorted(
        a % rank for a in record.attrs.get("axes") or ([axis] if "axis" in record.attrs else range(rank))
    )
    match record.family, record.dtype:
        case "unary", "float32" if M <= size <= 64 * M:
            return ("float32 large", 0.95) if size >= 8 * M else ("float32", 0.93)
        case "unary", "float16" if size >= 8 * M:
            return "float16", 0.88
        case "broadcast", _ if len(record.inputs) == 2 and math.prod(record.output) == 16 * M:
            return "same" if record.inputs[0] == record.inputs[1] else "broadcast", 0.92
        case "scan", _ if size >= M and rank > 1 and axis == 0:
            return "first axis", 0.90
        case "scan", _ if size >= M and axis == rank - 1 and 16 <= shape[-1] <= 64:
            return "short rows", 0.90
        case "reduction", _ if size == 16 * M and axes in ([0], [rank - 1], list(range(rank))):
            return "all" if len(axes) == rank else "first" if axes == [0] else "last", 0.80
        case "transpose", _ if shape == (4096, 4096):
            return "square", 0.80
    least = BY_SHAPE.get((record.family, record.dtype, shape))
    return (str(shape), least) if least and axis == rank - 1 else None
