"""Each example goes from no kernel file to a pass, and a bug in it fails."""

import pytest

import kconsole
from kconsole._cli.main import invoke
from support.kernels import EXAMPLES
from support.plugin_files import edit

pytestmark = pytest.mark.slow


def own(run, name):
    return [result for result in run.results if result.variant == name]


@pytest.mark.parametrize(
    ("name", "op", "right", "wrong"),
    [
        ("rms_norm", "RMSNormalization", "half > 0u", "half > 1u"),
        ("tiled_matmul", "MatMul", "k0 < e.K;", "k0 + TILE <= e.K;"),
    ],
)
def test_a_draft_passes_and_says_that_it_guessed(shaders, name, op, right, wrong):
    shader = shaders / f"{name}.wgsl"
    before = shader.read_bytes()
    run = kconsole.run(shader, op=op, check_only=True)
    assert run.ok, run
    assert "Drafted" in run.warnings[0]
    assert len(own(run, name)) >= 4
    assert all("guessed" in result.warnings[0] and result.against for result in own(run, name))
    assert shader.read_bytes() == before

    edit(shader, right, wrong)
    run = kconsole.run(shader, check_only=True)
    assert {result.variant for result in run.results if result.status == "fail"} == {name}


def test_a_draft_with_open_values_gives_no_verdict_until_they_are_filled(shaders, capsys):
    assert invoke(["sum.wgsl", "--op", "ReduceSum"]) == 2
    out, err = capsys.readouterr()
    assert "scratch.partials.shape, passes[0].workgroups, passes[1].workgroups: are still TODO" in err
    assert "PASS" not in out

    file = shaders / "sum.kernel.toml"
    for value in ("[7]", "[7]", "[1]"):
        edit(file, ' = "TODO"', f" = {value}")
    edit(file, 'when = "', 'when = "numel(shapes.y) == 1 and ')
    filled = file.read_text()
    run = kconsole.run("sum.wgsl", op="ReduceSum", check_only=True)
    assert (run.ok, "all-axes" in {result.name for result in own(run, "sum")}) == (True, True), run
    assert file.read_text() == filled

    edit(shaders / "sum.wgsl", "arrayLength(&partials)", "arrayLength(&partials) - 1u")
    run = kconsole.run("sum.wgsl", k="all-axes", check_only=True)
    assert [result.status for result in run.results] == ["pass", "fail"]


@pytest.mark.parametrize("target", [{}, {"profile": "baseline"}, {"adapter": "chromium"}])
def test_the_finished_file_runs_beside_the_selectors_choice(target):
    chosen, kernel = kconsole.run(EXAMPLES / "sum.wgsl", shape={"x": [5001]}, **target).results
    assert (chosen.status, kernel.status, kernel.warnings) == ("pass", "pass", ())
    assert (kernel.against, kernel.speedup) == (chosen.variant, chosen.time_us / kernel.time_us)
    assert [each.label for each in kernel.passes] == ["first", "second"]


def test_the_probe_runs_a_kernel_and_its_failure_can_be_run_again(shaders):
    edit(
        shaders / "rms_norm.wgsl", "i < params.cols; i += wg_size", "i < params.cols / 2u * 2u; i += wg_size"
    )
    run = kconsole.run("rms_norm.wgsl", op="RMSNormalization", preset="probe", k="float32-e0-n7")
    failed = next(result for result in run.results if result.status == "fail")
    assert (failed.variant, "Smallest failing case" in failed.reason) == ("rms_norm", True)
    assert invoke(failed.reproduce.split()[1:]) == 1
