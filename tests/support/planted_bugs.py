"""Mistakes that kernel authors make, each as an edit of a built-in shader."""

from support.planting import Bug

NEVER, TAIL, PAST = "never written", "only the tail", "written past the end"
ROW, WORKGROUP, INDEX = "from one row onward", "from one workgroup onward", "from one index onward"
RMS = "SimplifiedLayerNormalization"
BARRIER = r"workgroupBarrier\(\);"
HALF = "float16-*"
ROUNDED = "unpack2x16float(pack2x16float(vec2(normal))).x"

# fmt: off
BUGS = [
    # Fill
    Bug("a fill drops its tail", "ConstantOfShape", "vector", "fill/constant",
        r"let words = .*;", "let words = 0u;", (NEVER, TAIL), "uint32-float32-*", 100),
    Bug("a fill leaves its grid unfolded", "ConstantOfShape", "vector", "fill/constant",
        r"group_index\(id\)", "id.x", (NEVER, WORKGROUP), "uint32-float32-*", 100_000),
    Bug("a float16 fill rounds its tail down", "ConstantOfShape", "vector", "fill/constant",
        r" \+ 1u\) / 2u", ") / 2u", (NEVER, TAIL), "uint32-float16-*", 100),
    Bug("a range stores whole vectors", "Range", "line", "fill/range",
        r"params\.count - index", "8u", (PAST,)),
    # Unary
    Bug("a unary op drops its tail", "Tanh", "vector", "unary/elementwise",
        r"store_y_first\(.*\);", "", (NEVER, TAIL), least=1025),
    Bug("a unary op's guard is off by one", "Tanh", "vector", "unary/elementwise",
        r"< params\.last\b", "<= params.last", (PAST,)),
    Bug("a unary op works in place too", "Tanh", "vector", "unary/elementwise",
        r"store_y(\(.*\);)", r"store_y\1 store_x\1", ("an input was changed",), writes="x"),
    Bug("tanh is a quotient of exponentials", "Tanh", "vector", "unary/ops/tanh",
        r"(fn apply\(v: f32\) -> f32 \{)", r"\1 return (exp(2.0 * v) - 1.0) / (exp(2.0 * v) + 1.0); } "
        r"fn unused(v: f32) -> f32 {"),
    Bug("tanh swallows NaN", "Tanh", "vector", "unary/elementwise",
        r"if \(found\)", "if (false)", among="*specials"),
    # Broadcast
    Bug("a broadcast forgets a stride", "Add", "gather", "_kit/unravel",
        r" \* params\.\{\{ name \}\}_step\{\{ axis \}\}", "", least=20),
    Bug("a broadcast wraps a row too late", "Add", "gather", "_shared/strided_map",
        r"== params\.extent", "> params.extent", least=20),
    Bug("Mod takes the dividend's sign", "Mod", "vector", "broadcast/remainder",
        r"rest \+ y", "rest", among="int32-*", least=20),
    # Scan
    Bug("a scan loses its carry between tiles", "CumSum", "row_per_workgroup_plain", "scan/rows",
        r"row_before = (finish_tile\(.*\);)", r"\1", (INDEX,), "float32-e0-*", 20_000),
    Bug("a chained scan loses its carry", "CumSum", "chained_plain", "scan/chained",
        r"(finish_tile\(.*)row_before", r"\1NO_CARRY", least=20_000),
    Bug("a chained scan reads a status that nobody wrote", "CumSum", "chained_plain", "scan/initialise",
        r"publish_aggregate\(.*;", "", least=20_000),
    Bug("a scan misses its barriers", "CumSum", "row_per_workgroup_plain", "scan/tile",
        BARRIER, "", least=1000),
    Bug("a scan assumes 64 lanes", "CumSum", "row_per_workgroup", "scan/rows",
        r"min\(lanes,", "min(64u,", least=1000),
    Bug("a strided scan ignores `exclusive`", "CumSum", "strided", "scan/block",
        r"if exclusive else", "if false else", least=100),
    # Normalisation
    Bug("a norm sums its squares in float16", RMS, "streamed", "_shared/rows/common",
        r"return a \+ b;", "return quantizeToF16(a + b);", among=HALF, least=1000),
    Bug("a norm casts before it scales", RMS, "held_plain", "normalisation/rms",
        r"{{ .* }} \* gain", f"{{{{ '{ROUNDED}' if bindings.y.dtype == 'float16' else 'normal' }}}} * gain",
        among="*", bundled=True),
    Bug("a norm casts to x's dtype, not y's", RMS, "held_plain", "normalisation/rms",
        r"{{ .* }} \* gain", f"{ROUNDED} * gain", among="float16-float32-*", least=20),
    Bug("a norm adds epsilon outside the root", RMS, "held_plain", "normalisation/rms",
        r"inverseSqrt\((.*) \+ params\.epsilon\)", r"1.0 / (sqrt(\1) + params.epsilon)", least=20),
    Bug("a split norm reads unwritten scratch", RMS, "split", "_shared/rows/streamed",
        r"store_chunk_sums\(.*\);", r"if (chunk > 0u) { \g<0> }", least=1000),
    Bug("a norm never reports its statistics", RMS, "held_plain", "normalisation/rms",
        r"store_invStdVar\(.*\);", "", (NEVER,), least=20),
    Bug("a norm counts its spare lanes", RMS, "held_plain", "_shared/rows/slots",
        r"select\(Sums\(\), (.*), full\)", r"\1", least=20),
    # Softmax
    Bug("a softmax does not subtract the maximum", "Softmax", "held_plain", "softmax/maximum",
        r"max\(highest, NOTHING\)", "Real()", least=20),
    Bug("a split softmax does not rescale", "Softmax", "split", "softmax/softmax",
        r" \* exp\(part\.pivot - pivot\)", "", least=1000),
    Bug("a softmax leaves its grid unfolded", "Softmax", "held_plain", "_shared/rows/held",
        r"group_index\(id\)", "id.x", (NEVER, ROW), least=5_000_000),
    # Reduction
    Bug("a reduction misses its barriers", "ReduceSum", "rows_plain", "_kit/reduce",
        BARRIER, "", least=1000),
    Bug("a reduction assumes 64 lanes", "ReduceSum", "rows", "_kit/reduce",
        r'", lanes" if', '", 64u" if', least=1000),
    Bug("a reduction sums in float16", "ReduceSum", "rows_plain", "reduction/stage",
        r"return settle\(merge\(a, b\)\);", "return quantizeToF16(merge(a, b));", among=HALF, least=1000),
    Bug("a reduction reads one element too many", "ReduceSum", "rows_plain", "reduction/stage",
        r"offset < count", "offset <= count"),
    Bug("ArgMax settles ties the wrong way", "ArgMax", "rows_plain", "reduction/position",
        r"b\.y > a\.y", "b.y < a.y", among="*", least=20),
    # Transpose
    Bug("a transpose swaps its strides", "Transpose", "blocks", "transpose/blocks",
        r"params\.x_row0", "params.y_column0", least=20),
    Bug("a transpose misses its barrier", "Transpose", "tiled", "transpose/tiled",
        BARRIER, "", least=100),
    Bug("a transpose stores a column too many", "Transpose", "tiled", "transpose/tiled",
        r"column < columns", "column <= columns", (PAST,), least=20),
    # Matrix products
    Bug("a product misses its barriers", "MatMul", "tiled", "_shared/product/tiled",
        BARRIER, "", least=1000),
    Bug("a product drops the last terms", "MatMul", "tiled", "_shared/product/tiled",
        r"k < place\.depth; k \+= (.*)\)", r"k + \1 <= place.depth; k += \1)", least=100),
    Bug("a product stores a row too many", "MatMul", "tiled", "_shared/product/common",
        r"m < params\.m", "m <= params.m", (PAST,)),
    Bug("Gemm ignores beta", "Gemm", "small", "_shared/product/common",
        r"Sum\(params\.beta\) \* ", "", least=20),
]
# fmt: on
