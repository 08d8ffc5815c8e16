import itertools

import numpy as np
import onnx
import pytest

from kconsole._base.errors import InputError
from kconsole_ops._shared.dtype_numbers import DTYPE_NUMBERS
from kconsole_ops.cast.definition import DTYPES, SPECIALS
from support.copies import run
from support.onnx_runtime import compare, make_case
from support.rows import narrowed


def to(dtype):
    return {"to": DTYPE_NUMBERS[dtype]}


def hard_values(dtype):
    """Each power of two with its neighbours, of both signs, and the ties of the floats above it."""
    if dtype == "bool":
        return np.array([True, False, True])
    if dtype.startswith("float"):
        with np.errstate(over="ignore"):
            powers = np.ldexp([[1.0], [1.337]], np.arange(-30, 66)).ravel().astype(dtype)
            near = [powers, np.nextafter(powers, 0), np.array(SPECIALS).astype(dtype)]
        return np.concatenate([*near, *(-values for values in near)])
    steps = [(1 << n) + (k << n >> 24) + d for n in range(63) for k in (0, 1, 3) for d in (-1, 0, 1)]
    return np.array([*steps, *(-step for step in steps), 2**63 - 1, -(2**63)]).astype(dtype)


def test_the_numbers_are_those_of_onnx():
    names = {"float32": "float", "float64": "double"}
    assert {name: getattr(onnx.TensorProto, names.get(name, name).upper()) for name in DTYPE_NUMBERS} == (
        DTYPE_NUMBERS
    )


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(DTYPES, 2)))
def test_every_pair_of_dtypes(engine, source, target):
    values = hard_values(source)
    run(engine, "Cast", {"x": values}, to(target))
    if values.dtype.kind == "f" and "int" in target:  # onnxruntime leaves the others undefined.
        wide = values.astype(np.float64)
        values = values[(wide >= np.iinfo(target).min) & (wide < np.iinfo(target).max)]
    compare(engine.registry.op("Cast"), {"x": values}, to(target), rtol=0, atol=0)


def test_every_float16_and_every_tie_between_two(engine):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    run(engine, "Cast", {"x": halves}, to("float32"))
    finite = halves[:0x7C00].astype(np.float32)
    ties = (finite[:-1] + finite[1:]) / 2
    near = np.concatenate([finite, ties, np.nextafter(ties, 0), -np.nextafter(ties, np.inf)])
    assert "vector" in run(engine, "Cast", {"x": near}, to("float16"))


@pytest.mark.parametrize(("source", "target"), [("float16", "int64"), ("float32", "float16")])
def test_tensors_past_the_binding_limit(engine, source, target):
    with narrowed(engine, maxStorageBufferBindingSize=16_000):
        run(engine, "Cast", {"x": (9001,)}, to(target), dtype=source)


@pytest.mark.parametrize(("source", "target"), [("uint8", "int8"), ("float16", "int16"), ("int32", "uint32")])
def test_a_bit_cast_keeps_the_bits(engine, source, target):
    inputs = {"input": hard_values(source)}
    run(engine, "BitCast", inputs, to(target))
    compare(engine.registry.op("BitCast"), inputs, to(target))


@pytest.mark.parametrize(
    ("op", "port", "number", "message"),
    [("Cast", "x", 99, "a dtype's number"), ("BitCast", "input", 10, "as many bits as the input's float32")],
)
def test_a_bad_dtype_is_refused(registry, op, port, number, message):
    with pytest.raises(InputError, match=message):
        make_case(registry.op(op), {port: (3,)}, {"to": number})
