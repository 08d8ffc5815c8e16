"""`--dump` writes what went in and what came out, and loses nothing of the user's."""

import json

import numpy as np
import pytest

from kconsole._cli.main import invoke
from kconsole._load.cases.parse import parse_case
from kconsole._model.options import RunOptions, Sampling
from kconsole._run.outcome import Outcome
from kconsole._worker.dump import MANIFEST
from support import flawed


@pytest.fixture
def dump(run, engine, tmp_path):
    def outcome(op, variant, shape, name="case", sampling=None, root=tmp_path, **x):
        raw = {"name": name, "inputs": {"x": {"dtype": "float32", "shape": shape, **x}}}
        case, gathered = parse_case(raw, engine.registry.op(op), stem="test"), Outcome()
        for event in engine.run([case], RunOptions(variant=variant, sampling=sampling, dump=root)):
            gathered.take(event)
        return gathered

    return outcome


def arrays(outcome):
    return {path.stem: np.load(path) for path in outcome.results[0].dump.glob("*.npy")}


@pytest.mark.parametrize(
    ("dtype", "shape"), [("float16", [3, 5]), ("int8", [7]), ("bool", []), ("int32", [0, 2])]
)
def test_each_tensor_has_its_dtype_and_shape(dump, dtype, shape):
    files = arrays(dump("Copy", "identity" if all(shape) else None, shape, dtype=dtype))
    assert files.keys() == {"x", "y.expected", "y.output"}
    assert (files["x"].dtype, list(files["x"].shape)) == (dtype, shape)
    for name in ("y.expected", "y.output"):
        np.testing.assert_array_equal(files[name], files["x"], strict=True)


def test_a_failure_shows_its_first_run_and_not_those_that_diagnose_it(dump):
    files = arrays(dump("Double", "no_tail", [7], **flawed.values(*range(1, 8))))
    np.testing.assert_array_equal(files["y.expected"], range(2, 16, 2))
    np.testing.assert_array_equal(files["y.output"], [2, 4, 6, 8, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("variant", ["max_of_scratch", "works_once", "wears_out"])
def test_a_later_run_that_fails_replaces_the_first(dump, variant):
    outcome = dump("Double", variant, [10], sampling=Sampling(seconds=0.01, min_samples=3, max_samples=3))
    files = arrays(outcome)
    assert (
        np.count_nonzero(files["y.output"] != files["y.expected"]) == outcome.results[0].checks[0].wrong > 0
    )
    assert files["scratch.scratch"].shape == (10,)


def test_a_failure_on_the_ops_own_inputs_shows_those(dump):
    outcome = dump("Double", "zeros", [10], dist="constant", value=0)
    assert json.loads((outcome.results[0].dump / MANIFEST).read_text())["inputs"] == "drawn"
    assert arrays(outcome)["x"].all()


def test_a_poison_is_not_narrowed_to_a_bool(dump):
    assert arrays(dump("Copy", "idle", [2], dtype="bool"))["y.output"].tolist() == [0x7FDA7FDA] * 2


def test_any_name_gets_a_folder_of_its_own_inside(dump, tmp_path):
    names = ["../../up", "a:b*", "A:b*", "é" * 150, "x" * 190]
    folders = {dump("Double", "sound", [1], name).results[0].dump for name in names}
    assert folders == set(tmp_path.iterdir())
    assert len({f.name.lower() for f in folders if f.name.isascii() and len(f.name) < 99}) == len(names)


def test_a_second_dump_replaces_its_own_files_and_no_others(dump):
    folder = dump("Double", "sound", [3]).results[0].dump
    np.save(folder / "mine.npy", [1])
    files = arrays(dump("Double", "sound", [5]))
    assert (files["x"].shape, files["mine"].tolist()) == ((5,), [1])


@pytest.mark.parametrize(
    ("manifest", "words"),
    [(None, "x.npy is in the way"), ('{"files": ["../kept.npy"]}', "does not list"), ("{", MANIFEST)],
)
def test_a_file_that_no_dump_made_stays(dump, tmp_path, manifest, words):
    folder = dump("Double", "sound", [3]).results[0].dump
    (folder / MANIFEST).unlink()
    if manifest:
        (folder / MANIFEST).write_text(manifest)
    for path in (folder / "x.npy", tmp_path / "kept.npy"):
        path.write_text("mine")
    outcome = dump("Double", "sound", [3])
    assert (outcome.status, outcome.results[0].status, outcome.results[0].dump) == (2, "pass", None)
    assert words in outcome.notices[0].message
    assert (folder / "x.npy").read_text() == (tmp_path / "kept.npy").read_text() == "mine"


def test_a_folder_that_cannot_be_made_costs_no_verdict(dump, tmp_path):
    (tmp_path / "file").touch()
    outcome = dump("Double", "sound", [3], root=tmp_path / "file" / "below")
    assert (outcome.status, outcome.results[0].status) == (2, "pass")
    assert "below cannot be written: Not a directory" in outcome.notices[0].message


def test_the_command_names_the_folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flags = ["--headless", "--check-only", "--op", "Neg", "--shape", "x=2,3", "--json", "out.json"]
    assert invoke([*flags, "--dump", "tensors"]) == 0
    (result,) = json.loads((tmp_path / "out.json").read_text())["results"]
    assert f"tensors: {result['dump']}" in capsys.readouterr().out
    assert (np.load(f"{result['dump']}/y.output.npy") == -np.load(f"{result['dump']}/x.npy")).all()
