import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError
from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions

CHECK = RunOptions(variant="all", sampling=None)


def values(dtype, shape, items):
    return {"dtype": dtype, "shape": shape, "data": {"kind": "values", "values": items}}


def constant(registry, dtype, shape, value, **keys):
    raw = {
        "name": "t",
        "attrs": {"value": value},
        "inputs": {"input": values("uint32", [len(shape)], shape)},
        "outputs": {"output": {"dtype": dtype, "shape": shape}},
    }
    return parse_case(raw | keys, registry.op("ConstantOfShape"), stem="test")


def sequence(registry, dtype, scalars, length, **keys):
    names = ("start", "limit", "delta")
    raw = {
        "name": "t",
        "inputs": {name: values(dtype, [], [value]) for name, value in zip(names, scalars, strict=True)},
        "outputs": {"output": {"dtype": dtype, "shape": [length]}},
    }
    return parse_case(raw | keys, registry.op("Range"), stem="test")


def verdicts(engine, case):
    return {(result.status, result.reason) for result in engine.results([case], CHECK)}


def numbers(dtype):
    if dtype in kc.FLOATS:
        return st.floats(width=np.finfo(dtype).bits, allow_nan=False, allow_infinity=False)
    if dtype == "bool":
        return st.integers(0, 1)
    return st.integers(np.iinfo(dtype).min, np.iinfo(dtype).max)


@given(data=st.data(), dtype=st.sampled_from(kc.DTYPES), shape=st.lists(st.integers(1, 11), max_size=4))
def test_any_value_fills_any_shape_bit_for_bit(engine, registry, data, dtype, shape):
    case = constant(registry, dtype, shape, data.draw(numbers(dtype)), tunables={"WORKGROUP_SIZE": 32})
    assert verdicts(engine, case) == {("pass", None)}


def test_the_reference_of_a_huge_fill_takes_no_memory(registry):
    op = registry.op("ConstantOfShape")
    output = op.reference({"input": np.array([16384, 8192])}, op.attrs(value=-3))["output"]
    assert (output.shape, output.strides, output[5, 5]) == ((16384, 8192), (0, 0), -3)


def test_a_fraction_is_not_forced_into_an_integer(engine, registry):
    ((status, reason),) = verdicts(engine, constant(registry, "int32", [3], 1.5))
    assert status == "skip"
    assert "1.5 is not a whole number" in reason


@settings(max_examples=100)
@given(data=st.data(), dtype=st.sampled_from([*kc.FLOATS, "int32", "int16"]), steps=st.integers(1, 700))
def test_a_range_is_right_between_any_two_values(engine, registry, data, dtype, steps):
    start, limit = data.draw(numbers(dtype)), data.draw(numbers(dtype))
    delta = np.array((limit - start) / max(steps, 3)).astype(dtype).item() or 1
    length = max(math.ceil((limit - start) / delta), 0)
    assert verdicts(engine, sequence(registry, dtype, (start, limit, delta), length)) == {("pass", None)}


@pytest.mark.parametrize(
    ("dtype", "scalars"), [("float32", (-5000.0, 1000.0, 2.0)), ("int32", (9000, 0, -3))]
)
def test_each_window_of_a_range_goes_on_from_the_last(registry, dtype, scalars):
    op = registry.op("Range")
    inputs = {p.name: kc.Tensor(p.name, dtype, (), (v,)) for p, v in zip(op.inputs, scalars, strict=True)}
    device = kc.Device(frozenset(), {"maxStorageBufferBindingSize": 4096 + 256})
    outputs = {"output": kc.Tensor("output", dtype, (3000,))}
    passes = op.variants[0](
        kc.Problem(inputs, outputs, op.attrs(), device, {t.name: t.default for t in op.tunables})
    )
    assert [step.uniforms["first"] for step in passes] == [
        scalars[0] + i * scalars[2] for i in (0, 1024, 2048)
    ]
    assert [step.uniforms["count"] for step in passes] == [1024, 1024, 952]


@pytest.mark.parametrize(
    ("scalars", "keys", "message"),
    [
        ((0, 4, 0), {}, "inputs.delta: cannot be 0"),
        ((0, "Infinity", 1), {}, "inputs.limit: must be finite"),
        ((0, 5, 1), {}, r"outputs.output.shape: is \[4\]"),
        ((0, 4, 1), {"attrs": {"stash_type": 16}}, "attrs.stash_type"),
    ],
)
def test_a_range_that_is_not_defined_is_refused(registry, scalars, keys, message):
    with pytest.raises(InputError, match=message):
        sequence(registry, "float32", scalars, 4, **keys)
