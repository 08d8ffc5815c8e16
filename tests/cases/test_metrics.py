import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2.sandbox import SandboxedEnvironment

from kconsole._base.errors import InputError
from kconsole._load.cases.metrics import work
from kconsole._model.case import Work
from support.case_files import case_of


def metered(value, kind="bandwidth"):
    bench = {"metrics": [{"type": kind, "value": value}]}
    variables = {"count": 10, "dtype": "float16", "axis": 1}
    return case_of(shape=(2, 3, 5), args={"axis": 0}, vars=variables, bench=bench)


@pytest.mark.parametrize(
    ("value", "want"),
    [
        (0, 0),
        ("args.count * dtypeBytes(args.dtype) * 2", 40),
        ("2 * 4 * numel(shapes.x)", 240),
        ("dtypeBytes('int8') + ranks.y", 7),
        ("args.axis * 10 + attrs.axis", 10),
        ("dim(shapes.x, -1) * 1000 + outer(shapes.x, 2) * 100 + inner(shapes.x, 0)", 5615),
        ("rows(shapes.x, 1)", 10),
        ("ceilDiv(7, 2) + ceil(0.1) + floor(1.9) + min(4, 9) + max(shapes.x) + pow(2, 10)", 1039),
        ("1 if args.dtype == 'float32' or ranks.x < 3 else 2", 2),
        ("shapes['x'][-1] + numel(shapes.x[:2]) + shapes.x | length", 14),
        ("args.absent | default(3) + (1 if args.absent is defined else 5)", 8),
        ("tunables.SPLITS", 7),
    ],
)
def test_values(value, want):
    assert work(metered(value), {"SPLITS": 7}) == Work(want)


def test_bytes_default_to_inputs_plus_outputs():
    assert work(metered(9, "gflops"), {}) == Work(240, 9)
    assert work(case_of(dtype="float16"), {}) == Work(16)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("args.cuont", "Did you mean 'count'?"),
        ("nuemel(shapes.x)", "Did you mean 'numel'?"),
        ("1 +", "is not an expression"),
        ("1 }} {{ 2", "is not an expression"),
        ("1 / 0", "divides by zero"),
        ("-1", "must be from 0"),
        ("args.dtype", "must be a finite number"),
        ("dim(shapes.x, 3)", "names axis 3"),
        ("9 ** 9 ** 9 ** 9", "passes the limit"),
        ("pow(10, 10 ** 10)", "passes the limit"),
        ("'a' * 10 ** 12", "not a number"),
        ("[1] * 10 ** 12", "not a number"),
        ("'%99999999999d' % 1", "not a number"),
        ("range(10 ** 12) | list", "unknown function"),
        ("'a' | center(10 ** 12)", "uses more than"),
        ("''.__class__", "which has none"),
        ("args.__class__", "not defined"),
        ("args.keys()", "uses more than"),
        ("(" * 400 + "1" + ")" * 400, "nested too deeply"),
        ("1+" * 600 + "1", "past the limit of 1000"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_expression_is_refused_when_the_case_loads(value, words):
    with pytest.raises(InputError, match=r"case 'c': bench\.metrics\[0\]\.value: ") as caught:
        metered(value)
    assert words in str(caught.value)


def test_an_expression_can_fail_for_one_tunable_value():
    with pytest.raises(InputError, match="divides by zero"):
        work(metered("8 / (tunables.SPLITS - 1)"), {"SPLITS": 1})


ARITHMETIC = st.recursive(
    st.integers(-9, 99).map(str),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "//", "%", "<", "==", "and", "or"]), inner).map(
            " ".join
        ),
        inner.map("({})".format),
    ),
    max_leaves=6,
)


@given(ARITHMETIC)
def test_arithmetic_agrees_with_jinja(source):
    source = f"(1 * ({source})) | abs"
    try:
        want = SandboxedEnvironment().compile_expression(source)()
    except ZeroDivisionError:
        with pytest.raises(InputError, match="divides by zero"):
            metered(source)
    else:
        assert work(metered(source), {}).bytes == want


WORDS = [
    *"()[],.:|-*%~1",
    "**",
    "1e400",
    "0.5",
    "'a'",
    "args",
    "shapes.x",
    "dim",
    "min",
    "pow",
    "not",
    "in",
    "if",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS), max_size=8).map(" ".join))
def test_any_text_gives_a_number_or_a_message(source):
    try:
        assert work(metered(source), {}).bytes >= 0
    except InputError as error:
        assert "bench.metrics[0].value" in str(error)
