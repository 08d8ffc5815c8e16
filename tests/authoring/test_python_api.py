import dataclasses
import inspect
import re

import pytest

import kconsole as kc
from support.case_files import raw_case, write_cases
from support.plugin_files import ROOT, edit, new_project, shell

pytestmark = pytest.mark.slow


def test_run_returns_typed_results_and_sees_edits(tmp_path, capfd):
    package = new_project(tmp_path / "my-op")
    arguments = {"plugin": tmp_path / "my-op", "op": "MyOp", "tunables": {"WORKGROUP_SIZE": 64}}
    run = kc.run(k="pinned", **arguments)
    (result,) = run.results
    assert run.ok and run.adapter and isinstance(result, kc.Result)
    assert (result.status, result.variant, result.tunables) == ("pass", "vector", {"WORKGROUP_SIZE": 64})
    assert result.gbps == pytest.approx(32 / result.time_us / 1e3)

    edit(package / "cases/test.json", "[7, 1001]", "[7, 1002]")
    run = kc.run(package / "cases", check_only=True, **arguments)
    assert [(r.status, r.time_us) for r in run.results] == [("pass", None)] * 2
    assert not run.ok and "outputs.y.shape" in run.errors[0]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "arguments",
    [
        {"op": "Tahn"},
        {"variant": "none_such"},
        {"tunables": {"X": 1}},
        {"cache": "warm"},
        {"timeout": 0},
        {"adapter": "none such"},
    ],
)
def test_run_raises_at_a_bad_argument(arguments):
    with pytest.raises(kc.KconsoleError):
        kc.run(**{"op": "Tanh"} | arguments)


def test_the_import_stays_light(tmp_path):
    code = "import sys, kconsole; print({'numpy', 'jinja2', 'wgpu', 'textual', 'pytest'} & set(sys.modules))"
    assert shell(["python", "-c", code], tmp_path).stdout == "set()\n"


def test_the_reference_names_all_of_the_api():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    named = {word for code in re.findall(r"`([^`\n]+)`", page) for word in re.findall(r"\w+", code)}
    declared = (kc.Family, kc.Op, kc.Port, kc.Tunable, kc.Tolerance, kc.Pass, kc.Problem, kc.Tensor, kc.Run)
    fields = {field.name for kind in declared for field in dataclasses.fields(kind) if field.name[0] != "_"}
    assert {*kc.__all__, *fields, *inspect.signature(kc.run).parameters} - named == set()


def outcomes(folder, *arguments):
    done = shell(["pytest", "-rA", "-p", "no:cacheprovider", "-c", "/dev/null", *arguments], folder)
    return {
        name: verdict for verdict, name in re.findall(r"(?m)^([A-Z]+) \S+?\[(\S+)\]", done.stdout)
    }, done.stdout


def test_the_pytest_helper_fails_wrong_variants_bad_cases_and_broken_plugins(tmp_path):
    package = new_project(tmp_path / "my-op")
    edit(package / "scalar.wgsl.jinja", "params.alpha * ", "")
    edit(package / "cases/test.json", "[256, 1024]", "[256, -1]")
    write_cases(package / "cases/bench.json", raw_case("no_kernel", dtype="bool"), op="MyOp")
    edit(new_project(tmp_path / "broken") / "__init__.py", "HERE =", "1 / 0\nHERE =")
    (tmp_path / "broken/tests/test_cases.py").rename(tmp_path / "broken/tests/test_broken.py")
    verdicts, output = outcomes(tmp_path, "my-op", "broken")
    assert verdicts == {
        "my_op.MyOp/test/f16_odd": "PASSED",
        "my_op.MyOp/test/pinned": "FAILED",
        "bad-input": "FAILED",
        "bad-plugin": "FAILED",
    }
    assert "1 skipped" in output and "--variant scalar" in output and "ZeroDivisionError" in output


def test_the_examples_pass_their_own_tests(tmp_path):
    verdicts, output = outcomes(tmp_path, str(ROOT / "examples"))
    assert list(verdicts.values()) == ["PASSED"] * 6, output
