"""Cases without a file, on the device."""

import shlex
import threading

import numpy as np

import kconsole as kc
from kconsole._cli.main import invoke
from kconsole._features.session import Session
from kconsole._features.watch import Watcher
from kconsole._model.events import Finished
from kconsole._model.given import GivenCase
from kconsole._model.options import RunOptions, Selection, Target


def test_arrays_are_what_the_kernel_gets_and_a_failure_can_be_reproduced(tmp_path, monkeypatch, capsys):
    arrays = {"a": np.array([[1.0, 2.0]]), "b": np.array([[3.0, 5.0], [4.0, 6.0]]), "y": np.array([[11, 18]])}
    (result,) = kc.run(op="MatMul", input=arrays, check_only=True).results
    assert (result.status, result.checks[0].wrong) == ("fail", 1)
    assert (result.checks[0].worst[0].got, result.checks[0].worst[0].want) == (17, 18)
    monkeypatch.chdir(tmp_path)
    for port, array in arrays.items():
        np.save(port, array)
    assert invoke(shlex.split(result.reproduce)[1:]) == 1
    assert "got 17.0, want 18.0" in capsys.readouterr().out


def test_a_script_sweeps_around_an_array():
    parts = {"shape": {"x": ("N", 3)}, "input": {"scale": np.float16([1, 2, 3])}, "sweep": {"N": [1, 5]}}
    run = kc.run(op="RMSNormalization", **parts, dtype=np.float16, attr={"epsilon": 0.5}, check_only=True)
    assert run.ok
    assert [result.name for result in run.results] == [f"float16-{n}x3-3-scale-epsilon=0.5" for n in (1, 5)]


def test_a_saved_npy_file_is_run_again_under_watch(tmp_path):
    def statuses(cases):
        events = session.run(cases, RunOptions(sampling=None))
        return [event.result.status for event in events if isinstance(event, Finished)]

    files = {port: tmp_path / f"{port}.npy" for port in "xy"}
    np.save(files["x"], [1.0, -2.0])
    np.save(files["y"], [-1.0, 2.0])
    with Session(Selection(ops=("Neg",), given=GivenCase(inputs=files)), Target()) as session:
        stop = threading.Event()
        changes, patience = Watcher(session).changes(stop), threading.Timer(120, stop.set)
        assert statuses(session.cases()) == ["pass"]
        np.save(files["x"], [1.0, -3.0])
        patience.start()
        affected = next(changes, ())
        patience.cancel()
        assert statuses(affected) == ["fail"]
