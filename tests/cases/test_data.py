import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.arrays import cast
from kconsole._base.errors import InputError, PluginError
from kconsole._load.cases import elements
from kconsole._load.cases.data import drawn_inputs, make_inputs, pinned
from kconsole._load.cases.parse import parse_case
from support.case_files import COPY, case_of, make_op, raw_case, values


def x_of(x, **keys):
    return make_inputs(case_of(x=x, **keys), COPY)["x"]


@pytest.mark.parametrize(
    ("x", "want"),
    [
        (values(1, -2.5, "Infinity", "-Infinity"), [1, -2.5, math.inf, -math.inf]),
        (values(7, 8, 9, kind="cycle"), [7, 8, 9, 7]),
        (values(1, 2, 3, 4, 5, 6, kind="cycle"), [1, 2, 3, 4]),
        ({"data": {"kind": "constant", "value": "NaN"}}, [math.nan] * 4),
        ({"dist": "constant", "value": 3}, [3] * 4),
        ({"data": {"kind": "linspace", "start": 1, "end": -0.5}}, [1, 0.5, 0, -0.5]),
        ({"dist": "linearMod", "step": 3, "mod": 5}, [0, 3, 1, 4]),
        ({"dist": "linearMod", "mod": 3}, [0, 1, 2, 0]),
        ({"dist": "linearMod", "step": 2, "mod": 5, "offset": 4}, [4, 1, 3, 0]),
        ({"data": {"kind": "negativeInfinity"}}, [-math.inf] * 4),
        ({"data": {"kind": "positiveInfinity"}}, [math.inf] * 4),
        ({"data": {"kind": "nan"}}, [math.nan] * 4),
        (
            {"data": {"kind": "cycle", "values": [7], "nanStart": 1, "nanCount": 2}},
            [7, math.nan, math.nan, 7],
        ),
        ({"data": {"kind": "cycle", "values": [7, 8], "nanStart": 3, "nanCount": 9}}, [7, 8, 7, math.nan]),
        ({"data": {"kind": "rotaryCos", "thetaStart": 1, "thetaStep": 0.5}}, np.cos([1, 1.5, 2, 2.5])),
        ({"data": {"kind": "rotarySin", "thetaStart": 1, "thetaStep": 0.5}}, np.sin([1, 1.5, 2, 2.5])),
        (
            {"data": {"kind": "fillFloat32"}},
            [math.sin(i * 0.17) + 0.5 * math.cos(i * 0.31) for i in range(4)],
        ),
        ({"dist": "uniform", "seed": 9, "min": -2, "max": 6}, 8 * np.random.default_rng(9).random(4) - 2),
        (
            {"data": {"kind": "fillFloat32", "sinStep": 0.3, "cosStep": 0.7, "scale": 2, "offset": 5}},
            [5 + 2 * (math.sin(i * 0.3) + 0.5 * math.cos(i * 0.7)) for i in range(4)],
        ),
        (
            {"dist": "normal", "seed": 9, "scale": 2, "offset": 1},
            1 + 2 * np.random.default_rng(9).normal(size=4),
        ),
        ({"dist": "uniform", "seed": 9, "scale": 3, "signed": False}, 3 * np.random.default_rng(9).random(4)),
    ],
)
def test_each_source_gives_its_elements(x, want):
    np.testing.assert_array_equal(x_of(x, shape=(2, 2)), np.float32(want).reshape(2, 2), strict=True)


@pytest.mark.parametrize(
    ("dtype", "x", "want"),
    [
        ("int32", {"dist": "uniform", "min": -2, "max": 3}, range(-2, 3)),
        ("float16", {"dist": "randint", "min": 4, "max": 7}, range(4, 7)),
        ("bool", {"dist": "uniform"}, (0, 1)),
        ("uint8", {"dist": "q4pair"}, range(256)),
        ("int8", {"dist": "uniformBits"}, range(-128, 128)),
        ("int16", {}, range(-100, 100)),
        ("uint32", {}, range(100)),
    ],
)
def test_whole_numbers_fill_their_range(dtype, x, want):
    assert set(x_of(x, dtype=dtype, shape=(9000,)).tolist()) == set(want)


def test_a_linspace_of_integers_is_exact():
    line = {"data": {"kind": "linspace", "start": 2**31 - 10, "end": 2**31 - 1}}
    assert x_of(line, dtype="int32").tolist() == [2**31 - 10, 2**31 - 7, 2**31 - 4, 2**31 - 1]


def test_float_bits_reach_nans_and_subnormals():
    x = x_of({"dist": "uniformBits"}, shape=(9000,))
    assert np.isnan(x).any() and (np.abs(x) < 1e-38).any()


SOURCES = [
    {},
    {"dist": "normal"},
    {"dist": "randint", "max": 77},
    {"dist": "uniformBits"},
    {"dist": "linearMod", "step": 2**40 + 1, "mod": 97},
    {"data": {"kind": "linspace", "start": -90, "end": 90}},
    {"data": {"kind": "fillFloat32", "sinStep": 0.1, "cosStep": 0.2, "scale": 50}},
    values(1, 0, 1, kind="cycle"),
]


@given(
    st.sampled_from(SOURCES),
    st.sampled_from(kc.DTYPES),
    st.lists(st.integers(0, 6), max_size=3),
    st.integers(1, 9),
)
def test_bytes_depend_on_neither_chunks_nor_the_trip_to_the_worker(x, dtype, shape, chunk):
    case = case_of(x=x, dtype=dtype, shape=shape)
    whole = make_inputs(case, COPY)["x"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(elements, "CHUNK", chunk)
        pieces = make_inputs(pickle.loads(pickle.dumps(case)), COPY)["x"]
    assert (whole.dtype, whole.shape, whole.tobytes()) == (np.dtype(dtype), tuple(shape), pieces.tobytes())


def test_values_are_rounded_once():
    above_a_tie = 1 + 2**-11 + 2**-30  # By way of float32 it would become the tie, and round down.
    assert x_of(values(above_a_tie, 1e5, -1e5, 2**-24), dtype="float16").tolist() == [
        1 + 2**-10,
        math.inf,
        -math.inf,
        2**-24,
    ]
    assert x_of(values(4000000001), dtype="uint32", shape=()).item() == 4000000001


@given(st.integers(-(2**53), 2**53), st.sampled_from(kc.INTEGERS), st.sampled_from([np.int64, np.float64]))
def test_integers_wrap(number, dtype, carrier):
    limits = np.iinfo(dtype)
    assert cast(carrier(number), dtype) == (number - limits.min) % 2**limits.bits + limits.min


def test_a_huge_constant_takes_no_memory():
    case = case_of(shape=(2**14, 2**14), y={"data": {"kind": "constant", "value": -0.0}})
    want = cast(pinned(case, "y"), "float16")
    assert want.shape == (2**14, 2**14) and want.strides == (0, 0) and np.signbit(want[5, 7])


def test_only_data_pins_an_output():
    assert pinned(case_of(y={"dist": "empty"}), "y") is None


def two_inputs(op, **gate):
    raw = raw_case(shape=(50,))
    raw["inputs"]["gate"] = {"dtype": "float32", "shape": [50], **gate}
    return parse_case(raw, op, stem="test")


PORTS = [kc.Port("x"), kc.Port("gate")]


def test_inputs_without_a_source_differ_and_follow_their_seed():
    op = make_op(inputs=PORTS)
    plain, seeded = make_inputs(two_inputs(op), op), make_inputs(two_inputs(op, seed=1), op)
    assert -1 <= plain["x"].min() < 0 < plain["x"].max() < 1
    assert (plain["x"] != plain["gate"]).all() and (plain["gate"] != seeded["gate"]).all()


def test_the_op_draws_only_what_the_case_leaves_open():
    op = make_op(inputs=PORTS, draw=lambda call, rng: {"x": rng.uniform(5, 6, 50), "gate": 9})
    case = two_inputs(op, dist="constant", value=2)
    assert make_inputs(case, op)["x"].min() >= 5 and (make_inputs(case, op)["gate"] == 2).all()
    assert drawn_inputs(case, op)["gate"].tolist() == [9] * 50


@pytest.mark.parametrize(
    "draw",
    [
        lambda c, r: 1 / 0,
        lambda c, r: [1],
        lambda c, r: {"z": 1},
        lambda c, r: {"x": [1, 2]},
        lambda c, r: {"x": None},
    ],
)
def test_a_broken_draw_is_blamed(draw):
    op = make_op(draw=draw)
    with pytest.raises(
        PluginError, match=rf"`draw` of test.ops.Copy.*test_data.py:{draw.__code__.co_firstlineno}"
    ):
        make_inputs(case_of(op), op)


def test_a_host_port_carries_its_values():
    op = make_op(inputs=[kc.Port("x", ("uint32",), host=True)])
    case = case_of(op, dtype="uint32", shape=(2,), x=values(3, 4000000001))
    assert case.inputs["x"].tensor.values == (3, 4000000001)
    assert drawn_inputs(case, op)["x"].tolist() == [3, 4000000001]
    with pytest.raises(InputError, match=r"inputs\.x\.data: is missing"):
        case_of(op, dtype="uint32")
