"""Models on the real device, through each front end."""

import json
import shlex
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

import kconsole
from kconsole._cli.main import invoke
from kconsole._features.session import Session
from kconsole._features.tune import search
from kconsole._features.tune.events import Tuned
from kconsole._features.watch.watcher import Watcher
from kconsole._load.given import with_model
from kconsole._model.given import GivenCase
from kconsole._model.options import RunOptions, Selection, Target
from support.console import opened
from support.kernels import KERNEL, SHADER, write_leaky
from support.onnx_models import captured, decoder, node, normal, perceptron, save
from support.plugin_files import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture
def model(tmp_path):
    return perceptron(tmp_path / "net.onnx")


def kernel(folder, shader=SHADER):
    (folder / "leaky.kernel.toml").write_text(KERNEL)
    (folder / "leaky.wgsl").write_text(shader)
    return folder / "leaky.wgsl"


def run(*words):
    return invoke(list(map(str, words)))


def test_a_model_with_a_kernel_gives_the_whole_profile(model, tmp_path, capsys):
    assert run(model, kernel(tmp_path), "--dim", "batch=4", "--json", tmp_path / "r.json") == 0
    out, err = capsys.readouterr()
    assert "running net.onnx on onnxruntime" in err
    assert "Measured 5 nodes of the 6 that compute (83%), in 3 cases." in out
    assert "With leaky on 2 nodes, the sum is" in out
    assert "ai.onnx.RandomUniformLike      1  no plugin has this op  noise" in out
    results = json.loads((tmp_path / "r.json").read_text())["results"]
    assert [result["count"] for result in results] == [2, 2, 2, 1]
    assert sum(result["share"] or 0 for result in results) == pytest.approx(1)


def test_a_call_that_the_kernel_does_not_fit_stays_in_the_sum(tmp_path, capsys):
    nodes = [node("LeakyRelu", "x", "a"), node("MatMul", "a w", "b"), node("LeakyRelu", "b", "c")]
    path = save(tmp_path / "net.onnx", nodes, {"x": ("float32", [4, 64])}, {"w": normal(64, 8)})
    picky = write_leaky(tmp_path, ('op = "LeakyRelu"', 'op = "LeakyRelu"\nwhen = "numel(shapes.x) > 100"'))
    assert run(path, picky, "--check-only") == 0
    assert "Checked 3 nodes of the 3 that compute" in capsys.readouterr().out


def test_a_failure_names_its_nodes_and_its_command_repeats_it(model, tmp_path, capsys):
    np.save(tmp_path / "x.npy", np.ones((2, 16)))
    wrong = kernel(tmp_path, SHADER.replace("params.alpha *", "0.5 * params.alpha *"))
    assert run(model, wrong, "--input", f"x={tmp_path / 'x.npy'}", "--check-only") == 1
    out = capsys.readouterr().out
    assert "nodes: a0, a1" in out
    assert run(*shlex.split(out.partition("reproduce: ")[2].splitlines()[0])[1:]) == 1
    assert "0 passed, 1 failed" in capsys.readouterr().out


def test_a_written_folder_needs_neither_the_model_nor_the_extra(model, tmp_path, monkeypatch, capsys):
    folder = tmp_path / "ai.onnx"  # A folder is no model, whatever its name.
    assert run("cases", model, folder, "--dim", "batch=4") == 0
    out = capsys.readouterr().out
    assert "4 of constants and shape arithmetic, 1 free reshape and 6 compute nodes (1 without a case)" in out
    assert "Wrote 3 cases for 5 nodes" in out
    (tmp_path / "bare").mkdir()
    (tmp_path / "bare/onnx.py").write_text("raise ModuleNotFoundError(\"No module named 'onnx'\")")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "bare"))
    with pytest.raises(kconsole.KconsoleError, match=r"`onnx` extra, as in: pip install '\.\[onnx\]'"):
        kconsole.run(model, dim={"batch": 4})
    model.unlink()
    done = kconsole.run(folder, check_only=True)
    assert done.ok
    assert [result.nodes for result in done.results] == [("a0", "a1"), ("h0", "h1"), ("h2",)]


def test_a_saved_input_reruns_the_model_once(model, tmp_path):
    np.save(x := tmp_path / "x.npy", np.ones((2, 16)))
    selection = with_model(Selection(paths=(model,), given=GivenCase(inputs={"x": x})), None, False, False)
    with Session(selection, Target(), runs=False) as session:
        watcher = Watcher(session)
        np.save(x, np.ones((3, 16)))
        cases = next(watcher.changes(threading.Event()))
        assert [case.name for case in cases] == ["3x16", "3x16_16x16", "3x16_16x8"]
        assert watcher._scan() == {}


def test_help_does_not_import_onnx():
    command = [sys.executable, "-X", "importtime", "-m", "kconsole", "cases", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"onnx", "onnxruntime"}


def test_a_script_sets_a_plugins_variant_against_the_selectors_choice(tmp_path):
    path = save(tmp_path / "net.onnx", [node("Tanh", "x", "y")], {"x": ("float32", [4, 8])})
    chosen, rival = kconsole.run(path, plugin=ROOT / "examples/rival-tanh", check_only=True).results
    assert (rival.variant, rival.against, rival.status) == ("continued_fraction", chosen.variant, "pass")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--dim n=1", "--dim is for a model"),
        ("a.onnx b.onnx", "a run takes one model"),
        ("a.onnx --dim n=-1", "'-1' is not a whole number"),
        ("a.onnx --dim n", "write NAME=N"),
        (
            "a.onnx --dtype float16",
            "A model takes --dim for its extents, --input for its inputs, and --float16",
        ),
    ],
)
def test_misplaced_flags(words, message, capsys):
    assert run(*words.split()) == 2
    assert message in capsys.readouterr().err


def test_where_onnxruntime_disagrees_the_kernel_still_passes(tmp_path, registry, engine):
    path = save(tmp_path / "net.onnx", [node("Tanh", "x", "y")], {"x": ("float32", [4, 8])})
    _, (case,) = captured(path, registry)
    assert engine.results([case], RunOptions(sampling=None))[0].warnings == ()
    theirs = np.load(file := case.outputs["y"].observed.parameters["file"])
    theirs[2, 5] += 0.01
    np.save(file, theirs)
    (result,) = engine.results([replace(case)], RunOptions(sampling=None))
    assert result.status == "pass"
    assert result.warnings[0].startswith(
        "onnxruntime disagrees with the reference on 1 of the 32 elements of y. At [2, 5]"
    )


@pytest.mark.parametrize(("sequence", "past"), [(1, 7), (5, 0)])
def test_a_decoder_passes_on_its_own_data(sequence, past, tmp_path, registry, engine):
    dims = {"batch": 1, "sequence": sequence, "past": past}
    summary, cases = captured(decoder(tmp_path / "decoder.onnx"), registry, dims=dims)
    assert [group for group in summary.unserved if group.op in registry.names] == []
    for result in engine.results(cases, RunOptions(sampling=None)):
        assert result.status == "pass", (result.id, result.reason)
        assert not [warning for warning in result.warnings if "onnxruntime" in warning]


def test_tune_takes_the_cases_by_their_shares(model, registry, engine, monkeypatch):
    _, cases = captured(model, registry, dims={"batch": 4})
    assert all(search._totals(engine, cases, RunOptions()).values())
    totals, shares = dict(zip((case.id for case in cases), (10, 80, 10), strict=True)), []

    def tuned(pool, case, options, kernel, left, share):
        shares.append(share / left)
        yield Tuned(case.id, "faster", "", speedup=2 if len(shares) == 1 else None)

    monkeypatch.setattr(search, "_totals", lambda *_: totals)
    monkeypatch.setattr(search, "_search", tuned)
    events = list(search.tune(engine, cases, RunOptions(), 1e6))
    assert [event.id for event in events if isinstance(event, Tuned)] == [cases[n].id for n in (1, 0, 2)]
    assert shares == pytest.approx([0.8, 0.5, 1], 1e-3)
    assert events[-2].message.endswith("from 100 us to 60.0 us (-40.0%).")


async def test_the_console_opens_on_the_profile(model, tmp_path):
    async with opened(model, kernel(tmp_path), "--dim", "batch=4", size=(120, 50)) as user:
        await user.press("r")
        await user.until("Measured 5 nodes of the 6 that compute")
        assert "With leaky on 2 nodes" in user.screen
        assert "h0 and 1 more" in user.line_of("MatMul 4x16_16x16")
        assert "2x" in user.line_of("▌")
        await user.press("5")
        assert "a0" in user.line_of("Nodes")
        assert user.store.listing.selected.case.file == model
        await user.press("0")
        assert "By op" in user.screen
