"""The attention family's selectors, tolerances and refusals, and its kernels beyond the bundled cases."""

import dataclasses
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole._load.cases.calls import call_of
from kconsole._model.options import RunOptions
from kconsole._worker.check.dataset import case_dataset
from kconsole_ops.attention.declaration import visible_pairs
from kconsole_ops.attention.formula import Formula, added, allowance, attend, window
from kconsole_ops.attention.operands import exact
from kconsole_ops.attention.tunables import TUNABLES
from support import attention_calls as calls
from support.onnx_runtime import make_case
from support.rows import narrowed, passing_variants, winner


def attention(engine, queries, keys, size, heads=(1, 1), dtype="float32", attrs=None, more=None, **tunables):
    inputs = (
        {"q": (1, heads[0], queries, size)} | dict.fromkeys("kv", (1, heads[1], keys, size)) | (more or {})
    )
    case = make_case(engine.registry.op("ai.onnx.Attention"), inputs, attrs, dtype=dtype)
    return dataclasses.replace(case, tunables=tunables)


def passes_of(engine, case, variant):
    op = engine.registry.op(case.op)
    tunables = {tunable.name: tunable.default for tunable in op.tunables} | dict(case.tunables)
    [function] = (v for v in op.variants if v.__name__ == variant)
    answer = engine.selector.answer(op, function, call_of(case, op), tunables)
    return answer.passes if isinstance(answer, kc.Slow) else answer


def test_few_queries_decode_and_many_fill_tiles(engine, simulated):
    for device, queries, keys, dtype, variant in [
        (engine, 1, 64, "float16", "decoding"),
        (engine, 8, 64, "float16", "decoding"),
        (engine, 5, 65536, "float16", "flash"),
        (engine, 9, 64, "float16", "flash"),
        (simulated, 4, 65536, "float16", "decoding"),
        (simulated, 9, 64, "float16", "matrices"),
        (simulated, 9, 64, "float32", "flash"),
    ]:
        assert winner(device, attention(device, queries, keys, 8, (8, 2), dtype)).variant == variant


def test_a_step_of_decoding_is_split_and_its_heads_share_their_keys(engine):
    attending, merging = passes_of(engine, attention(engine, 1, 4096, 128, (32, 8), "float16"), "decoding")
    assert math.prod(attending.workgroups) == 8 * attending.uniforms["splits"] >= 256
    assert attending.bindings["k"].width == 8
    assert merging.template.name == "merge.wgsl.jinja"


@pytest.mark.parametrize(
    ("past", "total", "attrs", "templates"),
    [
        (12, 10, {}, ["decoding"]),
        (9, 10, {}, ["decoding"]),
        (9, 10, {"local_window_size": 4}, ["moves", "decoding"]),
        (12, 1, {}, ["moves", "decoding"]),
    ],
    ids=["in place", "growing", "growing past its window", "first token"],
)
def test_decoding_rotates_and_appends_by_itself_where_it_can(engine, past, total, attrs, templates):
    inputs = dict.fromkeys(("queryT", "keyT", "valueT"), (1, 1, 8))
    inputs |= dict.fromkeys(("pastKeyT", "pastValueT"), (1, 1, past, 8))
    inputs |= dict.fromkeys(("cosCacheT", "sinCacheT"), (12, 4))
    inputs |= {"seqlensKT": np.array([total - 1]), "totalSequenceLengthT": np.array([total])}
    attrs = {"num_heads": 1, "kv_num_heads": 1, "do_rotary": 1, **attrs}
    case = make_case(engine.registry.op("GroupQueryAttention"), inputs, attrs)
    assert [step.template.name.split(".")[0] for step in passes_of(engine, case, "decoding")] == templates


def test_more_splits_than_the_merge_loads_at_once_and_more_tiles_than_a_grid_holds(engine):
    case = attention(engine, 1, 2200, 8, WORKGROUP_SIZE=32, TILE_KEYS=32, SPLIT_KEYS=70)
    assert passes_of(engine, case, "decoding")[1].constants["trips"] == 2
    passing_variants(engine, case, "decoding")
    [attending] = passes_of(engine, attention(engine, 1, 2, 8, (70_000, 70_000)), "decoding")
    assert attending.workgroups == 70_000


def test_a_long_prompt_needs_no_scratch(engine):
    [step] = passes_of(
        engine, attention(engine, 2048, 2048, 128, (32, 8), "float16", {"is_causal": 1}), "flash"
    )
    assert set(step.bindings) == {"q", "k", "v", "y"}


def test_a_window_bounds_the_keys_that_a_tile_visits(engine):
    attrs = {"is_causal": 1, "left_window_size": 100}
    short, long = (
        passes_of(engine, attention(engine, n, n, 8, attrs=attrs), "flash")[0] for n in (1 << 15, 1 << 17)
    )
    assert short.iterations == long.iterations


@settings(max_examples=12)
@given(st.integers(1, 5000), st.integers(1, 200_000), st.integers(1, 1200), st.sampled_from([(1, 1), (6, 2)]))
def test_any_extents_have_a_variant_on_the_least_device(engine, queries, keys, size, heads):
    case = attention(engine, min(queries, 4096 // size), min(keys, (1 << 22) // size), size, heads)
    limits = {"maxComputeWorkgroupStorageSize": 16384, "maxStorageBuffersPerShaderStage": 8}
    with narrowed(engine, features=False, **limits):
        assert engine.plan(case, RunOptions()).chosen


def test_every_value_of_every_tunable_suits_some_kernel(simulated):
    for tunable in TUNABLES:
        for value in tunable.search:
            case = attention(simulated, 300, 300, 64, dtype="float16", **{tunable.name: value})
            answers = [passes_of(simulated, case, variant) for variant in ("decoding", "matrices", "flash")]
            assert not all(isinstance(answer, kc.Wrong) for answer in answers), (tunable.name, value)


def test_the_large_tile_of_real_sizes(engine):
    case = attention(engine, 70, 70, 128, attrs={"is_causal": 1}, TILE_ROWS=64, TILE_KEYS=128)
    assert passes_of(engine, case, "flash")[0].constants["spans"] == 2
    passing_variants(engine, case, "flash")


def test_wide_heads_in_slices_and_splits(engine):
    case = attention(engine, 2, 70, 300, attrs={"right_window_size": 50}, SPLIT_KEYS=3)
    assert passing_variants(engine, case) == {"decoding", "flash"}


def test_a_quantised_projection_rounds_to_float16_once(engine):
    """Each product is 2^-20 short of 1, so in float32 its sum with the bias is a tie of float16."""
    bias = np.tile(np.float16([2050, 2050, -2050, -2050]), 3)
    inputs = {"input": np.ones((1, 1, 1), "uint8"), "weight": np.tile(np.int8([[1, -1]]), 6), "bias": bias}
    inputs |= {"input_scale": np.float16(1 + 2**-10), "weight_scale": np.float16(1 - 2**-10)}
    outputs = {"output": {}, "present": {"tolerance": 0}}
    op = engine.registry.op("QAttention")
    case = make_case(op, inputs, {"num_heads": 1}, outputs)
    assert case_dataset(op, case).outputs["present"].want.ravel().tolist() == bias[4:].tolist()
    passing_variants(engine, case)


def test_rows_past_a_sequence_are_never_read(engine):
    stale = np.ones((1, 1, 40, 8), "float32")
    stale[:, :, 5:] = np.nan
    inputs = dict.fromkeys(("queryT", "keyT", "valueT"), (1, 1, 8)) | {"pastKeyT": stale, "pastValueT": stale}
    inputs |= {"seqlensKT": np.array([5]), "totalSequenceLengthT": np.array([6])}
    op = engine.registry.op("GroupQueryAttention")
    case = make_case(op, inputs, {"num_heads": 1, "kv_num_heads": 1})
    assert np.isfinite(case_dataset(op, case).outputs["outputT"].want).all()
    passing_variants(engine, case)


@pytest.mark.parametrize("half", [False, True])
def test_the_tolerance_sees_a_lost_key_a_shifted_mask_and_a_lost_column(half):
    rng = np.random.default_rng(0)
    q, k, v = (exact(rng.uniform(-2.5, 2.5, (1, 2, 300, 64))) for _ in range(3))
    right = Formula(q, k, v, 1 / 8, [window(0)])
    want, allowed = attend(right), allowance(right, half)
    lost = added(np.where(np.arange(300) == 150, -np.inf, 0))
    for wrong in (
        {"biases": [window(0), lost]},
        {"biases": [window(1)]},
        {"q": exact(q.value * (np.arange(64) < 63))},
    ):
        missed = (
            np.abs(attend(dataclasses.replace(right, **wrong)) - want) > allowed + half * np.abs(want) / 1024
        )
        assert missed[:, :, 200:].any(-1).mean() > 0.2


@given(*[st.integers(0, 12)] * 5)
def test_flops_count_the_pairs_that_the_windows_leave(queries, keys, offset, left, right):
    ahead = np.arange(keys) - offset - np.arange(queries)[:, None]
    assert visible_pairs(queries, keys, offset, left, right) == np.sum((ahead >= -left) & (ahead <= right))


@pytest.mark.parametrize("name", calls.CALLS)
def test_any_wrong_shape_is_refused_or_planned(engine, name):
    """No rank or extent of an input reaches a traceback."""
    op, refused = engine.registry.op(name), 0
    inputs, attrs, outputs = calls.CALLS[name](calls.Chooser(5))
    for port, given_input in inputs.items():
        shape = given_input if isinstance(given_input, tuple) else given_input.shape
        changed = [(*shape[:i], n, *shape[i + 1 :]) for i in range(len(shape)) for n in (0, shape[i] + 1)]
        for other in ((), (1, *shape), *changed):
            value = other if isinstance(given_input, tuple) else np.resize(given_input, other)
            try:
                case = make_case(op, inputs | {port: value}, attrs, outputs)
            except InputError:
                refused += 1
            else:
                case_dataset(op, case)
                assert not isinstance(passes_of(engine, case, "flash"), kc.Wrong), (port, other)
    assert refused > len(inputs)


GROUPED = dict.fromkeys(("queryT", "keyT", "valueT"), (1, 1, 8)) | {
    "pastKeyT": (1, 1, 4, 8),
    "pastValueT": (1, 1, 4, 8),
    "seqlensKT": np.array([3]),
    "totalSequenceLengthT": np.array([4]),
}


@pytest.mark.parametrize(
    ("inputs", "attrs", "message"),
    [
        ({}, {"num_heads": 0}, "attrs.num_heads: gives 0 heads"),
        ({}, {"kv_num_heads": 3}, "no multiple of the 3 heads"),
        ({}, {"scale": 1e39}, "attrs.scale: must be a finite"),
        ({}, {"local_window_size": 0}, "must be 1 or more"),
        ({}, {"local_window_size": 2, "causal": 0}, "must be -1 where causal is 0"),
        ({}, {"local_window_size": 9, "sliding_window_cache": 1}, "fewer than the window of 9"),
        ({}, {"do_rotary": 1}, "inputs.cosCacheT: is missing"),
        ({}, {"k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR"}, "pastKeyT.dtype: must be int8"),
        ({"cosCacheT": (3, 4), "sinCacheT": (3, 4)}, {"do_rotary": 1}, "has 3 rows, but 4 positions"),
        ({"seqlensKT": np.array([5])}, {}, "has 5, but a past of 4 with 1 new keys"),
        ({"qNormWeightT": (8,)}, {}, "inputs.kNormWeightT: is missing"),
    ],
)
def test_a_bad_call_names_its_fault(registry, inputs, attrs, message):
    with pytest.raises(InputError, match=re.escape(message)):
        make_case(
            registry.op("GroupQueryAttention"), GROUPED | inputs, {"num_heads": 1, "kv_num_heads": 1} | attrs
        )
