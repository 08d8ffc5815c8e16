"""Messages that name the true cause: slips of typing, missing ops, and unknown names in bulk."""

import difflib
from pathlib import Path

import pytest

from kconsole._base.errors import InputError
from kconsole._base.files import read_json, read_toml
from kconsole._load.cases.catalog import load_catalog
from kconsole._model.manifest import full_name
from kconsole._model.options import Selection
from support.case_files import case_of, raw_case, registry_of, write_cases


@pytest.mark.parametrize(
    ("text", "cause", "line"),
    [
        ('// mine\n{"a": 1}', "no comments", 1),
        ('{\n"a": 1, // one\n"b": 2}', "no comments", 2),
        ('{"a": /* one */ 1}', "no comments", 1),
        ('{"a": 1}\n# the end', "no comments", 2),
        ('{"a": 1,}', "no trailing comma", 1),
        ('{"a": [1, 2,\r\n  ]}', "no trailing comma", "[12]"),
        ("{\u201ca\u201d: 1}", "curly quote", 1),
        ('{"a": \u2018b\u2019}', "curly quote", 1),
        ('{"a\u201d: "b"}', "curly quote", 1),
        ('{"a": "b\u201d\n}', "curly quote", 1),
        ('```json\n{"a": 1}\n```', "code fence", 1),
        ("{'a': 1}", "double quotes", 1),
        ('{"a": True}', "small letters", 1),
        ('{"a":\u00a01}', "no-break", 1),
        ('{"a": "it\u2019s // fine,]" "b": 2}', "Expecting ','", 1),
        ('{"a": [1,, 2]}', "Expecting value", 1),
    ],
)
def test_a_slip_in_json_is_named(text, cause, line):
    with pytest.raises(InputError, match=f"is not valid JSON: .*{cause}.* \\(at line {line},"):
        read_json(Path("f.json"), text.encode())


def test_a_curly_quote_in_toml_is_named():
    with pytest.raises(InputError, match=r"is not valid TOML: a curly quote .* line 2, column 5"):
        read_toml(Path("f.toml"), "# mine\na = \u201cb\u201d".encode())


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ai.onnx.GreaterOrEqual", "^ai.onnx.GreaterOrEqual is an op of .* that no plugin provides"),
        ("matmulnbits", "^com.microsoft.MatMulNBits is an op of"),
        ("com.microsoft.Gelu", "^com.microsoft.Gelu is an op of"),
        ("Greatr", "Did you mean 'ai.onnx.Greater'"),
        ("gelu", "Did you mean 'ai.onnx.Gelu'"),
    ],
)
def test_a_missing_op_is_told_from_a_misspelt_one(name, words):
    with pytest.raises(InputError, match=words) as caught:
        full_name(name, ["ai.onnx.Greater", "ai.onnx.Gelu"])
    assert ("Did you mean" in str(caught.value)) == ("Did you mean" in words)


@pytest.fixture
def searched(monkeypatch):
    """The number of names in each search for the nearest one."""
    sizes, search = [], difflib.get_close_matches

    def counting(word, names, n):
        sizes.append(len(names))
        return search(word, list(names)[:5], n)

    monkeypatch.setattr(difflib, "get_close_matches", counting)
    return sizes


def test_only_the_first_of_many_unknown_references_get_a_hint(tmp_path, searched):
    def case(index):
        return raw_case(
            f"c{index}", x={"data": {"kind": "cycle", "values": {"$ref": "#/fixtureArrays/aray0"}}}
        )

    arrays = {f"array{index}": [1] for index in range(1000)}
    file = write_cases(tmp_path / "test.json", *map(case, range(100)), op="Copy", fixtureArrays=arrays)
    notices = load_catalog(Selection(paths=(file,)), registry_of()).notices
    assert len(notices) == 100
    assert notices[0].message.endswith("'aray0' is unknown. Did you mean 'array0'?")
    assert sum(searched) < 10_000


def test_a_name_that_has_a_default_is_not_searched_for(searched):
    case_of(vars={"n": 1}, bench={"metrics": [{"type": "gflops", "value": "args.m | default(2)"}]})
    assert not searched


def test_arguments_of_other_kernels_draw_no_warning(tmp_path):
    case = raw_case(args={"M": 4, "inFeatures": 8, "axs": 0}, provenance={"model": "m"})
    skipped = {"name": "s", "inputs": {"other": {}}, "skipGpu": {"reason": "why"}}
    file = write_cases(tmp_path / "test.json", case, skipped, op="Copy")
    catalog = load_catalog(Selection(paths=(file,)), registry_of())
    assert [case.skip for case in catalog.cases] == [None, "why"]
    (warning,) = catalog.notices
    assert "args.axs" in warning.message
