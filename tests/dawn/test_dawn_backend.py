import json
import shlex

import pytest

from kconsole._cli.main import invoke
from kconsole._load.tunings import key_of
from kconsole._model.options import RunOptions, Target
from support.doubling import CHECK, PLUGIN, case, line_of, raw, samples, write_cases
from support.engines import EngineWithOps


@pytest.fixture(scope="module")
def doubling(dawn):
    with dawn.borrowed_for(PLUGIN):
        yield dawn


def test_it_checks_and_times(doubling):
    cases = [case(doubling, "large", size=600_002), case(doubling, "half", dtype="float16", size=1001)]
    cases += [case(doubling, fault, fault) for fault in ("wrong", "stray")]
    large, half, wrong, stray = doubling.results(cases, RunOptions(sampling=samples(2)))
    assert [result.status for result in (large, half, wrong, stray)] == ["pass", "pass", "fail", "fail"]
    assert min(large.time_us, large.of_copy) > 0
    assert "written past the end" in stray.patterns


def test_tints_errors_and_warnings_point_at_the_template(doubling):
    cases = [case(doubling, name, name, size=1024) for name in ("divergent", "unreachable")]
    refused, warned = doubling.results(cases, CHECK)
    assert (refused.status, warned.status) == ("error", "pass")
    assert refused.reason.startswith(line_of("divergent"))
    assert "uniform control flow" in refused.reason
    assert warned.warnings[0].startswith(line_of("unreachable"))


def test_it_is_listed_after_wgpu_and_its_label_opens_it_under_a_profile(dawn, engine, capsys):
    assert invoke(["adapters", "--json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert listed[0]["backend"] == engine.adapter().backend
    assert next(each for each in listed if each["backend"].startswith("Dawn on "))["subgroup_matrices"]
    with EngineWithOps((), Target(adapter=dawn.adapter().label, profile="baseline")) as held:
        adapter, device = held.adapter(), held.adapter().device
    assert adapter.label == dawn.adapter().label
    assert not (device.features or device.subgroup_matrices or device.language_features)


def test_tunings_and_the_command_that_repeats_a_failure_name_it(doubling, engine, tmp_path, capsys):
    one = case(doubling, "one")
    assert key_of(doubling.adapter(), one).backend != key_of(engine.adapter(), one).backend
    path = write_cases(tmp_path, raw("bad", "wrong"))
    assert (
        invoke(["--headless", str(path), "--plugin", str(PLUGIN), "--adapter", "dawn", "--check-only"]) == 1
    )
    assert shlex.join(["--adapter", "dawn"]) in capsys.readouterr().out


@pytest.mark.parametrize(
    ("setting", "file", "text", "remedy"),
    [
        ("PYTHONPATH", "wgpudawn.py", "raise ImportError('it is not installed')", "pip install '.[dawn]'"),
        ("KCONSOLE_DAWN_DRIVER", "other.json", "{}", "which is not a file"),
    ],
)
def test_what_is_missing_exits_3_with_the_remedy(monkeypatch, tmp_path, capsys, setting, file, text, remedy):
    (tmp_path / file).write_text(text)
    monkeypatch.setenv(setting, str(tmp_path))
    assert invoke(["--headless", "--op", "MatMul", "--adapter", "dawn"]) == 3
    assert remedy in capsys.readouterr().err
