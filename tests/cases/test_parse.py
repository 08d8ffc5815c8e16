import copy
import math
from dataclasses import make_dataclass
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kconsole as kc
from kconsole._base.errors import InputError, PluginError
from kconsole._load.cases.calls import call_of
from kconsole._load.cases.data import make_inputs, pinned
from kconsole._load.cases.metrics import work
from kconsole._load.cases.parse import parse_case
from support.case_files import COPY, case_of, make_op, raw_case, values


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"x": values(1, 2, 3)}, "inputs.x.data.values: has 3 values, but shape [4] holds 4"),
        ({"x": values(1, 2, "nan", 4)}, "inputs.x.data.values[2]: must be a number"),
        ({"x": values(1, 2, None, 4)}, "inputs.x.data.values[2]: is missing"),
        ({"x": values([1, 2], [3, 4])}, "inputs.x.data.values: must be one flat list"),
        ({"x": values(kind="cycle")}, "inputs.x.data.values: is empty"),
        ({"x": values(1, 2, 3, 4.5), "dtype": "int8"}, "inputs.x.data.values: holds 4.5"),
        ({"x": values(1, kind="cylce")}, "inputs.x.data.kind: 'cylce' is unknown. Did you mean 'cycle'?"),
        ({"x": values(1, 2, 3, 4) | {"dist": "normal"}}, "inputs.x: has both data and dist"),
        ({"x": {"dist": "empty"}}, "inputs.x.dist: is 'empty', but this input holds 4"),
        ({"x": {"dist": "randint", "min": 3, "max": 3}}, "inputs.x.max: must be at least 4"),
        ({"x": {"dist": "linearMod", "mod": 0}}, "inputs.x.mod: must be at least 1"),
        ({"dtype": "flaot32"}, "inputs.x.dtype: 'flaot32' is unknown. Did you mean 'float32'?"),
        ({"y": {"dtype": "float16"}}, "outputs.y.dtype: is float16, but must be that of x, float32"),
        ({"y": {"shape": [2, 2]}}, "outputs.y.shape: is [2, 2], but test.ops.Copy gives [4]"),
        ({"shape": [4, -1]}, "inputs.x.shape[1]: must be at least 0"),
        ({"shape": [2**20, 2**20]}, "inputs.x.shape: [1048576, 1048576] takes 4096 GiB, past the limit of 2"),
        ({"shape": [0, 2**31, 2**31]}, "inputs.x.shape: [0, 2147483648, 2147483648] is empty, but"),
        ({"shape": [1] * 33}, "inputs.x.shape: has 33 extents"),
        ({"inputs": {}}, "inputs.x: is missing"),
        ({"inputs": {"X": {}}}, "inputs.X: test.ops.Copy has no such port. Did you mean 'x'?"),
        ({"inputs": {"x": {"dtype": "bool", "shpae": []}}}, "inputs.x.shape: is missing. Is 'shpae' meant"),
        ({"attrs": {"axes": 1}}, "attrs.axes: test.ops.Copy has no such attribute. Did you mean 'axis'?"),
        ({"args": {"axis": 9}}, "args.axis: is too far out."),
        ({"args": {"axis": 0}, "attrs": {"axis": 1}}, "args.axis: contradicts attrs.axis"),
        ({"tolerance": -1}, "tolerance: must be 0 or more"),
        ({"y": {"relTolerance": math.inf}}, "outputs.y.relTolerance: must be a finite number"),
        ({"bench": {"metrics": [{"type": "bandwith", "value": 1}]}}, "bench.metrics[0].type: 'bandwith' is"),
    ],
)
def test_a_fault_names_its_case_and_field(keys, message):
    with pytest.raises(InputError) as caught:
        case_of(**keys)
    assert str(caught.value).startswith(f"case 'c': {message}")


@pytest.mark.parametrize(
    ("keys", "field", "words"),
    [
        ({"tolerence": 1}, "tolerence", "Did you mean 'tolerance'?"),
        ({"y": {"allowNan": True}}, "outputs.y.allowNan", "Did you mean 'allowNaN'?"),
        ({"x": {"dist": "normal", "scael": 2}}, "inputs.x.scael", "Did you mean 'scale'?"),
        ({"x": {"dist": "normal", "min": 2}}, "inputs.x.min", "not a key that is read here"),
        ({"y": {"dist": "normal"}}, "outputs.y.dist", "no effect"),
        ({"tunables": {"SPLIT": 2}}, "tunables.SPLIT", "Did you mean 'SPLITS'?"),
        ({"tunables": {"SPLITS": 0}}, "tunables.SPLITS", "from 1 to 999, not 0. The case runs without it."),
        ({"dtype": "uint8", "x": values(1, 2, 3, 256)}, "inputs.x.data.values", "wraps"),
    ],
)
def test_what_has_no_effect_draws_a_warning(keys, field, words):
    warnings = {}
    parse_case(raw_case(**keys), COPY, stem="test", warn=warnings.__setitem__)
    assert list(warnings) == [field] and words in warnings[field]


def test_a_tensor_of_one_gib_is_within_the_limit():
    assert case_of(shape=[2**28]).inputs["x"].tensor.nbytes == 2**30


def test_an_output_takes_the_tolerances_of_its_case_key_by_key():
    y = case_of(tolerance=0.5, relTolerance=0.25, y={"tolerance": 0, "allowNaN": True}).outputs["y"]
    assert (y.tolerance, y.rel_tolerance, y.allow_nan) == (0, 0.25, True)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"dtype": "int32"}, "no kernel for int32 x"),
        ({"dtype": "string", "x": values(*"abcd")}, "no kernel for string x"),
        ({"skipGpu": {"category": "slow", "reason": "too big"}}, "slow: too big"),
    ],
)
def test_skips(keys, reason):
    assert reason in case_of(make_op(inputs=[kc.Port("x")]), **keys).skip


def attribute(annotation, value):
    op = make_op(attrs=make_dataclass("Attrs", [("a", annotation)]))
    return call_of(case_of(op, attrs={"a": value}), op).attrs.a


@pytest.mark.parametrize(
    ("annotation", "value", "want"),
    [
        (float, -10000, -10000.0),
        (float, "-Infinity", -math.inf),
        (int, 3.0, 3),
        (int, True, 1),
        (bool, 1, True),
        (str, "NaN", "NaN"),
        (int | float, 4000000001, 4000000001),
        (int | float, 2**53 + 1, 2**53 + 1),
        (int | float, -0.0, -0.0),
        (int | float, "NaN", math.nan),
        (float | int, True, 1),
        (float | None, None, None),
        (float | None, 2, 2.0),
        (Literal[0, 1], True, 1),
        (Literal["none", "tanh"] | None, "tanh", "tanh"),
        (tuple[int, ...] | None, [1, -2.0], (1, -2)),
        (tuple[int, float], [1, 2], (1, 2.0)),
    ],
)
def test_attributes_take_their_declared_type(annotation, value, want):
    assert repr(attribute(annotation, value)) == repr(want)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (int, 1.5),
        (int, "1"),
        (bool, 2),
        (float, None),
        (Literal[1], 0),
        (tuple[int, ...], 1),
        (tuple[int, int], [1]),
    ],
)
def test_attributes_of_another_type_are_refused(annotation, value):
    with pytest.raises(InputError, match=r"attrs\.a"):
        attribute(annotation, value)


def test_an_annotation_that_no_case_can_meet_is_the_fault_of_the_plugin():
    with pytest.raises(PluginError, match="a case cannot give"):
        attribute(set[int], [1])


@pytest.mark.parametrize(
    "shapes", [lambda i, a: i["z"], lambda i, a: (4,), lambda i, a: {"y": 4}, lambda i, a: {}]
)
def test_a_broken_shape_rule_is_blamed(shapes):
    with pytest.raises(PluginError, match=rf"`shapes` of .*test_parse.py:{shapes.__code__.co_firstlineno}"):
        case_of(make_op(shapes=shapes))


FULL = raw_case(
    x={"dist": "normal", "seed": 1, "scale": 2},
    y=values(1, 2, 3, 4) | {"tolerance": 1, "allowNaN": True},
    preset="edge",
    args={"axis": 0},
    vars={"n": 2},
    tunables={"SPLITS": 2, "UNROLL": True},
    tunableSpace={"SPLITS": [1]},
    requires={"features": ["subgroups"], "limits": {"maxBufferSize": 1}},
    skipGpu=None,
    bench={"primary": True, "metrics": [{"type": "gflops", "value": "args.n * numel(shapes.x)"}]},
    provenance={"source": "here"},
)
ANY_JSON = st.recursive(
    st.sampled_from(
        [None, True, 0, -1, 7, 10**400, 0.5, math.nan, math.inf, "", "NaN", "\ud800\x1b", "uniform"]
    ),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["$ref", "x", "kind"]), inner)
    ),
    max_leaves=3,
)


def places(node, path=()):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield (*path, key)
        if isinstance(child, dict | list):
            yield from places(child, (*path, key))


@settings(max_examples=800)
@given(st.sampled_from(list(places(FULL))), ANY_JSON)
def test_any_value_anywhere_gives_a_usable_case_or_a_printable_message(path, value):
    node = raw = copy.deepcopy(FULL)
    for key in path[:-1]:
        node = node[key]
    node[path[-1]] = value
    try:
        case = parse_case(raw, COPY, stem="test")
    except InputError as error:
        assert str(error).isprintable()
        return
    assert work(case, {}).bytes == (0 if case.skip else 32)
    if not case.skip:
        assert make_inputs(case, COPY)["x"].shape == (4,)
        assert pinned(case, "y") is None or pinned(case, "y").shape == (4,)
