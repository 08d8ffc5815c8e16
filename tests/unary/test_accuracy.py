import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole_ops.unary.table import OPS

FLOAT_OPS = [op.name for op in OPS if "float32" in op.dtypes]
FACTORS = st.builds(
    lambda sign, exponent: sign * 2.0**exponent, st.sampled_from([1, -1]), st.floats(-20, 20, width=16)
)


@pytest.mark.parametrize("dtype", kc.FLOATS)
@pytest.mark.parametrize("name", FLOAT_OPS)
def test_the_whole_range_is_within_the_bound_with_ieee_signs(script, backend, registry, name, dtype):
    worst = script("accuracy").measure(backend, registry.op(name), dtype, 1 << 15)
    assert worst.bound <= (4 if dtype == "float32" else 1)
    assert worst.passes, str(worst)


@pytest.mark.parametrize(
    "name", ["Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu", "Swish", "ThresholdedRelu"]
)
@settings(max_examples=12)
@given(alpha=FACTORS, other=FACTORS, dtype=st.sampled_from(kc.FLOATS))
def test_the_bound_holds_for_any_attributes(script, backend, registry, name, alpha, other, dtype):
    attrs = {"alpha": alpha} | {"HardSigmoid": {"beta": other}, "Selu": {"gamma": other}}.get(name, {})
    worst = script("accuracy").measure(backend, registry.op(name), dtype, 1 << 13, [attrs])
    assert worst.passes, str(worst)


@pytest.mark.parametrize("name", ["Sin", "Cos", "Tan"])
def test_the_floats_nearest_to_quarter_turns_keep_their_digits(script, backend, registry, name):
    turns = (np.arange(1, 1 << 17) * (math.pi / 2)).astype(np.float32)
    x = np.concatenate([turns, np.nextafter(turns, np.float32(0)), -np.nextafter(turns, np.float32(1e9))])
    worst = script("accuracy").worst_of(backend, registry.op(name), x, {})
    assert worst.passes, str(worst)


@pytest.mark.parametrize("name", ["Sin", "Cos", "Tan"])
def test_angles_of_any_size_can_share_a_vector(script, backend, registry, name):
    """One large angle sends its neighbours down its own path."""
    rng = np.random.default_rng(0)
    x = np.frombuffer(rng.bytes(1 << 20), np.float32).copy()
    x[::4] = np.exp2(rng.uniform(-20, 20, x.size // 4))
    x[1::8] = np.arange(1, x.size // 8 + 1) * (math.pi / 2)
    worst = script("accuracy").worst_of(backend, registry.op(name), x[:-1], {})
    assert worst.passes, str(worst)


@pytest.mark.parametrize(
    ("got", "want", "ulps"),
    [
        (1 + 2**-22, 1.0, 2),
        (1.0, 1 - 2**-26, 0.25),
        (0.0, 1e-39, 0),
        (0.0, 2**-125, 2**23),
        (0.0, -0.0, math.inf),
        (math.nan, 1.0, math.inf),
        (1.0, math.nan, math.inf),
        (math.nan, math.nan, 0),
        (3.4e38, 1e39, math.inf),
        (math.inf, 1e39, 0),
    ],
)
def test_the_measure_sees_each_kind_of_error(script, got, want, ulps):
    with np.errstate(all="ignore"):
        found = script("accuracy").errors(
            np.ones(1), np.float32([got]), np.array([want]), kc.Tolerance(ulps=4)
        )
    assert found.tolist() == [ulps]
