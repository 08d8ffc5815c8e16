"""The sanitizer on shaders with their own declarations."""

import shutil

import pytest

import kconsole as kc
from kconsole._model.options import LANES
from support.kernels import EXAMPLES, write_leaky
from support.plugin_files import edit, shell

OPS = {"rms_norm": "RMSNormalization", "tiled_matmul": "MatMul", "sum": "ReduceSum"}
FAULTS = {
    "rms_norm": (
        "out-of-bounds",
        "sums[local] = sum;",
        "sums[local] = sum + select(0.0, weight[local], false);",
    ),
    "tiled_matmul": ("race", "tileA[at(lid.y, lid.x)] = a;", "tileA[at(lid.y, lid.x)] = a; _ = tileA[0];"),
    "sum": (
        "uninitialised",
        "partials[ids.group.x] = sum;",
        "_ = partials[ids.group.x]; partials[ids.group.x] = sum;",
    ),
}


@pytest.fixture
def examples(tmp_path):
    return shutil.copytree(EXAMPLES, tmp_path / "examples")


@pytest.mark.slow
@pytest.mark.parametrize("name", OPS)
def test_an_example_is_clean_on_the_probe_and_a_planted_fault_is_found(examples, name):
    shader, (kind, old, new) = examples / f"{name}.wgsl", FAULTS[name]
    keywords = {"op": OPS[name], "variant": name, "sanitize": True, "check_only": True}
    clean = kc.run(shader, preset="probe", **keywords)
    assert {(result.lanes, result.findings) for result in clean.results} == {(LANES, ())}
    line = edit(shader, old, new)
    found = {
        (f.kind, f.file, f.line) for result in kc.run(shader, **keywords).results for f in result.findings
    }
    assert found == {(kind, str(shader), line)}


def test_the_pytest_helper_takes_a_kernel_file(tmp_path):
    write_leaky(tmp_path, ("    if (id.x <", "    _ = src[id.x];\n    if (id.x <"))
    (tmp_path / "test_leaky.py").write_text(
        "from kconsole.testing import case_tests\n"
        "test_plain = case_tests('leaky.kernel.toml', preset='default')\n"
        "test_sanitised = case_tests('leaky.wgsl', preset='default', lanes=32)\n"
        "test_absent = case_tests('absent.wgsl')\n"
    )
    output = shell(
        ["pytest", "-rA", "-p", "no:cacheprovider", "-c", "/dev/null", "test_leaky.py"], tmp_path
    ).stdout
    rows = [row.split()[:2] for row in output.splitlines() if "::test_" in row]
    verdicts = {(verdict, test.partition("::")[2].partition("[")[0]) for verdict, test in rows}
    assert {("PASSED", "test_plain"), ("FAILED", "test_sanitised"), ("FAILED", "test_absent")} <= verdicts
    assert ("FAILED", "test_plain") not in verdicts
    assert "leaky.wgsl:9: out-of-bounds: " in output and "absent.kernel.toml does not exist" in output
    assert not (tmp_path / "absent.kernel.toml").exists()
