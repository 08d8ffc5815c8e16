"""What passes can do, on wgpu and in Chromium."""

import json
from dataclasses import replace

import pytest

from kconsole._base.text import duration
from kconsole._cli.main import invoke
from kconsole._model.options import Overrides, RunOptions
from support.case_files import write_cases
from support.console import opened
from support.doubling import CHECK

X = {"x": (1001,)}


@pytest.mark.parametrize(
    ("variant", "labels"),
    [
        ("box", ["in a box"]),
        ("overridden", ["scale"]),
        ("arrays", ["each"]),
        ("tabled", ["each"]),
        ("indirect", ["count", "indirect"]),
        ("prepared", ["double", "add"]),
        ("plain", ["plain"]),
        ("plain_subgroups", ["lanes"]),
    ],
)
def test_each_kind_of_pass_is_right_and_has_its_own_time(either, variant, labels):
    result = either.passed("Triple", X, variant, timed=True)
    assert (result.warnings, result.diagnostics) == ((), ())
    assert [each.label for each in result.passes] == labels
    assert all(each.time_us is not None for each in result.passes)


def test_a_preparation_is_timed_apart(either):
    result = either.passed("Triple", X, "prepared", timed=True)
    assert [(each.time_us, each.prepare) for each in result.passes] == [
        (result.prepare_us, True),
        (result.time_us, False),
    ]


@pytest.mark.parametrize(
    ("variant", "pattern"),
    [
        ("spoils_its_preparation", "differs from run to run"),
        ("indirect_short", "never written"),
        ("indirect_huge", "never written"),
    ],
)
def test_a_fault_in_a_new_kind_of_pass_is_found(either, variant, pattern):
    result = either.result("Triple", X, variant)
    assert (result.status, pattern in result.patterns) == ("fail", True), result.reason


@pytest.mark.parametrize("width", [1, 2, 4, 8])
def test_native_halves_run_where_the_device_has_them(either, width):
    result = either.result("Triple", {"x": {"dtype": "float16", "shape": [1003]}}, f"halves_{width}")
    if "shader-f16" in either.adapter().device.features:
        assert result.status == "pass", result.reason
    else:
        assert (result.status, "needs shader-f16" in result.reason) == ("skip", True)


def test_each_value_of_an_override_is_a_kernel_of_its_own(either):
    def digest(size):
        case = either.case("Triple", X, tunables={"WORKGROUP_SIZE": size})
        assert either.results([case], replace(CHECK, variant="overridden"))[0].status == "pass"
        (step,) = next(c.plan for c in either.plan(case, CHECK).choices if c.variant == "overridden").steps
        return step.wgsl, step.workgroup_size, step.workgroup_bytes

    (small, *small_needs), (large, *large_needs) = digest(32), digest(128)
    assert (small, small_needs, large_needs) == (large, [(32, 1, 1), 128], [(128, 1, 1), 512])


LAYERS = {"x": (3, 256), "w": (256, 128), "v": (128, 5)}


def test_a_fused_op_keeps_each_selectors_scratch_apart(either):
    result = either.passed("TwoLayers", LAYERS, timed=True)
    assert (result.warnings, {each.label.partition("/")[0] for each in result.passes}) == (
        (),
        {"MatMul", "LeakyRelu"},
    )
    plan = either.plan(either.case("TwoLayers", LAYERS), CHECK).choices[0].plan
    scratch = {buffer.name for buffer in plan.buffers if buffer.role == "scratch"}
    assert scratch == {"partial", "active", "MatMul1/partial", "MatMul3/partial"}
    assert plan.composed == {"ai.onnx.MatMul", "ai.onnx.LeakyRelu"}


def test_a_fused_variant_is_wrong_where_the_other_op_has_no_kernel(native):
    result = native.result(
        "TwoLayers", {name: {"dtype": "int8", "shape": shape} for name, shape in LAYERS.items()}
    )
    assert (result.status, "ai.onnx.MatMul has no kernel for int8" in result.reason) == ("skip", True)


def test_host_ports_views_and_sharing_pass_through_a_selector(either):
    either.passed("SecondRow", {"x": (5, 7)})


def test_another_ops_preparation_runs_each_time_where_its_input_changes(either):
    result = either.passed("Same", X, timed=True)
    assert [(each.label, each.prepare) for each in result.passes] == [
        ("Negate/pack", True),
        ("Negate/use", False),
        ("Negate/pack", False),
        ("Negate/use", False),
    ]


def test_a_rivals_own_tunable_reaches_it(either):
    options = RunOptions(
        variant="strided_rival", sampling=None, overrides=(Overrides(source="", everywhere={"RUN": 4}),)
    )
    case = either.case("Abs", X)
    (result,) = either.results([case], options)
    assert (result.status, result.tunables["RUN"]) == ("pass", 4)
    assert either.plan(case, options).choices[-1].plan.steps[0].grid == (4, 1, 1)


def test_a_rivals_tunable_in_the_settings_does_not_stop_a_run_without_the_rival(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kconsole.toml").write_text("[tunables.Abs]\nRUN = 4\n")
    assert invoke(["--headless", "--check-only", "--op", "Abs", "--preset", "edge"]) == 0
    assert "has no tunable 'RUN'" in capsys.readouterr().err


def test_the_result_file_has_the_passes_and_the_ceilings(native, tmp_path, capsys):
    inputs = {name: {"dtype": "float32", "shape": shape} for name, shape in LAYERS.items()}
    metrics = [{"type": "gflops", "value": 3e8}]
    cases = [
        {"name": "few", "inputs": inputs},
        {"name": "many", "inputs": inputs, "bench": {"metrics": metrics}},
    ]
    path = write_cases(tmp_path / "test.json", *cases, op="TwoLayers")
    plugins = [f"--plugin={plugin}" for plugin in native.plugins]
    assert invoke([str(path), *plugins, "--json", str(tmp_path / "out.json")]) == 0
    few, many = json.loads((tmp_path / "out.json").read_text())["results"]
    assert (few["bound"], few["of_ceiling"], few["arithmetic_us"]) == ("memory", few["of_copy"], None)
    assert many["of_ceiling"] == max(many["arithmetic_us"], many["copy_us"]) / many["time_us"]
    assert all(each["time_us"] > 0 and each["label"] for each in few["passes"])
    assert "passes: MatMul/" in capsys.readouterr().out


async def test_the_console_shows_the_time_of_each_pass(native, tmp_path):
    case = {"name": "one", "inputs": {"x": {"dtype": "float32", "shape": [999]}}}
    path = write_cases(tmp_path / "test.json", case, op="Triple")
    async with opened(path, "--plugin", native.plugins[1], "--variant", "prepared") as user:
        await user.press("r")
        once, each_run = user.row("one").result.passes
        assert duration(once.time_us) in user.line_of("double (once)")
        assert duration(each_run.time_us) in user.line_of(" add ")
