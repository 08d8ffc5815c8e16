import json
import re
from pathlib import Path

import pytest
import tomlkit

from kconsole._base.errors import InputError
from kconsole._load.cases.catalog import find_case, load_catalog
from kconsole._load.cases.data import make_inputs
from kconsole._model.options import RunOptions, Selection
from support.case_files import COPY, NEGATE, make_op, raw_case, registry_of, values, write_cases


def load(*paths, registry=None, **selection):
    return load_catalog(Selection(paths=paths, **selection), registry or registry_of())


def ids(catalog):
    return [case.id.removeprefix("test.ops.") for case in catalog.cases]


def only_notice(catalog, kind="input"):
    (notice,) = catalog.notices
    assert notice.kind == kind
    return str(notice)


@pytest.fixture
def tree(tmp_path):
    copies = raw_case("a1", preset="smoke"), raw_case("a12", preset="all"), raw_case("B[2]")
    write_cases(tmp_path / "test.ops.Copy/build/webgpu/bench.json", *copies)
    write_cases(tmp_path / "test.ops.Copy/more.test.json", raw_case("a1", preset="smoke"), op="Negate")
    for ignored in (
        ".git/test.json",
        "manifest.json",
        "latest.json",
        "env/test.json",
        "env/pyvenv.cfg",
        "._a.test.json",
    ):
        write_cases(tmp_path / ignored, "not a case")
    (tmp_path / "loop").symlink_to(tmp_path)
    return tmp_path


A1, A12, B, NEGATED = "Copy/bench/a1", "Copy/bench/a12", "Copy/bench/B[2]", "Negate/more.test/a1"


@pytest.mark.parametrize(
    ("selection", "want"),
    [
        ({}, [NEGATED, A1, A12, B]),
        ({"presets": ("smoke", "default")}, [NEGATED, A1, B]),
        ({"ops": ("Copy",)}, [A1, A12, B]),
        ({"pattern": "a1"}, [NEGATED, A1, A12]),
        ({"pattern": "b[2]"}, [B]),
        ({"pattern": "a?2"}, [A12]),
        ({"pattern": "Negate/"}, [NEGATED]),
        ({"pattern": f"test.ops.{A1}"}, [A1]),
    ],
)
def test_selection(tree, selection, want):
    catalog = load(tree, tree / "test.ops.Copy", **selection)
    assert (ids(catalog), catalog.notices, catalog.probe_ops) == (want, (), ())


def test_bundled_cases_default_to_smoke_but_a_whole_id_picks_any(tree):
    registry = registry_of(roots=[tree])
    assert ids(load(registry=registry)) == [NEGATED, A1]
    assert ids(load(registry=registry, pattern=f"test.ops.{B}")) == [B]
    assert "There are 1 in default" in only_notice(load(registry=registry, pattern="B"))


def test_the_probe_takes_the_selected_ops(tree):
    assert load(presets=("probe",)).probe_ops == (COPY.name, NEGATE.name)
    assert load(presets=("probe",), ops=("Negate",)).probe_ops == (NEGATE.name,)
    assert load(tree / "test.ops.Copy/build", presets=("probe",)).probe_ops == (COPY.name,)


@pytest.mark.parametrize(
    ("selection", "near"), [({"ops": ("Cpoy",)}, "test.ops.Copy"), ({"presets": ("smoek",)}, "smoke")]
)
def test_an_unknown_op_or_preset_gets_a_suggestion(tree, selection, near):
    with pytest.raises(InputError, match=f"Did you mean '{near}'"):
        load(tree, **selection)


def test_a_file_without_an_op_takes_the_option_or_names_the_three_ways(tmp_path):
    file = write_cases(tmp_path / "anything.txt", raw_case())
    assert ids(load(file, ops=("Negate",))) == ["Negate/anything/c"]
    assert re.search(r'"op" key.*folder.*--op', only_notice(load(file)))


def test_the_folder_of_an_unknown_op_is_not_taken_for_another(tmp_path):
    write_cases(tmp_path / "test.ops.Copy/com.vendor.Conv/test.json", raw_case(), raw_case("d"))
    write_cases(tmp_path / "test.ops.Copy/test.json", raw_case())
    assert "unknown op 'com.vendor.Conv'" in only_notice(load(tmp_path))
    catalog = load(tmp_path, ops=("Copy",))
    assert (ids(catalog), catalog.notices) == (["Copy/test/c"], ())


def test_a_bad_case_stops_no_other_and_is_reported_only_when_selected(tmp_path):
    cases = raw_case("first"), raw_case("bad", x=values(1), preset="edge"), raw_case("last")
    file = write_cases(tmp_path / "test.json", *cases, op="Copy")
    assert ids(load(file)) == ["Copy/test/first", "Copy/test/last"]
    assert only_notice(load(file)).startswith(f"{file}: case 'bad': inputs.x.data.values: ")
    assert load(file, presets=("default",)).notices == load(file, pattern="st").notices == ()


@pytest.mark.parametrize("bad", [7, {"inputs": {}}, raw_case(name=7), raw_case(preset=["smoke"])])
def test_a_case_that_cannot_be_told_apart_is_reported_under_any_selection(tmp_path, bad):
    file = write_cases(tmp_path / "test.json", raw_case("cc"), bad, op="Copy")
    catalog = load(file, pattern="c", presets=("default",))
    assert ids(catalog) == ["Copy/test/cc"] and re.search(r"cases\[1\]|case 'c'", only_notice(catalog))


def test_one_id_twice_names_both_files(tmp_path):
    first, second = (write_cases(tmp_path / name / "test.json", raw_case(), op="Copy") for name in "ab")
    message = only_notice(load(tmp_path))
    assert str(first) in message and str(second) in message


def test_what_many_cases_share_is_said_once(tmp_path):
    file = write_cases(tmp_path / "test.json", *(raw_case(name, tolerence=1) for name in "abc"), op="Copy")
    assert "case 'a' and 2 more: tolerence:" in only_notice(load(file), "warning")
    broken = registry_of(make_op(shapes=lambda inputs, attrs: 1 / 0))
    assert "ZeroDivisionError" in only_notice(load(file, registry=broken), "plugin")


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        (
            "test.json",
            b'{"cases": [\n{,}]}',
            "is not valid JSON: Expecting property name .* line 2, column 2",
        ),
        ("test.json", b"", "it is empty"),
        ("test.json", b"[]", "must hold a table"),
        ("test.json", b'{"Cases": []}', "cases: is missing. Is 'Cases' meant"),
        ("test.json", b'{"cases": [], "cases": []}', "cases: is given twice"),
        ("test.json", b'{"cases":\n"caf\xe9"}', "line 2 is not utf-8 text"),
        ("test.json", b"[" * 33 + b"]" * 33, "limit of 32 levels"),
        ("test.json", b"[" * 10**5, "limit of 32 levels"),
        ("test.json", b"1" * 5000, "is not valid JSON"),
        ("test.toml", b"a = " + b"[" * 10**4, "limit of 32 levels"),
        ("test.toml", b"\ncases = [1,", "is not valid TOML"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_gets_one_message(tmp_path, name, content, words):
    write_cases(tmp_path / "bench.json", raw_case(), op="Copy")
    (tmp_path / name).write_bytes(content)
    catalog = load(tmp_path)
    assert ids(catalog) == ["Copy/bench/c"]
    assert re.match(f"{re.escape(str(tmp_path / name))}: .*{words}", only_notice(catalog))


def test_paths_that_give_nothing(tmp_path):
    assert "holds no case file" in only_notice(load(tmp_path))
    assert "cannot be read" in only_notice(load(tmp_path / "gone.json"))
    with (tmp_path / "huge.json").open("wb") as stream:
        stream.truncate(64 * 2**20 + 1)
    assert "limit of 64 MiB" in only_notice(load(tmp_path / "huge.json"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("suffix", ["json", "toml"])
def test_encodings_and_line_endings_change_nothing(tmp_path, encoding, suffix):
    x = {"data": {"kind": "values", "values": {"$ref": "#/fixtureArrays/a~1b"}}}
    document = {
        "op": "Copy",
        "fixtureArrays": {"a/b": [1, 2.5, "Infinity", 4]},
        "cases": [raw_case("größe", x=x)],
    }
    text = json.dumps(document, indent=1, ensure_ascii=False) if suffix == "json" else tomlkit.dumps(document)
    (tmp_path / f"test.{suffix}").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    (case,) = load(tmp_path).cases
    assert case.name == "größe" and make_inputs(case, COPY)["x"].tolist() == [1, 2.5, float("inf"), 4]
    assert case.raw["inputs"]["x"]["data"]["values"] == [1, 2.5, "Infinity", 4]


def test_minus_zero_keeps_its_sign(tmp_path):
    file = write_cases(tmp_path / "test.json", raw_case(shape=(), x=values(-0.0)), op="Copy")
    file.write_text(file.read_text().replace("-0.0", "-0"))
    assert make_inputs(load(file).cases[0], COPY)["x"].view("uint32") == 1 << 31


def test_a_case_has_its_own_tunable_space_or_that_of_its_file(tmp_path):
    cases = raw_case("a"), raw_case("b", tunableSpace={"OTHER": [3]})
    file = write_cases(tmp_path / "test.json", *cases, op="Copy", tunableSpace={"SPLITS": [1, 2]})
    assert [case.space for case in load(file).cases] == [{"SPLITS": (1, 2)}, {"OTHER": (3,)}]


def test_find_case(tree):
    cases = load(tree).cases
    assert find_case("Copy/bench/a1", cases).name == "a1"
    assert find_case("negate", cases).op == NEGATE.name
    with pytest.raises(InputError, match="matches 2 cases"):
        find_case("a1", cases)
    with pytest.raises(InputError, match="Did you mean 'a12'"):
        find_case("a122", cases)


def test_the_example_in_the_docs_passes(tmp_path, registry, engine):
    page = (Path(__file__).parents[2] / "docs/cases.md").read_text("utf-8")
    (tmp_path / "test.json").write_text(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])
    catalog = load(tmp_path, registry=registry)
    assert catalog.notices == ()
    assert [r.status for r in engine.results(catalog.cases, RunOptions(sampling=None))] == ["pass", "pass"]
