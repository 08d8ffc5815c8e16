"""The speed that each kind of work must reach on an H100 or H200."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from peers_record import Record

M = 2**20
BY_SHAPE = {
    ("scan", "float32", (256, 4096)): 0.70,
    ("scan", "float32", (256, 4094)): 0.70,
    ("scan", "float32", (4096, 4096)): 0.85,
    ("scan", "float32", (1, 16 * M)): 0.90,
    ("normalisation", "float32", (4096, 4096)): 0.90,
    ("normalisation", "float16", (8192, 3072)): 0.85,
    ("normalisation", "float32", (1, 2 * M)): 0.45,
    ("softmax", "float32", (16384, 512)): 0.90,
    ("softmax", "float32", (64, 50257)): 0.45,
}
"""Along the last axis, as a share of the copy's speed."""
AT_16M = {
    **dict.fromkeys(("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"), ("skip", 0.88)),
    **dict.fromkeys(
        ("BatchNormalization", "InstanceNormalization", "GroupNormalization", "GroupNorm"), ("channels", 0.80)
    ),
    **dict.fromkeys(("QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"), ("linear", 0.88)),
    **dict.fromkeys(("Cast", "Concat", "Split", "Slice", "Pad", "Tile", "Expand"), ("16M", 0.90)),
}
"""By op, the name of the rule and the share of the copy's speed."""
DENSE_CONVOLUTIONS = (
    [[8, 128, 56, 56], [128, 128, 3, 3]],
    [[1, 320, 64, 64], [320, 320, 3, 3]],
    [[8, 512, 28, 28], [128, 512, 1, 1]],
    [[8, 3, 224, 224], [64, 3, 7, 7]],
)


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
    """Where a case has two targets, the one that it is furthest from."""
    targets = [*(_on_dawn(record, records) if record.dawn else _on_wgpu(record, records))]
    return min(targets, key=lambda target: (target.reached or 0) / target.least, default=None)


def _against(record: Record, kind: str, side: str, least: float) -> Target:
    times = {
        "copy": record.copy_us,
        "PyTorch": record.torch.time_us,
        "ONNX Runtime": record.onnxruntime.time_us,
    }
    return Target(kind, side, least, record.speed(times[side]))


def _on_dawn(record: Record, records: Sequence[Record]) -> Iterator[Target]:
    if record.dtype != "float16":
        return
    match record.op, record.inputs[:2], _product(record), _attention(record):
        case "MatMul", _, (2048, 2048, 2048) | (4096, 4096, 4096) as extents, _:
            yield _against(record, f"{extents[0]} cubed", "PyTorch", 0.35 if extents[0] == 2048 else 0.40)
        case "MatMul", _, (rows, 4096, 4096), _ if 8 <= rows <= 32:
            yield _against(record, "few rows", "copy", 0.70)
        case "MatMulNBits", _, (16 | 512 as rows, 4096, 4096), _:
            yield _against(record, f"{rows} quantised rows", "ONNX Runtime", 4 if rows == 16 else 2)
        case "GroupQueryAttention", _, _, (2048, 2048):
            yield _against(record, "prefill on Dawn", "ONNX Runtime", 6)
        case "MultiHeadAttention", [[8, 512, 768], _], _, _:
            yield _against(record, "encoder on Dawn", "ONNX Runtime", 4)
        case "Conv", shapes, _, _ if shapes in DENSE_CONVOLUTIONS[:2]:
            twins = [
                r.time_us for r in records if (r.op, r.dtype, r.inputs[:2]) == ("Conv", "float32", shapes)
            ]
            yield Target(
                "half convolution", "our float32", 3, record.speed(min(filter(None, twins), default=None))
            )


def _on_wgpu(record: Record, records: Sequence[Record]) -> Iterator[Target]:
    match record.op, record.dtype, record.inputs[:2], _product(record), _attention(record):
        case "ConstantOfShape", *_ if math.prod(record.output) >= 16 * M:
            yield _against(record, "fill", "PyTorch", 0.93)
        case "MatMul", "float32", _, (2048, 2048, 2048), _:
            yield _against(record, "product", "ONNX Runtime", 1.3)
        case "MatMulNBits", "float16", _, (1, 4096, 4096 | 14336 as columns), _:
            yield _against(
                record, f"one quantised row of {columns}", "copy", 0.70 if columns == 4096 else 0.85
            )
        case _, "float16", _, _, (1, 4096):
            yield _against(record, "decode", "copy", 0.60)
        case "GroupQueryAttention", "float16", _, _, (2048, 2048):
            yield _against(record, "prefill", "ONNX Runtime", 2)
        case "MultiHeadAttention", "float32", [[8, 512, 768], _], _, _:
            yield _against(record, "encoder", "ONNX Runtime", 2)
        case "Conv", "float32", shapes, _, _ if shapes in DENSE_CONVOLUTIONS:
            yield _against(record, "dense convolution", "PyTorch", 0.85)
            yield _against(record, "dense convolution", "ONNX Runtime", 1.5)
        case "TopK", _, [[64, 50257]], _, _ if record.attrs["k"] == 50:
            yield _against(record, "top 50", "PyTorch", 2)
    if aligned := _aligned_twin(record, records):
        of_copy, base = record.speed(record.copy_us), aligned.speed(aligned.copy_us)
        yield Target("odd size", "aligned size", 0.95, of_copy / base if of_copy and base else None)
    elif rule := _share_of_copy(record):
        yield _against(record, f"{record.family} {rule[0]}", "copy", rule[1])


def _product(record: Record) -> tuple[int, int, int] | None:
    """M, K and N of a plain product, or of one with 4-bit weights in blocks of 32."""
    weights = record.attrs.get("bits", 4), record.attrs.get("block_size", 32)
    if record.op not in ("MatMul", "MatMulNBits") or weights != (4, 32) or not record.output:
        return None
    return math.prod(record.output[:-1]), record.inputs[0][-1], record.output[-1]


def _attention(record: Record) -> tuple[int, int] | None:
    """The queries and the cache's length, for one sequence with 32 and 8 heads of 128."""
    match record.op, record.inputs:
        case "GroupQueryAttention", [[1, queries, 4096], _, _, [1, 8, keys, 128], _]:
            return queries, keys
        case "Attention", [[1, 32, queries, 128], [1, 8, keys, 128], _]:
            return queries, keys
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
    most = math.prod(record.output) if record.family == "indexing" else max(size, math.prod(record.output))
    match record.family, record.dtype:
        case _ if record.op in AT_16M and most >= 15e6:
            return AT_16M[record.op]
        case "rotary" | "activation", _ if most >= 15e6:
            return "16M", 0.88
        case "indexing", _ if record.op == "Gather" and most >= 15e6 and record.attrs.get("axis", 0) == 0:
            return "rows", 0.90
        case "pooling" | "sampling", _ if record.op.endswith(("Pool", "Resize")) and most >= 6e6:
            return "8M", 0.75
        case "convolution", _ if most >= 6e6 and 1 < record.attrs.get("group", 1) == shape[1]:
            return "depthwise", 0.75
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
