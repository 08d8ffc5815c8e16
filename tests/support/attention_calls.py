"""Seeded random calls of the attention ops, as `make_case` takes them: inputs, attributes and outputs."""

import random

import numpy as np

CACHE_MODES = ("prompt", "padded", "growing", "fixed", "shared", "sliding")


class Chooser(random.Random):
    def of(self, *options):
        return self.choice(options)

    def maybe(self, share=0.4, /, **entries):
        return entries if self.random() < share else {}


def standard(r):
    batch, kv_heads, queries, new = r.of(1, 2), r.of(1, 2), r.of(1, 3, 20), r.of(1, 7, 70)
    heads, size, v_size, past = kv_heads * r.of(1, 3), r.of(3, 8, 40), r.of(5, 8, 72), r.of(0, 0, 33)
    attrs = r.maybe(is_causal=1) | r.maybe(softcap=4.0) | r.maybe(scale=0.2)
    if r.random() < 0.5:
        inputs = {
            "q": (batch, heads, queries, size),
            "k": (batch, kv_heads, new, size),
            "v": (batch, kv_heads, new, v_size),
        }
    else:
        inputs = {
            "q": (batch, queries, heads * size),
            "k": (batch, new, kv_heads * size),
            "v": (batch, new, kv_heads * v_size),
        }
        attrs |= {"q_num_heads": heads, "kv_num_heads": kv_heads}
    inputs |= r.maybe(0.6, attn_mask=(*r.of((), (1, heads), (batch, 1)), queries, past + new))
    if not past:
        return inputs, attrs, ["y"]
    inputs |= {"past_key": (batch, kv_heads, past, size), "past_value": (batch, kv_heads, past, v_size)}
    return inputs, attrs, ["y", "present_key", "present_value"]


def multi_head(r):
    batch, heads, queries, keys = r.of(1, 2), r.of(1, 3), r.of(1, 5, 36), r.of(1, 36, 90)
    hidden, v_hidden = heads * r.of(1, 8, 20), heads * r.of(8, 6)
    inputs = {
        "queryT": (batch, queries, hidden),
        "keyT": (batch, keys, hidden),
        "valueT": (batch, keys, v_hidden),
    }
    inputs |= r.maybe(biasT=(2 * hidden + v_hidden,))
    inputs |= r.maybe(attentionBiasT=(r.of(1, batch), r.of(1, heads), queries, keys))
    # onnxruntime shows the last query every key, which is the causal mask only where none lies after it.
    causal = r.maybe(0.7, unidirectional=1) if queries >= keys else {}
    return inputs, {"num_heads": heads} | causal | r.maybe(scale=0.3), None


def grouped(r, mode=None, bits=0):
    mode = mode or r.choice(CACHE_MODES)
    kv_heads, size, queries = r.of(1, 2), r.of(16, 32), r.of(1, 4, 19)
    heads, batch = kv_heads * r.of(1, 2, 4), r.of(1, 3) if queries == 1 or mode in ("prompt", "padded") else 1
    new = 0 if mode == "shared" else queries
    attrs = {"num_heads": heads, "kv_num_heads": kv_heads} | r.maybe(softcap=5.0) | r.maybe(scale=0.2)
    attrs |= {} if mode == "padded" else r.of({}, {"local_window_size": 9}, {"causal": 0})
    past = {"prompt": None, "padded": None, "sliding": 21}.get(mode, 40)
    if mode == "sliding":
        attrs |= {"causal": 1, "local_window_size": past, "sliding_window_cache": 1}
    least, most = {
        "prompt": (new, new),
        "padded": (1, new),
        "growing": (40 + new, 40 + new),
        "sliding": (queries, 70),
    }.get(mode, (queries + 1, 40))
    totals = np.array([r.randint(least, most) for _ in range(batch)])
    total = most if mode == "padded" else totals.max()
    inputs = {"queryT": (batch, queries, heads * size)} | dict.fromkeys(
        ("keyT", "valueT"), (batch, new, kv_heads * size)
    )
    inputs |= {"seqlensKT": totals - 1, "totalSequenceLengthT": np.array([total])}
    if past:
        inputs |= dict.fromkeys(
            ("pastKeyT", "pastValueT"), (batch, kv_heads, past, size // 2 if bits == 4 else size)
        )
    if r.random() < 0.5:
        inputs |= dict.fromkeys(("cosCacheT", "sinCacheT"), (80, r.of(8, size // 2)))
        attrs |= {"do_rotary": 1, "rotary_interleaved": r.of(0, 1)}
    inputs |= r.maybe(attentionBiasT=(r.of(1, batch), r.of(1, heads), queries, int(total))) | r.maybe(
        headSinkT=(heads,)
    )
    attrs |= r.maybe(0.2, smooth_softmax=1)
    if bits:
        kind = r.of("PER_TENSOR", "PER_CHANNEL")
        attrs |= {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
        inputs |= dict.fromkeys(("kScaleT", "vScaleT"), (kv_heads * size if kind == "PER_CHANNEL" else 1,))
        for name in ("pastKeyT", "pastValueT") if past else ():
            codes = np.random.default_rng(r.randrange(1000)).integers(0, 256, inputs[name])
            inputs[name] = codes.astype("uint8" if bits == 4 else "int8")
    return inputs, attrs, None


def decoder(r):
    batch, heads, size, keys = r.of(1, 2), r.of(1, 3), r.of(8, 32), r.of(1, 9, 50)
    token, attrs = (
        (batch, 1, heads * size),
        {"num_heads": heads} | r.maybe(mask_filter_value=-2.0) | r.maybe(scale=0.3),
    )
    masks = r.maybe(0.6, maskIndexT=(batch, keys))
    if r.random() < 0.5:
        inputs = dict.fromkeys(("keyT", "valueT"), (batch, heads, keys, size))
        return {"queryT": token} | inputs | masks, attrs | {"output_qk": 1}, ["outputT", "qkT"]
    inputs = dict.fromkeys(("queryT", "keyT", "valueT"), token) | {
        "pastSequenceLengthT": np.array([keys - 1])
    }
    inputs |= dict.fromkeys(("pastKeyT", "pastValueT"), (batch, heads, keys + r.of(0, 5), size))
    masks |= r.maybe(attentionBiasT=(r.of(1, batch), r.of(1, heads), 1, keys))
    return (
        inputs | masks,
        attrs | {"past_present_share_buffer": 1},
        ["outputT", "presentKeyT", "presentValueT"],
    )


def _packing(r):
    lengths = [r.of(1, 4, 23) for _ in range(r.of(1, 3))]
    return lengths, {"cumulativeSequenceLengthT": np.cumsum([0, *lengths])}


def _padding(r, heads):
    lengths, inputs = _packing(r)
    longest = max(lengths) + r.of(0, 2)
    inputs |= {"tokenOffsetT": (len(lengths), longest)}
    return sum(lengths), inputs | r.maybe(
        attentionBiasT=(r.of(1, len(lengths)), r.of(1, heads), longest, longest)
    )


def packed_multi_head(r):
    heads, size = r.of(1, 2), r.of(5, 16)
    tokens, inputs = _padding(r, heads)
    inputs |= r.of(
        {"queryT": (tokens, heads, 3, size)},
        dict.fromkeys(("queryT", "keyT", "valueT"), (tokens, heads * size)),
    )
    return inputs | r.maybe(biasT=(3 * heads * size,)), {"num_heads": heads} | r.maybe(scale=0.3), None


def packed(r):
    heads, depth = r.of(1, 2), r.of(3, 24)
    tokens, inputs = _padding(r, heads)
    sizes = [heads * 8, heads * 8, heads * r.of(8, 3)]
    inputs |= {"inputT": (tokens, depth), "weightsT": (depth, sum(sizes)), "biasT": (sum(sizes),)}
    return inputs, {"num_heads": heads, "qkv_hidden_sizes": sizes}, None


def _operands(r, lead, heads, kv_heads, size):
    separate = {"queryT": (*lead, heads * size)} | dict.fromkeys(("keyT", "valueT"), (*lead, kv_heads * size))
    return r.of(separate, {"queryT": (*lead, (heads + 2 * kv_heads) * size)})


def paged(r):
    kv_heads, size, block = r.of(1, 2), r.of(8, 16), r.of(5, 16)
    heads, (lengths, inputs) = kv_heads * r.of(1, 3), _packing(r)
    inputs |= _operands(r, (sum(lengths),), heads, kv_heads, size)
    inputs |= {
        "pastSeqlensT": np.array([r.randint(0, 40) for _ in lengths]),
        "blockTableT": (len(lengths), 13),
    }
    inputs |= dict.fromkeys(("keyCacheT", "valueCacheT"), (40, block, kv_heads, size))
    attrs = (
        {"num_heads": heads, "kv_num_heads": kv_heads} | r.maybe(local_window_size=11) | r.maybe(softcap=4.0)
    )
    return inputs, attrs, None


def sparse(r):
    kv_heads, size, total = r.of(1, 2), r.of(16, 32), r.of(9, 40, 64)
    heads, batch, queries, layouts = kv_heads * 2, r.of(1, 2), r.of(1, total), r.of(1, 2)
    inputs = _operands(r, (batch, queries), heads, kv_heads, size)
    inputs |= dict.fromkeys(("pastKeyT", "pastValueT"), (batch, kv_heads, 64, size))
    inputs |= {
        "blockRowIndicesT": (layouts, 5),
        "blockColIndicesT": (layouts, 9),
        "totalSequenceLengthT": np.array([total]),
    }
    # In a batch of unequal lengths, onnxruntime does not give a sequence the result that it gives it alone.
    inputs["keyTotalSequenceLengthsT"] = np.full(batch, total)
    attrs = {"num_heads": heads, "kv_num_heads": kv_heads, "sparse_block_size": 16} | r.maybe(scale=0.2)
    if r.random() < 0.5:
        inputs |= dict.fromkeys(("cosCacheT", "sinCacheT"), (64, size // 2))
        attrs |= {"do_rotary": 1, "rotary_interleaved": r.of(0, 1)}
    return inputs, attrs, None


def quantised(r):
    batch, heads, size, queries, depth, past = (
        r.of(1, 3),
        r.of(1, 2),
        r.of(3, 8),
        r.of(1, 20),
        r.of(5, 32),
        r.of(0, 7),
    )
    columns = r.of((), (3 * heads * size,))
    inputs = {
        "input": (batch, queries, depth),
        "weight": (depth, 3 * heads * size),
        "bias": (3 * heads * size,),
    }
    inputs |= {
        "input_scale": (),
        "weight_scale": columns,
        "input_zero_point": (),
        "weight_zero_point": columns,
    }
    inputs |= r.maybe(0.7, mask_index=r.of((batch,), (2 * batch,), (batch, past + queries)))
    inputs |= {"past": (2, batch, heads, past, size)} if past else {}
    return inputs, {"num_heads": heads} | r.maybe(unidirectional=1), ["output", "present"] if past else None


CALLS = {
    "ai.onnx.Attention": standard,
    "MultiHeadAttention": multi_head,
    "GroupQueryAttention": grouped,
    "DecoderMaskedMultiHeadAttention": decoder,
    "PackedMultiHeadAttention": packed_multi_head,
    "PackedAttention": packed,
    "PagedAttention": paged,
    "SparseAttention": sparse,
    "QAttention": quantised,
}
