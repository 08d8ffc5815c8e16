import json

from kconsole._cli.main import invoke
from support.doubling import PLUGIN, raw, write_cases


def printed(capsys, *args):
    assert invoke([str(arg) for arg in args]) == 0
    return capsys.readouterr().out


def test_list_selects_as_a_run_does(tmp_path, capsys):
    path = write_cases(tmp_path, raw("one", preset="edge"), raw("two"))
    assert printed(capsys, "list", path, "--plugin", PLUGIN, "--preset", "edge").split() == [
        "test.Double/double.test/one",
        "edge",
        "f32[1002]",
    ]
    cases = json.loads(printed(capsys, "list", "--json"))
    assert {case["preset"] for case in cases} == {"smoke"}


def test_ops_are_printed_by_their_full_names(capsys):
    (tanh,) = json.loads(printed(capsys, "ops", "--op", "Tanh", "--json"))
    assert tanh["name"] == "ai.onnx.Tanh"
    assert tanh["outputs"][0]["dtypes"] == ["float32", "float16"]
    assert "ai.onnx.Gemm " in printed(capsys, "ops")


def test_the_first_adapter_is_the_default(engine, capsys):
    first = json.loads(printed(capsys, "adapters", "--json"))[0]
    assert (first["name"], first["backend"]) == (engine.adapter().name, engine.adapter().backend)


def test_show_gives_the_reasons_the_plan_and_the_wgsl(tmp_path, capsys):
    path = write_cases(tmp_path, raw("odd", size=1001), raw("even"))
    out = printed(capsys, "show", "odd", path, "--plugin", PLUGIN, "--set", "WORKGROUP_SIZE=64")
    lines = [" ".join(line.split()) for line in out.splitlines()]
    assert "WORKGROUP_SIZE 64 --set" in lines
    assert "vector wrong the size is odd" in lines
    assert "* scalar slow it moves 4 bytes at a time" in lines
    assert "Pass 1 of scalar, double: 16 workgroups of 64" in lines
    assert "const WORKGROUP_SIZE: u32 = 64u;" in lines

    assert invoke(["show", "Double", str(path), "--plugin", str(PLUGIN)]) == 2
    assert "test.Double/double.test/even" in capsys.readouterr().err
