from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._worker.check.dataset import case_dataset
from kconsole_ops._shared.requantise import requantised
from support.onnx_runtime import compare, make_case
from support.products import clean_variants
from support.rows import narrowed, passing_variants, winner

EXTENTS = st.sampled_from([4, 1, 3, 16, 19, 36])
BYTES = st.sampled_from(["uint8", "int8"])
RUNTIME_SIGNS = st.sampled_from([("uint8",) * 3, ("int8",) * 3, ("uint8", "int8", "uint8")])


@st.composite
def calls(draw, scaled, for_runtime=False):
    """The arrays of MatMulInteger, or with `scaled` those of QLinearMatMul.

    onnxruntime has nothing for each row, and three mixes of signs. On some CPUs it saturates the sum of two
    products to 16 bits, which an int8 b of 7 bits never needs.
    """
    per_row, signs = not for_runtime, RUNTIME_SIGNS if for_runtime else st.tuples(BYTES, BYTES, BYTES)
    m, k, n = (draw(EXTENTS) for _ in "mkn")
    a = draw(st.sampled_from([(m, k), (k,), (2, m, k), (3, 1, m, k)]))
    b = draw(st.sampled_from([(k, n), (k,), (2, k, n)]))
    lines = {
        "a": [(), (1,), *[(*a[:-1], 1)] * per_row, *[(m,)] * (per_row and len(a) == 2)],
        "b": [(), (1,), *[(*b[:-2], 1, n) if len(b) > 2 else (n,)] * (len(b) > 1)],
        "y": [(), (1,)],
    }
    rng, arrays = np.random.default_rng([m, k, n]), {}
    for x, dtype in zip("aby" if scaled else "ab", draw(signs), strict=False):
        shape = draw(st.sampled_from(lines[x][::-1]))
        if x != "y":
            arrays[x] = rng.integers(0, 256, a if x == "a" else b).astype(dtype)
        if scaled or draw(st.booleans()):
            arrays[f"{x}_zero_point"] = (rng.integers(-20, 20, shape) + 128 * (dtype == "uint8")).astype(
                dtype
            )
        if scaled:
            arrays[f"{x}_scale"] = np.float32(rng.uniform(1, 2, shape) * (200 * k**0.5 if x == "y" else 1))
    if for_runtime and arrays["b"].dtype == "int8":
        arrays["b"] //= 2
    return arrays


@given(calls(scaled=False, for_runtime=True))
def test_matmul_integer_agrees_with_onnxruntime(registry, arrays):
    compare(registry.op("MatMulInteger"), arrays)


@given(calls(scaled=True, for_runtime=True))
def test_qlinear_matmul_agrees_with_onnxruntime(registry, arrays):
    """It rounds the quotient of the scales first, which can decide a near tie."""
    op = registry.op("QLinearMatMul")
    theirs = compare(op, arrays, atol=1)["y"]
    assert np.sum(theirs != case_dataset(op, make_case(op, arrays)).outputs["y"].want) <= 1


def test_a_parameter_for_each_row_is_that_rows_own(registry):
    """onnxruntime takes only one for all rows."""
    op, rng = registry.op("QLinearMatMul"), np.random.default_rng(0)
    a, b = rng.integers(0, 256, (2, 4, 4), np.uint8)
    of_a = {"a": a, "a_scale": np.float32([1, 2, 3, 4]), "a_zero_point": np.uint8([110, 120, 130, 140])}
    rest = {"b": b, "b_scale": np.float32(1), "y_scale": np.float32(512)}
    rest |= {"b_zero_point": np.uint8(128), "y_zero_point": np.uint8(128)}
    rows = [compare(op, {name: array[row] for name, array in of_a.items()} | rest)["y"] for row in range(4)]
    np.testing.assert_array_equal(case_dataset(op, make_case(op, of_a | rest)).outputs["y"].want, rows)


@pytest.mark.parametrize("name", ["MatMulInteger", "QLinearMatMul"])
@settings(max_examples=3)
@given(data=st.data())
def test_any_call_is_exact_and_clean(simulated, name, data):
    case = make_case(simulated.registry.op(name), data.draw(calls(scaled=name == "QLinearMatMul")))
    assert clean_variants(simulated, case) == {"columns", "packed", "tiled"}


def test_requantising_is_exact_at_and_beside_a_half(engine):
    """Each column has its own sum, and a scale that puts the quotient within a few ULP of a half."""
    rng, count = np.random.default_rng(0), 600
    a, b = rng.integers(-128, 128, (1, 40), np.int8), rng.integers(-128, 128, (40, count), np.int8)
    a[0, :2], b[:, :200] = (1, 0), 0
    b[0, :200] = 2 ** rng.integers(0, 7, 200)  # These sums give exact ties.
    sums = (a.astype(int) @ b)[0]
    for a_scale, y_scale in np.float32([[0.25, 2], [0.3, 0.7], [1e-20, 1e-42]]).tolist():
        b_scale = np.float32(
            (rng.integers(-100, 100, count) + 0.5) * y_scale / a_scale / (sums + (sums == 0))
        )
        b_scale = (b_scale.view(np.int32) + rng.integers(-1, 2, count, np.int32)).view(np.float32)
        exact = [
            round(total * Fraction(a_scale) * Fraction(scale) / Fraction(y_scale))
            for total, scale in zip(sums.tolist(), b_scale.tolist(), strict=True)
        ]
        got = requantised(sums, a_scale, b_scale.astype(float), y_scale, 0, "int8")
        np.testing.assert_array_equal(got, exact)
        arrays = {"a": a, "b": b, "b_scale": b_scale, **{f"{x}_zero_point": np.int8(0) for x in "aby"}}
        arrays |= {"a_scale": np.float32(a_scale), "y_scale": np.float32(y_scale)}
        passing_variants(engine, make_case(engine.registry.op("QLinearMatMul"), arrays), "columns")


def test_sums_wrap_in_int32(engine):
    op, row = engine.registry.op("MatMulInteger"), np.full(40_000, 255, np.uint8)
    case = make_case(op, {"a": row, "b": row})
    assert case_dataset(op, case).outputs["y"].want == 40_000 * 255**2 - 2**32
    passing_variants(engine, case, "packed")


def test_operands_past_the_binding_limit_run_in_windows(engine):
    inputs = {"a": (150, 40), "b": (40, 21), "a_zero_point": (150,), "b_zero_point": (21,)}
    case = make_case(engine.registry.op("MatMulInteger"), inputs)
    with narrowed(engine, maxStorageBufferBindingSize=10_000):
        assert passing_variants(engine, case) == {"columns", "tiled"}


@pytest.mark.parametrize(
    ("m", "k", "n", "variant"),
    [(1, 4096, 4096, "columns"), (512, 768, 768, "packed"), (16, 4096, 4096, "tiled")],
)
def test_the_selector(engine, m, k, n, variant):
    case = make_case(engine.registry.op("MatMulInteger"), {"a": (m, k), "b": (k, n)})
    assert winner(engine, case).variant == variant


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"b": (5, 4)}, "inputs.b.shape.*5 elements here and 3 in a"),
        ({"a_scale": (3,)}, "inputs.a_scale.shape.*one for each row"),
        ({"b_zero_point": (3, 4)}, "inputs.b_zero_point.shape.*one for each column"),
        ({"b_scale": (0,)}, "inputs.b_scale.shape.*one for each column"),
        ({"y_scale": (4,)}, "inputs.y_scale.shape.*one element"),
    ],
)
def test_bad_input_is_refused(registry, inputs, message):
    good = {
        "a": (2, 3),
        "b": (3, 4),
        **{f"{x}_{part}": () for x in "aby" for part in ("scale", "zero_point")},
    }
    with pytest.raises(InputError, match=message):
        make_case(registry.op("QLinearMatMul"), good | inputs)
