import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole.kit import broadcast_shape
from support.rows import case_of, narrowed, passing_variants, tensor, winner

COUNT = 20_000


def where(engine, shapes, dtype="float32"):
    inputs = {
        "condition": tensor(shapes[0], "bool"),
        "x": tensor(shapes[1], dtype),
        "y": tensor(shapes[2], dtype),
    }
    return case_of(engine, "Where", inputs, {"output": tensor(np.broadcast_shapes(*shapes), dtype)})


def pairs(engine, name, first, second, **attrs):
    op = engine.registry.op(name)
    inputs = {
        port.name: tensor(array.shape, array.dtype.name, data={"kind": "values", "values": array.tolist()})
        for port, array in zip(op.inputs, (first, second), strict=False)
    }
    result = tensor(first.shape, first.dtype.name if op.outputs[0].like else "bool")
    return case_of(engine, name, inputs, {op.outputs[0].name: result}, attrs=attrs)


def any_floats(dtype, seed):
    """Every pair of edge values, then random bit patterns."""
    info = np.finfo(dtype)
    edges = np.array([0, info.smallest_subnormal, info.tiny, 0.5, 1, 2, 3, info.max, np.inf, np.nan], dtype)
    crossed = np.meshgrid(*[np.concatenate([edges, -edges])] * 2)[seed % 2].ravel()
    return np.concatenate([crossed, np.frombuffer(np.random.default_rng(seed).bytes(COUNT), dtype)])


@settings(max_examples=25)
@given(mutually_broadcastable_shapes(num_shapes=3, max_dims=5, max_side=8), st.sampled_from(kc.FLOATS))
def test_any_shapes(engine, shapes, dtype):
    passing_variants(engine, where(engine, shapes.input_shapes, dtype))


@given(st.lists(st.lists(st.integers(0, 3), max_size=4).map(tuple), min_size=1, max_size=3))
def test_shapes_broadcast_as_in_numpy(shapes):
    named = {str(i): shape for i, shape in enumerate(shapes)}
    try:
        expected = np.broadcast_shapes(*shapes)
    except ValueError:
        with pytest.raises(kc.Invalid):
            broadcast_shape(named)
    else:
        assert broadcast_shape(named) == expected


@pytest.mark.parametrize("dtype", kc.FLOATS)
@pytest.mark.parametrize(
    "name", ["Sub", "Mul", "Div", "Pow", "Mod", "PRelu", "Max", "Min", "Equal", "LessOrEqual"]
)
def test_the_whole_range_of_floats(engine, name, dtype):
    passing_variants(engine, pairs(engine, name, any_floats(dtype, 0), any_floats(dtype, 1)), "vector")


def test_fmod_over_the_whole_range(engine):
    first, second = any_floats("float32", 2), any_floats("float32", 3)
    passing_variants(engine, pairs(engine, "Mod", first, second, fmod=1), "vector")


def test_fmod_beside_a_multiple_of_the_divisor(engine):
    """There the rounded quotient can be one too many."""
    rng = np.random.default_rng(6)
    divisors = np.exp2(rng.uniform(-110, 105, COUNT)).astype("float32")
    multiples = (divisors * np.floor(np.exp2(rng.uniform(0, 22, COUNT)))).astype("float32")
    dividends = (multiples.view("int32") + rng.integers(-1, 2, COUNT, "int32")).view("float32")
    passing_variants(engine, pairs(engine, "Mod", dividends, divisors, fmod=1), "vector")


@pytest.mark.parametrize("dtype", kc.FLOATS)
@pytest.mark.parametrize("columns", [1028, 1031])
def test_a_large_result_of_small_inputs_takes_two_vectors_an_invocation(engine, dtype, columns):
    case = where(engine, ((4099, 1), (columns,), ()), dtype)
    choice = winner(engine, case)
    assert "index1" in choice.plan.steps[0].wgsl
    passing_variants(engine, case, choice.variant)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_powers_near_the_ends_of_the_range(engine, dtype):
    """There an error in the logarithm is multiplied most."""
    rng = np.random.default_rng(4)
    bases = np.exp2(rng.choice([-1, 1], COUNT) * np.exp2(rng.uniform(-22, 3, COUNT))).astype("float32")
    exponents = (rng.uniform(-130, 130, COUNT) / np.log2(bases, dtype=float)).astype(dtype)
    passing_variants(engine, pairs(engine, "Pow", bases, exponents), "vector")


def test_powers_with_small_exponents(engine):
    """They take a cheaper logarithm, whose error peaks at the root of 2."""
    rng = np.random.default_rng(5)
    bases = (rng.uniform(1.3, 1.5, COUNT) * np.exp2(rng.integers(-3, 3, COUNT))).astype("float32")
    exponents = (rng.choice([-1, 1], COUNT) * rng.uniform(6, 8.01, COUNT)).astype("float32")
    passing_variants(engine, pairs(engine, "Pow", bases, exponents), "vector")


@pytest.mark.parametrize("shapes", [((101, 60), (101, 60), (60,)), ((67,), (3, 41, 67), (41, 1))])
@pytest.mark.parametrize("dtype", kc.FLOATS)
def test_tensors_past_the_binding_limit_run_in_windows(engine, shapes, dtype):
    with narrowed(engine, maxStorageBufferBindingSize=5000):
        assert "gather" in passing_variants(engine, where(engine, shapes, dtype))


@pytest.mark.parametrize(
    ("name", "shapes", "attrs", "message"),
    [
        ("Add", {"a": (2, 3), "b": (2,)}, {}, r"inputs.b.shape.*\[2\] does not broadcast with \[2, 3\]"),
        ("PRelu", {"x": (3,), "slope": (2, 3)}, {}, r"inputs.slope.shape.*does not broadcast to \[3\]"),
        ("Clip", {"input": (2, 3), "max": (3,)}, {}, "inputs.max.shape.*one element"),
        ("Mod", {"a": (2, 3), "b": (2, 3)}, {"fmod": 2}, "attrs.fmod.*0 or 1"),
    ],
)
def test_calls_that_onnx_does_not_define_are_refused(engine, name, shapes, attrs, message):
    inputs = {port: tensor(shape) for port, shape in shapes.items()}
    with pytest.raises(InputError, match=message):
        case_of(engine, name, inputs, {engine.registry.op(name).outputs[0].name: tensor((2, 3))}, attrs=attrs)


@pytest.mark.parametrize("name", ["Sum", "Mean"])
def test_totals_over_the_whole_range(engine, name):
    passing_variants(
        engine, pairs(engine, name, any_floats("float32", 0), any_floats("float32", 1)), "vector"
    )
