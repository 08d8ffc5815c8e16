import json

import pytest

from kconsole._cli.main import invoke
from kconsole._load.plugins.registry import load_registry
from support.plugin_files import edit, new_project, shell


@pytest.mark.parametrize(
    ("folder", "op"),
    [
        ("my-op", "my_op.MyOp"),
        ("2D Größe $x", "2d_groe_x.2DGroeX"),
        ("json", "json.Json"),
        ("kconsole-glu", "glu.Glu"),
    ],
)
def test_any_folder_name_gives_a_plugin_that_loads(tmp_path, folder, op):
    (tmp_path / folder / ".git").mkdir(parents=True)
    assert invoke(["new", str(tmp_path / folder)]) == 0
    assert len(load_registry([tmp_path / folder]).ops[op].variants) == 2


@pytest.mark.parametrize("folder", ["taken", "taken/README.md", "taken/README.md/below", "ops", "---"])
def test_nothing_is_overwritten_or_half_written(tmp_path, capsys, folder):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/README.md").write_text("mine")
    assert invoke(["new", str(tmp_path / folder)]) == 2
    assert capsys.readouterr().err.startswith("error: ")
    assert [p.read_text() for p in tmp_path.rglob("*") if p.name != "taken"] == ["mine"]


def test_it_passes_once_installed_and_a_path_then_stands_in_for_the_install(tmp_path):
    package = new_project(tmp_path / "my-op")
    pip = ["python", "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    installed = shell([*pip, "--target", "site", "./my-op"], tmp_path)
    assert installed.returncode == 0, installed.stdout
    edit(package / "scalar.wgsl.jinja", "abs(v)", "v")

    def statuses(*more):
        words = ["kconsole", "--op", "MyOp", "--variant", "all", "--check-only", "--json", "out.json", *more]
        done = shell(words, tmp_path, PYTHONPATH=str(tmp_path / "site"))
        results = json.loads((tmp_path / "out.json").read_text())["results"]
        assert "error:" not in done.stdout
        return done.returncode, {(result["variant"], result["status"]) for result in results}

    assert statuses() == (0, {("vector", "pass"), ("scalar", "pass")})
    assert statuses("--plugin", "my-op") == (1, {("vector", "pass"), ("scalar", "fail")})
