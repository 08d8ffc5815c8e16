from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support import random_calls
from support.hidden_faults import SANITIZE
from support.onnx_runtime import compare, make_case
from support.random_calls import inputs_and_outputs, last_lost, random_shape, rolled, some_of
from support.rows import DTYPES, EXTENTS, TUNABLES, narrowed, passing_variants, winner

SKIP, SKIP_RMS = "com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"
GATED, EMBED = "com.microsoft.GatedRMSNorm", "com.microsoft.EmbedLayerNormalization"
FUSED_GROUP, SKIP_GROUP = "com.microsoft.GroupNorm", "com.microsoft.SkipGroupNorm"
BATCH, INSTANCE, GROUP = "BatchNormalization", "InstanceNormalization", "GroupNormalization"
LP, MEAN_VARIANCE = "LpNormalization", "MeanVarianceNormalization"
EPSILON = {"epsilon": 0.25}


def vectors(names, length):
    return dict.fromkeys(names.split(), (length,))


def skip(chance, optional="betaT biasT"):
    x = random_shape(chance, 2, 3)
    inputs = {"inputT": x, "skipT": chance.choice([x, x[-2:]]), "gammaT": x[-1:]}
    outputs = {"outputT": {}} | some_of(chance, {"residualT": {}})
    return inputs | some_of(chance, vectors(optional, x[-1])), EPSILON, outputs


def gated(chance):
    *rows, heads, length = random_shape(chance, 2, 4)
    x, attrs = (*rows, heads * length), {"activation": chance.choice(["silu", "swish", "sigmoid"])}
    return {"xT": x, "scaleT": (length,), "gateT": x}, attrs | some_of(chance, EPSILON)


def embed_inputs(tokens, hidden):
    tables = {"wordEmbeddingT": (11, hidden), "positionEmbeddingT": (tokens[1] + 2, hidden)}
    return {"inputIdsT": tokens, **tables, **vectors("gammaT betaT", hidden)}


def embed(chance):
    batch, length, hidden = random_shape(chance, 3)
    inputs = embed_inputs((batch, length), hidden)
    inputs |= some_of(chance, {"maskT": (batch, length), "positionIdsT": (chance.choice([1, batch]), length)})
    inputs |= chance.choice([{}, {"segmentIdsT": (batch, length), "segmentEmbeddingT": (2, hidden)}])
    return inputs, EPSILON, {"outputT": {}, "maskIndexT": {}} | some_of(chance, {"embeddingSumT": {}})


def batch(chance):
    x = random_shape(chance, 2, 5)
    return {"x": x, **vectors("scale b inputMean inputVar", x[1])}, some_of(chance, EPSILON)


def instance(chance):
    x = random_shape(chance, 3, 5)
    return {"input": x, **vectors("scale b", x[1])}, EPSILON


def group(chance):
    (images, each, *pixels), groups = random_shape(chance, 3, 4), chance.randint(1, 3)
    inputs = {"x": (images, groups * each, *pixels), **vectors("scale bias", groups * each)}
    return inputs, {"num_groups": groups} | EPSILON


def fused_group(chance):
    (images, *pixels, each), groups, last = (
        random_shape(chance, 4),
        chance.randint(1, 3),
        chance.random() < 0.7,
    )
    x = (images, *pixels, groups * each) if last else (images, groups * each, *pixels)
    attrs = {"groups": groups, "activation": chance.randint(0, 1), "channels_last": int(last)}
    return {"X": x, **vectors("gamma beta", groups * each)}, attrs | EPSILON


def skip_group(chance):
    inputs, attrs = fused_group(chance)
    inputs["skip"] = chance.choice([inputs["X"], (inputs["X"][0], *inputs["gamma"])])
    return inputs | some_of(chance, {"bias": inputs["gamma"]}), attrs, {"Y": {}} | some_of(chance, {"S": {}})


def lp(chance):
    x = random_shape(chance, 1, 4)
    return {"input": x}, {"axis": chance.randrange(-len(x), len(x)), "p": chance.randint(1, 2)}


def mean_variance(chance):
    x = [extent + 2 for extent in random_shape(chance, 1, 4)]
    return {"x": x}, {"axes": chance.sample(range(len(x)), chance.randint(1, len(x)))}


def lrn(chance):
    """onnxruntime slides one sum along the channels, which loses small squares after large ones."""
    attrs = some_of(chance, {name: chance.uniform(0.1, 2) for name in ("alpha", "beta", "bias")})
    images, height, channels, width = random_shape(chance, 4)
    x = np.random.default_rng(chance.getrandbits(32)).normal(size=(images, channels, height, width))
    return {"x": x}, attrs | {"size": chance.choice([1, 3, 5, 9])}


IN_ONNXRUNTIME = {
    SKIP: skip,
    SKIP_RMS: lambda chance: skip(chance, "biasT"),
    GATED: gated,
    EMBED: embed,
    BATCH: batch,
    INSTANCE: instance,
    GROUP: group,
    LP: lp,
    MEAN_VARIANCE: mean_variance,
    "LRN": lrn,
}
CALLS = IN_ONNXRUNTIME | {FUSED_GROUP: fused_group, SKIP_GROUP: skip_group}


@pytest.mark.parametrize("name", IN_ONNXRUNTIME)
def test_references_agree_with_onnxruntime(registry, name):
    random_calls.agree_with_onnxruntime(registry.op(name), CALLS[name])


@pytest.mark.parametrize("name", [FUSED_GROUP, SKIP_GROUP])
@settings(max_examples=15)
@given(chance=st.randoms(use_true_random=True))
def test_the_fused_group_norms_agree_with_onnxruntimes_standard_one(registry, name, chance):
    inputs, attrs, *_ = CALLS[name](chance)
    given, want = inputs_and_outputs(registry.op(name), inputs, attrs)
    axis = -1 if attrs["channels_last"] else 1
    x, y = np.moveaxis(given["X"], axis, 1), np.moveaxis(want["Y"], axis, 1)
    for addend in (given[port] for port in ("skip", "bias") if port in given):
        x = x + (np.moveaxis(addend, axis, 1) if addend.ndim == 4 else addend[..., None, None])
    inputs = {"x": x, "scale": given["gamma"], "bias": given["beta"]}
    plain = compare(registry.op(GROUP), inputs, {"num_groups": attrs["groups"]} | EPSILON, atol=1e-3)["y"]
    np.testing.assert_allclose(y, plain / (1 + np.exp(-plain)) if attrs["activation"] else plain, atol=1e-3)


def test_an_even_window_of_lrn_reaches_further_ahead(registry):
    x = np.array([[1, 2, 3]], "float32")
    _, want = inputs_and_outputs(registry.op("LRN"), {"x": x}, {"size": 2, "alpha": 2, "beta": 1, "bias": 0})
    assert want["y"].ravel() == pytest.approx([1 / (1 + 4), 2 / (4 + 9), 3 / 9])


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=3)
@given(chance=st.randoms(use_true_random=True))
def test_any_shape_and_tunable(engine, name, chance):
    random_calls.passes_with_any_tunables(engine, name, CALLS[name], chance)


@settings(max_examples=12)
@given(extents=st.tuples(*[EXTENTS] * 3), dtype=DTYPES, tunables=TUNABLES, features=st.booleans())
def test_groups_with_the_channels_last_are_held_at_any_shape(engine, extents, dtype, tunables, features):
    pixels, groups, each = extents
    inputs = {"X": (3, pixels, 1, groups * each), **vectors("gamma beta", groups * each)}
    case = make_case(
        engine.registry.op(FUSED_GROUP), inputs, {"groups": groups, "activation": 0}, dtype=dtype
    )
    with narrowed(engine, features=features):
        assert passing_variants(engine, replace(case, tunables=tunables), "held_groups") == {"held_groups"}


@pytest.mark.parametrize(("dtype", "each", "elements"), [("float32", 6, 4), ("float16", 16, 64)])
def test_a_group_is_held_by_several_workgroups_that_never_wait(engine, dtype, each, elements):
    """After one poll, a workgroup measures the others' chunks itself."""
    inputs = {"X": (2, 151, 1, 5 * each), **vectors("gamma beta", 5 * each)}
    case = make_case(engine.registry.op(FUSED_GROUP), inputs, {"groups": 5, "activation": 1}, dtype=dtype)
    case = replace(case, tunables={"WORKGROUP_SIZE": 32, "INVOCATION_ELEMENTS": elements, "MAX_POLLS": 1})
    (result,) = engine.results([case], replace(SANITIZE, variant="held_groups"))
    assert (result.status, result.reason, result.findings) == ("pass", None, ())
    assert winner(engine, case).plan.steps[-1].label == "cooperative"


def test_the_spare_half_of_a_scratch_word_needs_no_writer(engine):
    """The row kernel writes an odd count of float16, and Transpose reads them as words."""
    case = make_case(engine.registry.op(MEAN_VARIANCE), {"x": (3, 2049)}, {"axes": [0]}, dtype="float16")
    (result,) = engine.results([case], SANITIZE)
    assert (result.status, result.findings) == ("pass", ())


def test_a_skip_norm_with_more_ports_than_a_pass_can_bind_writes_its_sum_first(engine):
    inputs = {"inputT": (2, 3, 12), "skipT": (3, 12), **vectors("gammaT betaT biasT", 12)}
    case = make_case(engine.registry.op(SKIP), inputs, {}, ["outputT", "meanT", "invStdT", "residualT"])
    with narrowed(engine, maxStorageBuffersPerShaderStage=8):
        assert passing_variants(engine, case) == {"sum_first"}


TWO_GROUPS = {"groups": 2, "activation": 1}
ROWS = {"inputT": (2, 24, 32), "skipT": (2, 24, 32), **vectors("gammaT biasT", 32)}
GATED_ROWS = {"xT": (24, 64), "scaleT": (32,), "gateT": (24, 64)}
TOKENS = embed_inputs((4, 12), 32)
IMAGES = (4, 16, 5, 6)
BATCH_IMAGES = {"x": IMAGES, **vectors("scale b inputMean inputVar", 16)}
GROUP_IMAGES = {"x": IMAGES, **vectors("scale bias", 16)}
PIXELS = {"X": (2, 11, 9, 8), **vectors("gamma beta", 8)}


@pytest.mark.parametrize(
    ("name", "call"),
    [
        (SKIP, (ROWS, {}, ["outputT", "meanT", "residualT"])),
        (GATED, (GATED_ROWS,)),
        (EMBED, (TOKENS,)),
        (BATCH, (BATCH_IMAGES,)),
        (GROUP, (GROUP_IMAGES, {"num_groups": 2})),
        (SKIP_GROUP, (PIXELS | {"skip": (2, 8)}, TWO_GROUPS)),
        (FUSED_GROUP, (PIXELS | {"X": (1, 15, 15, 8)}, TWO_GROUPS)),
        ("LRN", ({"x": IMAGES}, {"size": 3})),
    ],
)
def test_tensors_past_the_binding_limit_run_in_windows(engine, name, call):
    random_calls.passes_in_windows(engine, name, *call)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "slip"),
    [
        (SKIP, ROWS, {}, {"biasT": np.zeros_like}),
        (SKIP, ROWS, {}, {"skipT": last_lost}),
        (SKIP_RMS, ROWS, {}, dict.fromkeys(("inputT", "skipT", "biasT"), last_lost)),
        (GATED, GATED_ROWS, {}, {"activation": "sigmoid"}),
        (EMBED, TOKENS, {}, {"positionEmbeddingT": last_lost}),
        (BATCH, BATCH_IMAGES, {}, {"inputMean": rolled}),
        (INSTANCE, {"input": IMAGES, **vectors("scale b", 16)}, {}, {"input": last_lost}),
        (GROUP, GROUP_IMAGES, {"num_groups": 2}, {"num_groups": 4}),
        (FUSED_GROUP, PIXELS, TWO_GROUPS, {"groups": 1}),
        (SKIP_GROUP, PIXELS | {"skip": (2, 8), "bias": (8,)}, TWO_GROUPS, {"bias": np.zeros_like}),
        (LP, {"input": (24, 16)}, {"p": 1}, {"input": last_lost}),
        (MEAN_VARIANCE, {"x": IMAGES}, {}, {"axes": [2, 3]}),
        ("LRN", {"x": IMAGES}, {"size": 5}, {"size": 4}),
    ],
)
def test_the_tolerance_refuses_a_slip(registry, name, inputs, attrs, slip, dtype):
    assert random_calls.refused_share(registry.op(name), inputs, attrs, slip, dtype) > 0.6


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "message"),
    [
        (
            SKIP,
            ROWS | {"skipT": (32,)},
            {},
            r"skipT.shape: must be \[2, 24, 32\] or \[1, 24, 32\] or \[24, 32\]",
        ),
        (GATED, GATED_ROWS | {"scaleT": (5,)}, {}, "5 does not divide"),
        (EMBED, TOKENS | {"segmentIdsT": (4, 12)}, {}, "needs segmentEmbeddingT"),
        (EMBED, TOKENS | {"positionEmbeddingT": (11, 32)}, {}, "fewer rows than the 12 positions"),
        (BATCH, BATCH_IMAGES, {"training_mode": 1}, "for inference"),
        (GROUP, GROUP_IMAGES, {"num_groups": 3}, "3 does not divide 16 channels"),
        (GROUP, GROUP_IMAGES, {"num_groups": 0}, "must be 1 or more"),
        (GROUP, GROUP_IMAGES | {"scale": (2,)}, {"num_groups": 2}, r"scale.shape: must be \[16\]"),
        (FUSED_GROUP, PIXELS, TWO_GROUPS | {"activation": 2}, "attrs.activation"),
        (SKIP_GROUP, PIXELS | {"skip": (8,)}, TWO_GROUPS, "skip.shape"),
        (LP, {"input": (4,)}, {"p": 3}, "must be 1 or 2"),
        (MEAN_VARIANCE, {"x": (4, 4)}, {}, "attrs.axes"),
        ("LRN", {"x": IMAGES}, {"size": 0}, "attrs.size"),
    ],
)
def test_bad_calls_are_refused(registry, name, inputs, attrs, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), inputs, attrs)
