"""The names of the ops in Hugging Face's `webgpu-kernels` collection, which tell a missing op from a typo."""

from __future__ import annotations

_BY_DOMAIN = {
    "ai.onnx": """
        Abs Acos Acosh Add AffineGrid And ArgMax ArgMin Asin Asinh Atan Atanh Attention AveragePool
        BatchNormalization BitCast BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow Cast
        CastLike CausalConvWithState Ceil Celu Clip Col2Im Compress Concat Constant ConstantOfShape Conv
        ConvInteger ConvTranspose Cos Cosh CumProd CumSum DFT DeformConv DepthToSpace DequantizeLinear Div
        Dropout DynamicQuantizeLinear Einsum Elu Equal Erf Exp Expand EyeLike Flatten Floor GRU Gather
        GatherElements GatherND Gelu Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater GreaterOrEqual
        GridSample GroupNormalization HammingWindow HannWindow HardSigmoid HardSwish Hardmax Identity If
        InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Less LessOrEqual
        LinearAttention Log LogSoftmax Loop LpNormalization LpPool MatMul MatMulInteger Max MaxPool MaxUnpool
        Mean MeanVarianceNormalization Min Mish Mod Mul Neg NonMaxSuppression NonZero Not OneHot Or PRelu Pad
        Pow QLinearConv QLinearMatMul QuantizeLinear RMSNormalization RNN Range Reciprocal ReduceL1 ReduceL2
        ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu
        Reshape Resize ReverseSequence RoiAlign RotaryEmbedding Round STFT Scan Scatter ScatterElements
        ScatterND Selu Shape Shrink Sigmoid Sign SimplifiedLayerNormalization Sin Sinh Size Slice Softmax
        Softplus Softsign SpaceToDepth Split SplitToSequence Sqrt Squeeze Sub Sum SwiGLU Swish Tan Tanh
        TensorScatter ThresholdedRelu Tile TopK Transpose Trilu Unique Unsqueeze Upsample Where Xor
    """,
    "com.microsoft": """
        BiasAdd BiasGelu BiasSoftmax BiasSplitGelu CausalConvWithState DecoderMaskedMultiHeadAttention
        EmbedLayerNormalization EngramGate FastGelu FusedConv FusedGemm FusedMatMul GatedAdd GatedDeltaNet
        GatedRMSNorm GatedRelativePositionBias GatherBlockQuantized Gelu GemmFastGelu GemmaRotaryEmbedding
        GroupNorm GroupQueryAttention LinearAttention LinearAttentionGate MRotaryEmbedding MatMulBnb4
        MatMulNBits MatMulNBitsMlp MatMulNBitsQkv MoE MultiHeadAttention NGramHashMapping PackedAttention
        PackedMultiHeadAttention PagedAttention QAttention QLinearConv QMoE QuickGelu RotaryEmbedding
        SkipGroupNorm SkipLayerNormalization SkipSimplifiedLayerNormalization SparseAttention TransposeMatMul
        VarlenCausalConvWithState
    """,
}
_RESERVED = """
    Abs Acos Acosh Add And ArgMax ArgMin Asin Asinh Atan Atanh Ceil Celu Clip ConstantOfShape Cos Cosh
    CumProd CumSum Div Elu Equal Erf Exp Floor Gelu Gemm Greater GreaterOrEqual HardSigmoid HardSwish IsInf
    IsNaN LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax MatMul Max Min Mish Mod Mul Neg Not
    Or PRelu Pow RMSNormalization Range Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Round Selu Sigmoid Sign
    SimplifiedLayerNormalization Sin Sinh Softmax Softplus Softsign Sqrt Sub Swish Tan Tanh ThresholdedRelu
    Transpose Where Xor
"""
RESERVED = frozenset(f"ai.onnx.{op}" for op in _RESERVED.split())
"""No plugin may declare these. The other names were free in a release, so their built-in ops give way."""


def collection_op(name: str) -> str | None:
    """The full name of the op that a full name, or its last part, means in any letter case."""
    for domain, ops in _BY_DOMAIN.items():
        for op in ops.split():
            if name.casefold() in (op.casefold(), f"{domain}.{op}".casefold()):
                return f"{domain}.{op}"
    return None
