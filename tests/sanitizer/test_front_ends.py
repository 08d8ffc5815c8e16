"""The sanitizer from the command line, from a script and from pytest."""

import json
import shlex
from xml.etree import ElementTree

import pytest

import kconsole as kc
from kconsole._cli.main import invoke
from support.case_files import write_cases
from support.hidden_faults import FOLDER, PLUGIN, raw
from support.plugin_files import edit, new_project, shell

pytestmark = pytest.mark.slow


@pytest.fixture
def cases(tmp_path):
    return write_cases(tmp_path / "copy.test.json", raw(), op="test.Copy")


def test_a_finding_is_in_the_report_the_result_file_and_junit(cases, tmp_path, capsys):
    words = [cases, "--plugin", PLUGIN, "--variant", "race_read_after_write", "--check-only", "--lanes", 8]
    assert invoke(list(map(str, [*words, "--json", tmp_path / "r.json", "--junit", tmp_path / "r.xml"]))) == 1
    [result] = json.loads((tmp_path / "r.json").read_text())["results"]
    [finding] = result["findings"]
    assert (result["status"], result["lanes"]) == ("fail", [8])
    assert finding == {**finding, "kind": "race", "file": str(FOLDER / "race.wgsl.jinja"), "line": 5}
    line = "{file}:{line}: {kind}: {message}".format(**finding)
    assert capsys.readouterr().out.count(line) == 1
    assert line in ElementTree.parse(tmp_path / "r.xml").find(".//failure").text
    assert invoke(shlex.split(result["reproduce"])[1:]) == 1
    assert line in capsys.readouterr().out


def test_the_simulator_needs_no_adapter(cases, tmp_path):
    nothing = {
        "VK_DRIVER_FILES": "none",
        "VK_ICD_FILENAMES": "none",
        "__EGL_VENDOR_LIBRARY_FILENAMES": "none",
    }
    words = ["kconsole", cases, "--plugin", PLUGIN, "--variant", "lanes_needs_eight_or_more"]
    assert shell(words, tmp_path, **nothing).returncode == 3
    assert shell([*words, "--adapter", "simulator"], tmp_path, **nothing).returncode == 0
    done = shell([*words, "--adapter", "simulator", "--sanitize"], tmp_path, **nothing)
    assert done.returncode == 1 and "lanes.wgsl.jinja:6: lanes: " in done.stdout


def test_the_simulator_refuses_to_tune(cases, capsys):
    assert invoke(["tune", str(cases), "--plugin", str(PLUGIN), "--adapter", "simulator"]) == 2
    assert "the simulator times nothing" in capsys.readouterr().err


def test_a_bad_subgroup_size_is_refused():
    for lanes in (12, "32", [4, 256]):
        with pytest.raises(kc.KconsoleError, match="lanes must be one of"):
            kc.run(op="Neg", lanes=lanes)


@pytest.fixture
def package(tmp_path):
    """A new project, whose scalar kernel reads one element too far, and has a line that never runs."""
    package = new_project(tmp_path / "my-op")
    unreached = "if (params.alpha == 123.0) {\n return;\n }"
    line = edit(package / "scalar.wgsl.jinja", "    store_y(", f"_ = load_x(i + 1u); {unreached}\n store_y(")
    return package, line


def test_the_probe_takes_a_small_set_tells_what_never_ran_and_shrinks_a_finding(package):
    folder, line = package
    run = kc.run(op="MyOp", plugin=folder.parents[1], preset="probe", sanitize=True, adapter="simulator")
    assert len({result.id for result in run.results}) <= 8
    assert {result.variant for result in run.results} == {"vector", "scalar"}
    assert {result.variant for result in run.results if result.status != "pass"} == {"scalar"}
    failure = next(result for result in run.results if result.findings and "float32" in result.name)
    assert [(f.kind, f.line) for f in failure.findings] == [("out-of-bounds", line)]
    assert "Smallest failing case: x float32[1]" in failure.reason
    [coverage] = run.warnings
    assert coverage.endswith(f"These never ran:\n  {folder / 'scalar.wgsl.jinja'}:{line + 1}")


def test_the_pytest_helper_fails_on_a_finding(package, tmp_path):
    folder, line = package
    (tmp_path / "test_both.py").write_text(
        "from kconsole.testing import case_tests\n"
        "test_plain = case_tests('my-op', preset='smoke')\n"
        "test_sanitised = case_tests('my-op', preset='smoke', sanitize=True)\n"
    )
    output = shell(
        ["pytest", "-rA", "-p", "no:cacheprovider", "-c", "/dev/null", "test_both.py"], tmp_path
    ).stdout
    verdicts = {(row.split()[0], "test_plain" in row) for row in output.splitlines() if "::test_" in row}
    assert ("FAILED", False) in verdicts and ("FAILED", True) not in verdicts and ("PASSED", True) in verdicts
    assert f"{folder / 'scalar.wgsl.jinja'}:{line}: out-of-bounds: " in output
