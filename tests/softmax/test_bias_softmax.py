import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support import random_calls
from support.onnx_runtime import compare, make_case
from support.random_calls import inputs_and_outputs, random_shape, rolled

NAME = "com.microsoft.BiasSoftmax"
SCORES, INNER = {"data": (4, 8, 40), "bias": (4, 1, 40)}, {"axis": 2, "is_inner_broadcast": 1}


def call(chance):
    """The bias has the rank of the data, and 1 for the first or the last of the axes before `axis`."""
    data, inner = random_shape(chance, 1, 4), chance.randint(0, 1)
    axis = chance.randrange(len(data))
    cut = chance.randint(0, axis)
    ones = range(cut, axis) if inner else range(cut)
    bias = [1 if n in ones else extent for n, extent in enumerate(data)]
    return {"data": data, "bias": bias}, {
        "axis": axis - chance.choice([0, len(data)]),
        "is_inner_broadcast": inner,
    }


@given(chance=st.randoms(use_true_random=True))
def test_the_reference_is_onnxruntimes_softmax_of_the_broadcast_sum(registry, chance):
    inputs, attrs = call(chance)
    given, want = inputs_and_outputs(registry.op(NAME), inputs, attrs)
    rows = (given["data"] + given["bias"]).reshape(-1, math.prod(inputs["data"][attrs["axis"] :]))
    theirs = compare(registry.op("Softmax"), {"x": rows})["y"]
    np.testing.assert_allclose(want["output"].reshape(rows.shape), theirs, 1e-4, 1e-7)


@settings(max_examples=8)
@given(chance=st.randoms(use_true_random=True))
def test_any_shape_and_tunable(engine, chance):
    random_calls.passes_with_any_tunables(engine, NAME, call, chance)


@pytest.mark.parametrize("bias", [SCORES["bias"], SCORES["data"]])
def test_tensors_past_the_binding_limit_run_in_windows(engine, bias):
    random_calls.passes_in_windows(engine, NAME, SCORES | {"bias": bias}, INNER)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("slip", [{"bias": rolled}, {"is_inner_broadcast": 0}])
def test_the_tolerance_refuses_a_slip(registry, slip, dtype):
    assert random_calls.refused_share(registry.op(NAME), SCORES, INNER, slip, dtype) > 0.6


@pytest.mark.parametrize("bias", [(39,), (3, 40), (0,)])
def test_the_bias_must_hold_whole_rows_that_divide_those_of_the_data(registry, bias):
    with pytest.raises(InputError, match="must hold rows of 40"):
        make_case(registry.op(NAME), SCORES | {"bias": bias}, INNER)
