"""A failure of the probe is made small, and can be kept."""

import json
import shlex

import pytest

from kconsole._cli.main import invoke
from kconsole._features.probe.shrink import shrink
from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions
from support.flawed import PLUGIN, values


def shrunk(engine, flaw, shape, x=(), **keys):
    tensor = {"dtype": "float32", "shape": shape}
    raw = {"name": "big", "inputs": {"x": tensor | dict(x)}, "outputs": {"y": tensor}, **keys}
    case = parse_case(raw, engine.registry.op("Double"), stem="probe")
    options = RunOptions(variant=flaw, sampling=None)
    (result,) = engine.results([case], options)
    assert result.status == "fail"
    small = shrink(engine, case, result, options)
    assert [again.status for again in engine.results([small.case], options)] == ["fail"]
    return small.case


@pytest.mark.parametrize(
    ("flaw", "shape", "smallest"),
    [("no_tail", [4099], (1,)), ("from_1001", [70001], (1002,)), ("from_row_3", [100, 33], (4, 1))],
)
def test_the_smallest_failing_shape_is_found(flawed_engine, flaw, shape, smallest):
    assert shrunk(flawed_engine, flaw, shape).inputs["x"].tensor.shape == smallest


def test_the_value_that_is_to_blame_is_kept(flawed_engine):
    x = values(*range(40), -7, *range(30))
    assert shrunk(flawed_engine, "wrong_at_minus_7", [71], x).raw["inputs"]["x"]["data"]["values"] == [-7]


def test_a_tunable_that_is_not_to_blame_is_dropped(flawed_engine):
    assert shrunk(flawed_engine, "no_tail", [67], tunables={"WORKGROUP_SIZE": 32}).tunables == {}


def test_a_saved_failure_fails_again_by_its_command(tmp_path):
    report = tmp_path / "results.json"

    def only_result(*words):
        assert invoke([*words, "--json", str(report)]) == 1
        (result,) = json.loads(report.read_text())["results"]
        return result

    probe = ["--headless", "--plugin", str(PLUGIN), "--preset", "probe", "--variant", "wrong_at_minus_7"]
    folder = tmp_path / "kept failures"
    found = only_result(*probe, "-k", "test.Double/probe/float16-*-specials", "--save-failures", str(folder))
    assert "Smallest failing case: x float16[1] = [-7.0], y float16[1]." in found["reason"]
    (file,) = folder.glob("test.Double/*.test.json")
    words = shlex.split(found["reproduce"])
    assert str(file) in words
    assert "got -9.0, want -14.0" in only_result(*words[1:])["reason"]
