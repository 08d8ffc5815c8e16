import pytest
from hypothesis import given
from hypothesis import strategies as st

from kconsole._base.errors import InputError
from kconsole._cli.options import parse_set
from kconsole._load.tunables import given_layer, parse_value, resolve
from kconsole._model.events import Setting
from kconsole._model.options import Overrides
from support.case_files import COPY, TUNABLES, case_of, make_op

SIZE, UNROLL, MODE, SPLITS = TUNABLES


@given(st.sampled_from(TUNABLES).flatmap(lambda t: st.tuples(st.just(t), st.sampled_from(t.legal))))
def test_a_legal_value_survives_being_text(pair):
    tunable, value = pair
    assert repr(parse_value(tunable, str(value))) == repr(parse_value(tunable, value)) == repr(value)


@pytest.mark.parametrize(
    ("tunable", "value"),
    [(SIZE, 100), (SIZE, "big"), (SPLITS, True), (SPLITS, 1.5), (SPLITS, [1]), (UNROLL, 2), (MODE, "Rows")],
)
def test_other_values_are_refused(tunable, value):
    with pytest.raises(InputError, match=f"{tunable.name} must be"):
        parse_value(tunable, value)


def test_each_layer_overrides_those_before_it():
    plain, own = case_of(), case_of(tunables={"SPLITS": 6})
    for_op = Overrides(source="kconsole.toml", ops={COPY.name: {"SPLITS": 7}, "other.Op": {"SPLITS": 99}})
    for_case = Overrides(source="kconsole.toml", ops=for_op.ops, cases={own.id: {"SPLITS": 8}})
    flag, tuned = given_layer(parse_set(["SPLITS=2", " SPLITS = 9 "]), [COPY]), {"SPLITS": 5}
    assert [
        resolve(COPY, plain, [])["SPLITS"],
        resolve(COPY, plain, [], tuned)["SPLITS"],
        resolve(COPY, own, [], tuned)["SPLITS"],
        resolve(COPY, own, [for_op], tuned)["SPLITS"],
        resolve(COPY, own, [for_case], tuned)["SPLITS"],
        resolve(COPY, own, [for_case, flag], tuned)["SPLITS"],
    ] == [
        Setting(4, "default"),
        Setting(5, "tuning"),
        Setting(6, "case"),
        Setting(7, "kconsole.toml"),
        Setting(8, "kconsole.toml"),
        Setting(9, "--set"),
    ]


def test_set_applies_to_the_ops_that_have_the_tunable():
    bare = make_op("test.ops.Bare", tunables=[SIZE])
    layer = given_layer(parse_set(["UNROLL=true"]), [bare, COPY])
    assert resolve(COPY, case_of(), [layer])["UNROLL"].value is True
    assert list(resolve(bare, case_of(bare), [layer])) == ["WORKGROUP_SIZE"]


@pytest.mark.parametrize(
    ("item", "words"),
    [
        ("SPLITS", "NAME=VALUE"),
        ("splits=2", "Did you mean 'SPLITS'"),
        ("SPLITS=0", "for test.ops.Copy, SPLITS must"),
    ],
)
def test_a_bad_set_is_an_error(item, words):
    with pytest.raises(InputError, match=words):
        given_layer(parse_set([item]), [COPY])
