import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support import random_calls
from support.onnx_runtime import make_case
from support.random_calls import inputs_and_outputs, random_shape, rolled, some_of

STANDARD, CONTRIB = "ai.onnx.RotaryEmbedding", "com.microsoft.RotaryEmbedding"
SECTIONS, GEMMA = "com.microsoft.MRotaryEmbedding", "com.microsoft.GemmaRotaryEmbedding"


def tables(*shape):
    return {"cos": shape, "sin": shape}


def heads_call(chance):
    """Either layout, with a part of each head that is copied or with none."""
    batch, count, length, pairs = random_shape(chance, 4)
    copied = chance.choice([0, 0, 2, 4, 24])
    size, attrs = 2 * pairs + copied, {"interleaved": chance.randint(0, 1), "num_heads": count}
    x = chance.choice([(batch, count, length, size), (batch, length, count * size)])
    inputs = {"x": x, **tables(length + 5, pairs), "positionIds": (batch, length)}
    return inputs, attrs | ({"rotary_embedding_dim": 2 * pairs} if copied else {})


def standard(chance):
    inputs, attrs = heads_call(chance)
    if chance.random() < 0.5:
        inputs |= tables(*inputs.pop("positionIds"), inputs["cos"][1])
    return inputs, attrs


def contrib(chance):
    inputs, attrs = heads_call(chance)
    if "rotary_embedding_dim" not in attrs:
        attrs |= some_of(chance, {"num_heads": 0})
    return inputs | some_of(chance, {"positionIds": (1,)}), attrs


def sections(chance):
    inputs, attrs = heads_call(chance)
    pairs = inputs["cos"][1]
    low, high = sorted(chance.randint(0, pairs) for _ in range(2))
    attrs |= {"mrope_section": [low, high - low, pairs - high], "mrope_layout": chance.randint(0, 1)}
    return inputs | {"positionIds": (3, *inputs["positionIds"])}, attrs | some_of(chance, {"scale": 1.5})


def gemma_inputs(q):
    return {"embT": (q[0], *q[2:])} | dict.fromkeys(("qT", "qRotT", "kT", "kRotT"), q)


IN_ONNXRUNTIME = {STANDARD: standard, CONTRIB: contrib, SECTIONS: sections}
CALLS = IN_ONNXRUNTIME | {GEMMA: lambda chance: (gemma_inputs(random_shape(chance, 4)),)}
CALL = {"x": (2, 3, 8, 16), **tables(40, 8), "positionIds": (2, 8)}
THREE_IDS = CALL | {"positionIds": (3, 2, 8)}


@pytest.mark.parametrize("name", IN_ONNXRUNTIME)
def test_references_agree_with_onnxruntime(registry, name):
    random_calls.agree_with_onnxruntime(registry.op(name), CALLS[name])


def test_gemmas_reference_is_its_graph_in_float16(registry):
    given, want = inputs_and_outputs(registry.op(GEMMA), gemma_inputs((2, 3, 4, 8)))
    cos, sin = (f(given["embT"].astype(float)).astype(np.float16)[:, None] for f in (np.cos, np.sin))
    np.testing.assert_array_equal(want["output1T"], given["qT"] * cos + given["qRotT"] * sin, strict=True)
    np.testing.assert_array_equal(want["output2T"], given["kT"] * cos + given["kRotT"] * sin, strict=True)


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=8)
@given(chance=st.randoms(use_true_random=True))
def test_any_shape_and_tunable(engine, name, chance):
    random_calls.passes_with_any_tunables(engine, name, CALLS[name], chance)


@pytest.mark.parametrize(
    ("name", "inputs", "attrs"),
    [
        (STANDARD, CALL | {"x": (2, 9, 8, 16)}, {}),
        (CONTRIB, CALL | {"x": (2, 30, 48), "positionIds": (1,)}, {"interleaved": 1}),
        (GEMMA, gemma_inputs((2, 20, 8, 16)), {}),
    ],
)
def test_tensors_past_the_binding_limit_run_in_windows(engine, name, inputs, attrs):
    """Gemma's runs Sin and Cos, whose table of 4 KiB must fit in one binding."""
    random_calls.passes_in_windows(engine, name, inputs, attrs, limit=8192)


def test_a_position_past_the_tables_rotates_nothing(registry):
    inputs = CALL | {"positionIds": np.array([36], np.uint32)}
    given, want = inputs_and_outputs(registry.op(CONTRIB), inputs)
    assert (want["y"] == given["x"]).all(axis=(0, 1, 3)).tolist() == [False] * 4 + [True] * 4


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "slip"),
    [
        (STANDARD, CALL, {}, {"sin": np.zeros_like}),
        (STANDARD, CALL, {}, {"interleaved": 1}),
        (CONTRIB, CALL, {}, {"positionIds": lambda ids: ids + 1}),
        (SECTIONS, THREE_IDS, {"mrope_section": [2, 3, 3]}, {"positionIds": lambda ids: np.roll(ids, 1, 0)}),
        (GEMMA, gemma_inputs((2, 3, 8, 16)), {}, {"qRotT": np.zeros_like}),
        (GEMMA, gemma_inputs((2, 3, 8, 16)), {}, {"embT": rolled}),
    ],
)
def test_the_tolerance_refuses_a_slip(registry, name, inputs, attrs, slip, dtype):
    assert random_calls.refused_share(registry.op(name), inputs, attrs, slip, dtype) > 0.8


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "message"),
    [
        (STANDARD, CALL | {"x": (2, 8, 48)}, {}, "num_heads: is needed"),
        (STANDARD, CALL | {"x": (2, 8, 48)}, {"num_heads": 5}, "5 does not divide"),
        (STANDARD, CALL, {"num_heads": 2}, "x has 3 heads"),
        (STANDARD, CALL, {"rotary_embedding_dim": 18}, "cannot rotate 18"),
        (STANDARD, CALL, {"rotary_embedding_dim": 7}, "cannot rotate 7"),
        (STANDARD, CALL | {"positionIds": (1,)}, {}, r"positionIds.shape: must be \[2, 8\]"),
        (STANDARD, CALL | {"sin": (40, 4)}, {}, r"sin.shape: must be \[40, 8\]"),
        (CONTRIB, CALL | {"x": (2, 8, 40)}, {}, "heads of 16"),
        (CONTRIB, CALL, {"scale": 2}, "can only be 1"),
        (SECTIONS, THREE_IDS, {"mrope_section": [4, 4]}, "must be 3 counts"),
        (SECTIONS, THREE_IDS, {"mrope_section": [4, 4, 4]}, "add up to the 8 pairs"),
        (GEMMA, gemma_inputs((2, 3, 4, 8)) | {"embT": (4, 8)}, {}, r"must be \[2, 4, 8\]"),
    ],
)
def test_bad_calls_are_refused(registry, name, inputs, attrs, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), inputs, attrs)
