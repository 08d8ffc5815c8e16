import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from support.rows import DTYPES, EXTENTS, TUNABLES, case_of, narrowed, passing_variants, tensor, winner

OPS = ["Softmax", "LogSoftmax"]


def softmax(engine, op, shape, axis=-1, dtype="float32", x=None, y=None, **keys):
    inputs, outputs = {"x": tensor(shape, dtype, **x or {})}, {"y": tensor(shape, dtype, **y or {})}
    return case_of(engine, op, inputs, outputs, attrs={"axis": axis}, **keys)


def values(array):
    return {"data": {"kind": "values", "values": np.ravel(array).tolist()}}


@settings(max_examples=24)
@given(data=st.data(), op=st.sampled_from(OPS), dtype=DTYPES, tunables=TUNABLES, features=st.booleans())
def test_any_shape_axis_and_tunable(engine, data, op, dtype, tunables, features):
    shape = data.draw(st.lists(EXTENTS, min_size=1, max_size=3))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    case = softmax(engine, op, shape, axis, dtype, tunables=tunables)
    with narrowed(engine, features=features):
        passing_variants(engine, case, data.draw(st.sampled_from([None, "split", "streamed"])))


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("axis", [0, 1])
def test_whole_chunks_of_a_row_can_be_masked(engine, op, axis):
    x = np.random.default_rng(0).normal(size=(4, 1500))
    x[0, :-1] = x[1, 1:] = x[2, 100:1400] = -math.inf
    x[3, :700] = np.finfo(np.float32).min
    x = x if axis else x.T
    case = softmax(engine, op, x.shape, axis, x=values(x), tunables={"SPLIT_TARGET_ELEMENTS": 128})
    assert {"split", "held_plain", "streamed"} <= passing_variants(engine, case)


def test_the_log_probability_of_a_near_certainty_keeps_its_digits(engine):
    margins = np.array([0.1, 5, 7, 18, 40, 75])
    x = np.repeat(-margins[:, None], 300, axis=1).astype(np.float32).astype(np.float64)
    x[:, 200] = 0
    want = x - np.log1p(299 * np.exp(x[:, :1]))
    y = values(want) | {"relTolerance": 2e-5}
    case = softmax(engine, "LogSoftmax", x.shape, x=values(x), y=y, tunables={"SPLIT_TARGET_ELEMENTS": 64})
    assert {"split", "held_plain", "streamed"} <= passing_variants(engine, case)


@pytest.mark.parametrize(
    ("shape", "variants"), [((40, 50, 6), {"split", "held_plain", "streamed"}), ((2, 3001, 3), {"split"})]
)
def test_strided_rows_past_the_binding_limit_run_in_windows(engine, shape, variants):
    case = softmax(engine, "Softmax", shape, 1, tunables={"SPLIT_MIN_HIDDEN": 4096})
    with narrowed(engine, features=False, maxStorageBufferBindingSize=20_000):
        assert len(winner(engine, case).plan.steps) > 2
        assert passing_variants(engine, case) == variants


@pytest.mark.parametrize(
    ("shape", "axis", "variant"),
    [((2000003, 3), 1, "staged"), ((64, 50257), 1, "split_flat"), ((357670, 39), 0, "interleaved")],
)
def test_large_ragged_rows_move_in_vectors(engine, shape, axis, variant):
    assert winner(engine, softmax(engine, "Softmax", shape, axis)).variant == variant


def test_the_references_follow_the_definitions(registry):
    x = np.array([[1.0, 0.0], [3.0, -math.inf], [3.0, 2.0]])
    want = [[math.exp(v) / sum(map(math.exp, x[:, column])) for column, v in enumerate(row)] for row in x]
    plain, log = (op.reference({"x": x + 1000}, op.attrs(axis=0))["y"] for op in map(registry.op, OPS))
    np.testing.assert_allclose(plain, want, rtol=1e-14)
    np.testing.assert_allclose(np.exp(log), want, rtol=1e-14)


@pytest.mark.parametrize(("shape", "axis", "field"), [((2, 3), -3, "attrs.axis"), ((), -1, "inputs.x.shape")])
def test_an_undefined_call_names_its_field(engine, shape, axis, field):
    with pytest.raises(InputError, match=field):
        softmax(engine, "Softmax", shape, axis)
