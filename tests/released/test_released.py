"""What the first release offered keeps working.

The files beside this one were made by that release, or copied from it. They are never edited.
"""

import json
import shutil
from pathlib import Path

import pytest

import kconsole as kc
from kconsole._cli.main import invoke
from kconsole._load.cases.catalog import load_catalog
from kconsole._load.plugins.registry import load_registry
from kconsole._load.tunings import Tunings
from kconsole._model.adapter import Adapter
from kconsole._model.options import RunOptions, Selection
from kconsole._plan.planning import plan_case
from kconsole._plan.selector import Selector
from kconsole._worker.device.profile import BASELINE_LIMITS, granted
from support import surface

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "surface.json").read_text())
EXAMPLES = sorted((HERE / "examples").iterdir())


@pytest.mark.parametrize("name", RELEASED["signatures"])
def test_each_call_that_was_valid_still_is(name):
    then, now = RELEASED["signatures"][name], surface.signatures()[name]
    positional = [word for word in then if not word.startswith("*")]
    assert now[: len(positional)] == positional
    # A parameter may gain a default, but none may lose or change one, and each new one has one.
    assert [word for word in then if word not in now and not any(w.startswith(f"{word}=") for w in now)] == []
    assert [word for word in now if word not in then and "=" not in word] == []


def test_the_constants_and_flags_are_all_there():
    assert surface.constants() == RELEASED["constants"]
    flags = surface.flags()
    assert {name: [f for f in then if f not in flags[name]] for name, then in RELEASED["flags"].items()} == {
        name: [] for name in RELEASED["flags"]
    }


def test_the_ops_keep_their_variants_and_tunables(registry):
    ops = registry.manifest().ops
    for name, words in RELEASED["ops"].items():
        assert set(words) <= {*ops[name].variants, *(tunable.name for tunable in ops[name].tunables)}, name


@pytest.mark.parametrize("adapter", [None, "chromium"])
def test_the_examples_pass_under_the_stored_settings(adapter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(HERE / "settings.toml", "kconsole.toml")
    run = kc.run(HERE / "examples", plugin=EXAMPLES, variant="all", check_only=True, adapter=adapter)
    assert (run.ok, run.errors, run.warnings) == (True, (), ())
    assert {"two_passes", "continued_fraction"} <= {r.variant for r in run.results if r.status == "pass"}
    assert {r.tunables["WORKGROUP_SIZE"] for r in run.results if r.op == "example.PeakNormalize"} == {32}


def test_each_stored_tuning_still_fits_its_kernel():
    """So the declarations above a template are as they were, to the byte."""
    registry, tunings, used = load_registry(EXAMPLES), Tunings.load(HERE / "tunings.toml"), set()
    cases = load_catalog(Selection(paths=(HERE / "examples",)), registry).cases
    for key, tuning in tunings.entries.items():
        device = granted("", key.features, BASELINE_LIMITS, None)
        adapter = Adapter(
            name=key.device, backend=key.backend, type="", driver="", device=device, dialect=key.device
        )
        for case in (case for case in cases if tunings.lookup(adapter, case) is tuning):
            planned = plan_case(
                Selector(adapter, registry.op), registry.op(case.op), case, RunOptions(), [tuning]
            )
            assert (planned.tuned, planned.chosen) == ((tuning.variant,),) * 2, case.id
            used.add(key)
    assert used == set(tunings.entries) != set()


def test_a_result_file_keeps_its_keys(tmp_path):
    assert (
        invoke(
            [
                "--headless",
                "--op",
                "Neg",
                "--preset",
                "edge",
                "--check-only",
                "--json",
                str(tmp_path / "new.json"),
            ]
        )
        == 0
    )
    document = json.loads((tmp_path / "new.json").read_text())
    assert document["format"] == 1
    assert set(RELEASED["result_keys"][""]) <= set(document["results"][0])


@pytest.mark.parametrize("word", ["cases", "trace"])
def test_a_folder_named_as_a_later_command_still_runs(word, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (file := Path(word, "ai.onnx.Neg", "test.json")).parent.mkdir(parents=True)
    file.write_text('{"cases": [{"name": "mine", "inputs": {"x": {"dtype": "float32", "shape": [4]}}}]}')
    assert invoke([word, "--headless", "--check-only", "--json", "run.json"]) == 0
    assert [result["name"] for result in json.loads(Path("run.json").read_text())["results"]] == ["mine"]
    assert invoke([word, "--help"]) == 0
    assert f"Usage: kconsole {word} " in capsys.readouterr().out
    Path("model.onnx").touch()
    assert invoke([word, "model.onnx", word, "--headless"]) == 2
    assert f"Usage: kconsole {word} " in capsys.readouterr().err


def test_a_case_file_may_hold_its_own_notes_under_keys_that_came_later(tmp_path, registry):
    ports = {
        "inputs": {"x": {"dtype": "float32", "shape": [4]}},
        "outputs": {"y": {"observed": "NaN on an M1"}},
    }
    document = {"op": "Neg", "model": "gpt2", "cases": [{"name": "mine", "nodes": 12, **ports}]}
    (file := tmp_path / "test.json").write_text(json.dumps(document))
    catalog = load_catalog(Selection(paths=(file,)), registry)
    assert [(case.name, case.nodes) for case in catalog.cases] == [("mine", ())]
    assert [(notice.kind, "has no effect" in notice.message) for notice in catalog.notices] == [
        ("warning", True)
    ] * 3
