import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support import random_calls
from support.onnx_runtime import make_case
from support.random_calls import inputs_and_outputs, last_lost, random_shape, rolled, some_of

GATE, HASHING = "com.microsoft.EngramGate", "com.microsoft.NGramHashMapping"
TRIGRAMS = {"max_ngram_size": 3, "n_head_per_ngram": 2, "pad_id": 2}
IDS = {"inputIdsT": (2, 9), "multipliersT": (3,), "vocabSizesT": (4,)}


def gate_inputs(key):
    scales = dict.fromkeys(("keyNormScaleT", "queryNormScaleT"), key[2:])
    return {"keyT": key, "queryT": key, "valueT": (*key[:2], key[3]), **scales}


def gate(chance):
    return gate_inputs(random_shape(chance, 4)), some_of(chance, {"epsilon": 0.25})


def hashing(chance):
    ids, order, heads = random_shape(chance, 2), chance.randint(2, 5), chance.randint(1, 3)
    inputs = {"inputIdsT": ids, "multipliersT": (order,), "vocabSizesT": ((order - 1) * heads,)}
    attrs = {"max_ngram_size": order, "n_head_per_ngram": heads, "pad_id": chance.randint(-3, 3)}
    return inputs | some_of(chance, {"pastIdsT": (ids[0], order - 1)}), attrs


CALLS = {GATE: gate, HASHING: hashing}


@pytest.mark.parametrize("name", CALLS)
def test_references_agree_with_onnxruntime(registry, name):
    random_calls.agree_with_onnxruntime(registry.op(name), CALLS[name])


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=8)
@given(chance=st.randoms(use_true_random=True))
def test_any_shape_and_tunable(engine, name, chance):
    random_calls.passes_with_any_tunables(engine, name, CALLS[name], chance)


def test_tensors_past_the_binding_limit_run_in_windows(engine):
    random_calls.passes_in_windows(engine, GATE, gate_inputs((2, 70, 3, 4)))
    random_calls.passes_in_windows(engine, HASHING, IDS | {"inputIdsT": (3, 201)}, TRIGRAMS)


@pytest.mark.parametrize("cut", [1, 4, 8])
def test_two_calls_that_hand_on_their_ids_hash_as_one_does(registry, cut):
    op = registry.op(HASHING)
    given, whole = inputs_and_outputs(op, IDS, TRIGRAMS)
    early, late = np.split(given["inputIdsT"], [cut], axis=1)
    _, first = inputs_and_outputs(op, {**given, "inputIdsT": early}, TRIGRAMS)
    _, second = inputs_and_outputs(
        op, {**given, "inputIdsT": late, "pastIdsT": first["presentIdsT"]}, TRIGRAMS
    )
    np.testing.assert_array_equal(np.hstack([first["hashIdsT"], second["hashIdsT"]]), whole["hashIdsT"])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize(
    "slip", [{"keyNormScaleT": last_lost}, {"queryNormScaleT": rolled}, {"epsilon": 0.25}]
)
def test_the_tolerance_refuses_a_slip(registry, slip, dtype):
    assert random_calls.refused_share(registry.op(GATE), gate_inputs((2, 8, 8, 32)), {}, slip, dtype) > 0.6


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "message"),
    [
        (GATE, gate_inputs((1, 2, 3, 4)) | {"valueT": (1, 2, 3, 4)}, {}, r"must be \[1, 2, 4\]"),
        (GATE, gate_inputs((1, 2, 3, 4)) | {"keyNormScaleT": (4,)}, {}, r"must be \[3, 4\]"),
        (HASHING, IDS, TRIGRAMS | {"max_ngram_size": 1}, "max_ngram_size: must be from 2"),
        (HASHING, IDS, TRIGRAMS | {"pad_id": 2**31}, "pad_id: must be from"),
        (HASHING, IDS | {"multipliersT": (2,)}, TRIGRAMS, "at least 3 multipliers"),
        (HASHING, IDS | {"pastIdsT": (2, 3)}, TRIGRAMS, r"must be \[2, 2\]"),
    ],
)
def test_bad_calls_are_refused(registry, name, inputs, attrs, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(name), inputs, attrs)
