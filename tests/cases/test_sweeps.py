import itertools
import json
import re
from pathlib import Path

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from kconsole._base.errors import Invalid
from kconsole._features.watch.affected import by_case_files
from kconsole._load.cases.catalog import load_catalog
from kconsole._load.cases.metrics import work
from kconsole._load.cases.sweeps import SweepQuota, expand
from kconsole._model.options import Selection
from support.case_files import raw_case, registry_of, values, write_cases

DOCS = Path(__file__).parents[2] / "docs/sweeps.md"


def swept(sweep, name="n$N", shape=("$N",), **keys):
    return raw_case(name, shape=shape, sweep=sweep, **keys)


def names(catalog):
    return [case.name for case in catalog.cases]


@pytest.fixture
def load(tmp_path):
    def load(*cases, **selection):
        path = write_cases(tmp_path / "bench.json", *cases, op="Copy")
        return load_catalog(Selection(paths=(path,), **selection), registry_of())

    return load


def test_axes_give_their_product_in_place_with_the_last_changing_fastest(load):
    sweep = {"T": ["float32", "int8"], "$comment": "Costs $5.", "N": "2^0..2^2"}
    catalog = load(raw_case("before"), swept(sweep, "$T-$N", dtype="$T"), raw_case("after"))
    grid = [(dtype, (n,)) for dtype in ("float32", "int8") for n in (1, 2, 4)]
    assert not catalog.notices
    assert names(catalog) == ["before", *(f"{dtype}-{n}" for dtype, (n,) in grid), "after"]
    assert [(c.inputs["x"].tensor.dtype, c.inputs["x"].tensor.shape) for c in catalog.cases[1:-1]] == grid


def test_points_set_values_of_any_type_and_vars_supply_the_rest(load):
    tensor = {"dtype": "float32", "shape": "$shape"}
    case = {"name": "$shape", "preset": "$preset", "inputs": {"x": tensor}, "outputs": {"y": tensor}}
    case |= {"attrs": "$attrs", "bench": {"primary": "$primary"}, "tunables": {"SPLITS": "${splits}"}}
    case["vars"] = {"preset": "model", "attrs": {}, "primary": False, "splits": 2}
    case["sweep"] = [
        {"shape": [2, 3], "preset": "smoke", "attrs": {"axis": 0}, "primary": True, "splits": 7},
        {"shape": [5]},
    ]
    catalog = load(case)
    assert not catalog.notices
    assert [(c.name, c.preset, c.attrs.get("axis", -1), c.primary, c.tunables) for c in catalog.cases] == [
        ("2x3", "smoke", 0, True, {"SPLITS": 7}),
        ("5", "model", -1, False, {"SPLITS": 2}),
    ]


@pytest.mark.parametrize(
    ("value", "text"),
    [(4, "4"), (4.0, "4"), (-0.5, "-0.5"), (1e-6, "1e-06"), (True, "true"), ("1.0", "1.0"), ("$V", "$V")],
)
def test_a_value_within_text(value, text):
    ((_, case),) = expand({"name": "${V}x$V.$$V", "sweep": {"V": [value]}}, SweepQuota())
    assert case["name"] == f"{text}x{text}.$V"


def test_a_dollar_means_nothing_in_keys_in_comments_or_without_a_sweep(tmp_path):
    data = {"data": {"kind": "cycle", "values": {"$ref": "#/fixtureArrays/ones"}}}
    cases = raw_case("$N $$ $", vars={"N": 1}), swept({"N": [2]}, x=data, **{"$comment": "$M $"})
    path = write_cases(tmp_path / "bench.json", *cases, op="Copy", fixtureArrays={"ones": [1]})
    catalog = load_catalog(Selection(paths=(path,)), registry_of())
    assert names(catalog) == ["$N $$ $", "n2"] and not catalog.notices


@pytest.mark.parametrize("expression", ["args.N * args.cost", "args['N'] * args[\"cost\"]", "$N * $cost"])
def test_metrics_see_the_variables_and_count_as_a_use(load, expression):
    bench = {"metrics": [{"type": "gflops", "value": expression}]}
    catalog = load(swept([{"N": 2, "cost": 10}, {"N": 3, "cost": 100}], bench=bench))
    assert [work(case, {}).flops for case in catalog.cases] == [20, 300]


def test_selection_sees_the_expanded_cases(load):
    case = swept([{"N": 1, "P": "smoke"}, {"N": 12, "P": "model"}, {"N": 2, "P": "model"}], preset="$P")
    assert names(load(case, presets=("model",))) == ["n12", "n2"]
    assert names(load(case, pattern="n1")) == ["n1", "n12"]
    assert names(load(case, pattern="test.ops.Copy/bench/n1")) == ["n1"]


def test_a_save_affects_only_the_points_that_it_changes(load):
    before = load(swept([{"N": 1, "S": 1}, {"N": 2, "S": 1}], x={"seed": "$S"})).cases
    after = load(swept([{"N": 3, "S": 1}, {"N": 1, "S": 1}, {"N": 2, "S": 9}], x={"seed": "$S"})).cases
    assert by_case_files([after[0].file], before, after) == {f"test.ops.Copy/bench/n{n}" for n in (2, 3)}


MEGABYTE = "m" * 2**20
FAULTS = [
    (swept("N"), "sweep: must be a table of axes or a list of points, not 'N'."),
    (swept({}), "sweep: is empty."),
    (swept([]), "sweep: is empty."),
    (swept([[1, 2]]), "sweep[0]: must be a table"),
    (swept({"N": []}), "sweep.N: is empty"),
    (swept({"N": 4}), "sweep.N: must be a list of values"),
    (swept({"N": "256..1024"}), 'sweep.N: must be a list of values, or powers of two as in "2^10..2^24"'),
    (swept({"N": "2^4..2^2"}), "sweep.N: must be a range that rises"),
    (swept({"N": "2^4..2^999999999"}), "sweep.N: must be a range that rises, to at most 2^63"),
    (swept({"$N": [1]}), "sweep.$N: cannot name a variable"),
    (swept({"N": [1]}, vars=[1]), "vars: must be a table"),
    (swept({"N": [1]}, shape=["$n"]), "inputs.x.shape[0]: the variable 'n' is unknown. Did you mean 'N'?"),
    (swept({"N": [1]}, "$Nx4"), "name: the variable 'Nx4' is unknown. Write ${N} where text follows."),
    (swept({"N": [1]}, "n${N"), "name: 'n${N' has a $ that starts no variable."),
    (swept({"N": [1], "T": ["int8"]}), "sweep: the variable 'T' is not used."),
    (swept([{"N": 1}, {"n": 2}], vars={"N": 2}), "sweep: the variable 'n' is not used."),
    (swept([{"N": 1}, {}]), "sweep[1].N: is missing."),
    (swept({"N": [1, 2]}, "c"), "name: two points of the sweep are both named 'c'. They differ in N."),
    (swept({"N": [1, 1]}), "name: two points of the sweep are both named 'n1'. They are the same point."),
    (swept({"N": [{}]}), "name: $N is {}, which cannot be part of a text."),
    (swept({"N": [1]}, 7), "name: must be text, not 7."),
    ({"sweep": {"N": [1]}}, "name: is missing."),
    (swept([{"N": 1}] * 10_001), "sweep: has 10,001 points, which passes the limit of 10,000 cases"),
    (swept(dict.fromkeys("NOPQRSTU", "2^0..2^9")), "sweep: has 100,000,000 points"),
    (swept({f"v{i}": [1] for i in range(65)}), "sweep: has 65 variables, past the limit of 64."),
    (swept([{f"v{i}": 1} for i in range(65)]), "sweep: has 65 variables, past the limit of 64."),
    (swept({"N": [1]}, shape=["$N"] * 500), "sweep: its case has more $ signs than the limit of 1,000."),
    (swept({"N": "2^0..2^20"}, provenance={"notes": MEGABYTE}), "sweep: expands past"),
    (swept({"N": [1], "V": [MEGABYTE]}, provenance={"notes": "$V" * 900}), "sweep: expands past"),
    (swept([{"N": 1}], vars={"V": MEGABYTE}, provenance={"notes": "$V" * 900}), "sweep: expands past"),
]


@pytest.mark.parametrize(("case", "message"), FAULTS, ids=[message[:40] for _, message in FAULTS])
def test_a_fault_names_its_place_and_costs_only_its_sweep(load, tmp_path, case, message):
    catalog = load(raw_case("before"), case, swept({"N": [8, 9]}))
    (notice,) = catalog.notices
    name = f", {case['name']!r}" if isinstance(case.get("name"), str) else ""
    assert notice.kind == "input"
    assert notice.message.startswith(f"{tmp_path / 'bench.json'}: cases[1]{name}: {message}")
    assert names(catalog) == ["before", "n8", "n9"]


def test_the_limits_hold_for_the_sweeps_of_a_file_together(load):
    many = [swept({"N": list(range(size))}, f"{size}-$N") for size in (9_998, 3, 2)]
    catalog = load(*many, pattern="2-1")
    assert names(catalog) == ["2-1"] and "Earlier sweeps have 9,998." in catalog.notices[0].message
    large = [swept({"N": "2^0..2^9"}, f"{name}$N", provenance={"notes": MEGABYTE}) for name in "ab"]
    catalog = load(*large)
    assert len(catalog.cases) == 10 and "'b$N': sweep: expands past" in catalog.notices[0].message


def test_a_broken_sweep_is_reported_wherever_it_might_have_been_selected(load):
    cases = raw_case("good", preset="smoke"), swept({"N": []}, preset="model")
    assert not load(*cases, presets=("smoke",)).notices
    assert "is empty" in load(*cases, pattern="n4").notices[0].message
    assert "is empty" in load(swept({"N": []}, preset="$N"), presets=("smoke",)).notices[0].message


def test_a_fault_of_some_points_is_said_once_and_costs_only_those(load):
    catalog = load(swept({"T": ["flaot32", "int8"], "N": [1, 2, 3]}, "$T-$N", dtype="$T"), {})
    assert names(catalog) == ["int8-1", "int8-2", "int8-3"]
    nameless, misspelt = sorted(notice.message.partition("bench.json: ")[2] for notice in catalog.notices)[
        ::-1
    ]
    assert misspelt.startswith("case 'flaot32-1' and 2 more: inputs.x.dtype: 'flaot32' is unknown.")
    assert nameless == "cases[1]: name: is missing."


@pytest.mark.parametrize(
    ("once", "field"), [('"N": [1]', "sweep.N"), ('"name": "n$N"', "name"), ('"shape": ["$N"]', "x.shape")]
)
def test_a_key_given_twice_is_still_a_fault(tmp_path, once, field):
    path = write_cases(tmp_path / "bench.json", swept({"N": [1]}), op="Copy")
    path.write_text(path.read_text().replace(once, f"{once}, {once}", 1))
    (notice,) = load_catalog(Selection(paths=(path,)), registry_of()).notices
    assert notice.message.endswith(f"{field}: is given twice.")


@pytest.mark.parametrize(
    ("value", "message"), [("0x" + "f" * 5000, "a huge number"), ("2024-01-01", "cannot be part of a text")]
)
def test_values_that_only_toml_has(tmp_path, value, message):
    path = tmp_path / "bench.toml"
    path.write_text(tomlkit.dumps({"op": "Copy", "cases": [swept({"N": [77]})]}).replace("77", value))
    (notice,) = load_catalog(Selection(paths=(path,)), registry_of()).notices
    assert message in notice.message


def test_the_examples_in_the_docs(tmp_path, registry):
    section = DOCS.read_text().partition("## In a case file")[2].partition("\n## ")[0]
    found = {}
    for language, text in re.findall(r"```(\w+)\n(.*?)```", section, re.DOTALL):
        path = tmp_path / f"bench.{language}"
        path.write_text(text)
        catalog = load_catalog(Selection(paths=(path,)), registry)
        assert not catalog.notices
        found[language] = names(catalog)
    assert found["json"] == [f"float{bits}-{2**n}" for bits in (32, 16) for n in range(10, 25)]
    assert found["toml"] == ["logits-64x50257", "scores-12x512x512", "classes-4x21x4096"]


def some(elements):
    return st.lists(elements, min_size=1, max_size=3, unique=True)


@given(some(st.integers(0, 9)), some(st.sampled_from(["float16", "int32", "uint8"])), some(st.integers(0, 8)))
def test_axes_and_points_equal_the_cases_written_out(extents, dtypes, axes):
    def case(n, dtype, axis):
        return raw_case(
            f"{dtype}-{n}-{axis}", dtype, [2, n], values(axis, kind="cycle"), attrs={"axis": axis}
        )

    grid = list(itertools.product(extents, dtypes, axes))
    points = [dict(zip("NTA", point, strict=True)) for point in grid]
    written = [(point, case(*point.values()) | {"vars": point}) for point in points]
    for sweep in ({"N": extents, "T": dtypes, "A": axes}, points):
        assert expand(case("$N", "$T", "${A}") | {"sweep": sweep}, SweepQuota()) == written


WORDS = st.sampled_from(["N", "M", "$N", "${M}x$N", "$", "$$", "2^1..2^2", "$comment"])
ANYTHING = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
AXES = st.fixed_dictionaries({"N": st.lists(ANYTHING, min_size=1, max_size=3)})


@given(AXES | ANYTHING, ANYTHING)
def test_any_sweep_is_refused_or_expands_within_what_it_was_charged(sweep, attrs):
    raw = {"name": "n$N", "attrs": attrs, "vars": {"M": [1, 2]}, "sweep": sweep}
    written, budget = repr(raw), SweepQuota()
    try:
        cases = [case for _, case in expand(raw, budget)]
    except Invalid as fault:
        assert fault.field.startswith(("name", "attrs", "sweep"))
    else:
        assert len({case["name"] for case in cases}) == len(cases) == SweepQuota().cases - budget.cases
        assert sum(len(json.dumps(case)) for case in cases) <= SweepQuota().bytes - budget.bytes
    assert repr(raw) == written
