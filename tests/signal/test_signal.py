import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole_ops.signal.factors import padded_length, pass_radices, prime_factors, small_radices
from support.onnx_runtime import compare, make_case
from support.rows import narrowed, passing_variants, winner

SMOOTH = st.lists(st.sampled_from([2, 2, 3, 5, 7, 11, 13]), max_size=9).map(math.prod)


@given(SMOOTH, st.sampled_from([128, 512, 2048]))
def test_the_radices_multiply_to_the_length_and_fit_the_tile(points, tile):
    radices = pass_radices(points, tile)
    assert math.prod(map(math.prod, map(small_radices, radices))) == points
    assert max(radices) <= tile and len(radices) <= max(math.log2(points), 1)


@given(st.integers(1, 1 << 28))
def test_a_padded_length_is_smooth_and_close(least):
    assert least <= padded_length(least) <= 1.25 * least + 1
    assert prime_factors(padded_length(least)) is not None


@given(
    shape=st.lists(st.integers(2, 9), min_size=2, max_size=3),
    length=st.none() | st.integers(2, 20),
    inverse=st.booleans(),
    onesided=st.booleans(),
    data=st.data(),
)
def test_dft_is_onnxruntimes(registry, shape, length, inverse, onesided, data):
    parts = (2 if inverse else 1) if onesided else data.draw(st.integers(1, 2))
    inputs = {"input": (*shape, parts), "axis": np.array(data.draw(st.sampled_from([0, 1, -2])))}
    inputs |= {"dft_length": np.array(length)} if length else {}
    if inverse and onesided and length:  # onnxruntime is right only for a spectrum of just that length.
        shape[inputs["axis"] + (inputs["axis"] < 0)] = length // 2 + 1
        inputs["input"] = (*shape, parts)
    compare(registry.op("DFT"), inputs, {"inverse": inverse, "onesided": onesided})


@given(st.integers(2, 20), st.integers(0, 30), st.integers(1, 9), st.booleans(), st.booleans())
def test_stft_is_onnxruntimes(registry, length, spare, step, windowed, onesided):
    inputs = {"signal": (2, length + spare, 1)} | ({"window": (length,)} if windowed else {})
    compare(registry.op("STFT"), inputs, {"frameStep": step, "frameLength": length, "onesided": onesided})


@given(st.sampled_from(["Hann", "Hamming", "Blackman"]), st.integers(2, 99), st.booleans())
def test_the_windows_are_onnxruntimes(registry, name, size, periodic):
    compare(registry.op(f"{name}Window"), {"size": np.array(size)}, {"periodic": periodic}, opset=17)


def test_the_square_of_an_index_past_65535_keeps_the_chirp_exact(engine):
    passing_variants(engine, make_case(engine.registry.op("DFT"), {"input": (65543, 1)}))


def test_lines_run_in_windows(engine):
    case = make_case(engine.registry.op("DFT"), {"input": (200, 16, 1)})
    with narrowed(engine, maxStorageBufferBindingSize=1 << 14):
        assert len(winner(engine, case).plan.steps) > 1
        assert len(passing_variants(engine, case)) == 2


@pytest.mark.parametrize(
    ("length", "variant", "passes"),
    [
        (400, "mixed_radix", 1),
        (1 << 16, "mixed_radix", 2),
        (1009, "bluestein", 2),
        (1_000_003, "bluestein", 6),
    ],
)
def test_any_length_takes_few_passes(engine, length, variant, passes):
    choice = winner(engine, make_case(engine.registry.op("DFT"), {"input": (2, length, 2)}))
    assert (choice.variant, sum(not step.prepare for step in choice.plan.steps)) == (variant, passes)


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "field"),
    [
        ("DFT", {"input": (4, 3)}, {}, "inputs.input.shape"),
        ("DFT", {"input": (4, 2), "axis": np.array(-1)}, {}, "inputs.axis"),
        ("DFT", {"input": (4, 2), "dft_length": np.array(0)}, {}, "inputs.dft_length"),
        ("STFT", {"signal": (1, 4, 1)}, {"frameStep": 0}, "args.frameStep"),
        ("STFT", {"signal": (1, 4, 1), "window": (5,)}, {"frameStep": 1}, "inputs.signal.shape"),
        ("STFT", {"signal": (1, 4, 1), "window": (2,)}, {"frameStep": 1, "frameLength": 3}, "inputs.window"),
        ("HannWindow", {"size": np.array(-1)}, {}, "inputs.size"),
        ("HannWindow", {"size": np.array(4)}, {"output_datatype": 9}, "attrs.output_datatype"),
    ],
)
def test_a_call_that_defines_nothing_is_refused(registry, name, inputs, attrs, field):
    with pytest.raises(InputError, match=field):
        make_case(registry.op(name), inputs, attrs)
