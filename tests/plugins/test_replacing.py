"""A plugin that was written before an op was built in keeps its name, its cases and its short name."""

import re
from pathlib import Path

import pytest

import kconsole_ops
from kconsole._load.cases.catalog import load_catalog
from kconsole._load.plugins.registry import load_registry
from kconsole._model.collection import RESERVED, collection_op
from kconsole._model.options import Selection
from support.plugin_files import edit, new_project

NAME, KIN = "ai.onnx.BitwiseAnd", "ai.onnx.Add"


def project_of(folder, name):
    package = new_project(folder / "my-op")
    for file in (package / "__init__.py", *(package / "cases").iterdir()):
        file.write_text(file.read_text().replace("my_op.MyOp", name))
    return folder / "my-op", package


def is_the_plugins(op):
    return [port.name for port in op.inputs] == ["x"]


@pytest.mark.parametrize("first", [NAME, KIN])
def test_a_plugins_op_replaces_the_built_in_one_and_its_cases(tmp_path, first):
    project, package = project_of(tmp_path, NAME)
    registry = load_registry([project])
    registry.op(first)
    catalog = load_catalog(Selection(ops=(NAME, KIN), presets=("all",)), registry)
    assert not (*registry.notices, *catalog.notices)
    assert is_the_plugins(registry.op(NAME)) and not is_the_plugins(registry.selected_op(NAME))
    assert {case.file.parent for case in catalog.cases if case.op == NAME} == {package / "cases"}
    assert any(case.op == KIN for case in catalog.cases)


def test_the_built_in_op_comes_back_where_the_plugin_is_refused(tmp_path):
    project, package = project_of(tmp_path, NAME)
    edit(package / "__init__.py", "ops=[OP],", f"ops=[OP], variants={{'{KIN}': [vector]}},")
    registry = load_registry([project])
    (notice,) = registry.notices
    assert "already has a variant" in notice.message
    assert not is_the_plugins(registry.op(NAME))


@pytest.mark.parametrize(("short", "domain"), [("BitwiseAnd", "mine"), ("Add", "ai.onnx")])
def test_a_short_name_is_the_plugins_unless_it_is_reserved(tmp_path, short, domain):
    registry = load_registry([project_of(tmp_path, f"mine.{short}")[0]])
    assert registry.op(short).name == registry.manifest().full_name(short) == f"{domain}.{short}"
    assert registry.op(f"ai.onnx.{short}").name == f"ai.onnx.{short}"


def test_a_folder_named_after_such_an_op_can_hold_the_cases_of_a_plugins(tmp_path):
    registry = load_registry([project_of(tmp_path, "mine.Own")[0]])
    (file := tmp_path / "BitwiseAnd" / "test.json").parent.mkdir()
    file.write_text('{"cases": [{"name": "a", "inputs": {"x": {"dtype": "float32", "shape": [4]}}}]}')
    catalog = load_catalog(Selection(paths=(file,), ops=("Own",)), registry)
    assert [case.id for case in catalog.cases] == ["mine.Own/test/a"]


def test_built_in_ops_select_by_names_that_no_plugin_can_take():
    sources = "".join(file.read_text() for file in Path(kconsole_ops.__file__).parent.rglob("*.py"))
    names = set(re.findall(r'problem\.select\(\s*"(.+?)"', sources))
    assert names and {n for n in names if collection_op(n) != n and f"ai.onnx.{n}" not in RESERVED} == set()
