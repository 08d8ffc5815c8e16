import json
import signal
import subprocess
import sys
import threading
from pathlib import PureWindowsPath

import pytest

from kconsole._base.files import from_folder
from kconsole._features.session import Session
from kconsole._features.watch import Watcher
from kconsole._model.events import Finished
from kconsole._model.options import RunOptions, Selection, Target
from support.plugin_files import edit, new_project

pytestmark = pytest.mark.slow

PATIENCE = 120
"""Seconds after which a save counts as never seen."""
ALL = {"f32_256k", "f16_odd", "pinned"}


class Bench:
    """Two projects under one watcher."""

    def __init__(self, folder):
        self.package = new_project(folder / "my-op")
        new_project(folder / "other")
        plugins = (folder / "my-op", folder / "other")
        self.session = Session(Selection(ops=("MyOp", "Other"), plugins=plugins), Target())
        self.watcher, self.stop = Watcher(self.session), threading.Event()
        self.changes = self.watcher.changes(self.stop)

    def affected(self):
        cases = next(self.changes)
        assert {case.op for case in cases} <= {"my_op.MyOp"}
        return {case.name for case in cases}

    def status(self, name):
        cases = [case for case in self.session.cases() if case.id == f"my_op.MyOp/test/{name}"]
        events = self.session.run(cases, RunOptions(sampling=None))
        (status,) = (event.result.status for event in events if isinstance(event, Finished))
        return status


@pytest.fixture
def bench(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    bench = Bench(tmp_path)
    timer = threading.Timer(PATIENCE, bench.stop.set)
    timer.start()
    with bench.session:
        yield bench
    timer.cancel()


def test_a_shader_affects_the_cases_that_use_it_through_any_depth_of_imports(bench):
    package = bench.package
    (package / "inner.jinja").write_text("{% set size = 'abs(v)' %}")
    (package / "outer.jinja").write_text("{% import 'inner.jinja' as inner %}{% set size = inner.size %}")
    edit(package / "vector.wgsl.jinja", "abs(v)", "{% import 'outer.jinja' as outer %}{{ outer.size }}")
    assert bench.affected() == {"f32_256k", "pinned"} and bench.status("pinned") == "pass"
    edit(package / "inner.jinja", "abs(v)", "v")
    assert bench.affected() == {"f32_256k", "pinned"} and bench.status("pinned") == "fail"


def test_python_is_reloaded_here_and_in_the_worker_and_may_break_in_between(bench):
    source = bench.package / "__init__.py"
    assert bench.status("f16_odd") == "pass"
    worker = bench.session.engine.worker_pid
    edit(source, "np.abs(x)", "np.abs(x")
    assert bench.affected() == set() and "SyntaxError" in bench.watcher.notices[0].message
    edit(source, "np.abs(x", "np.sin(x)")
    assert bench.affected() == ALL and bench.status("f16_odd") == "fail"
    edit(source, "np.sin(x)", "np.abs(x)")
    assert bench.affected() == ALL and bench.status("f16_odd") == "pass"
    assert bench.session.engine.worker_pid == worker


def test_a_session_learns_whose_passes_an_op_uses():
    with Session(Selection(ops=("GlobalAveragePool",), presets=("edge", "smoke")), Target()) as session:
        assert session.composed("ai.onnx.GlobalAveragePool") == set()
        list(session.run(session.cases(), RunOptions(sampling=None)))
        assert "ai.onnx.ReduceMean" in session.composed("ai.onnx.GlobalAveragePool")


def test_a_case_file_affects_its_new_and_changed_cases(bench):
    file = bench.package / "cases/test.json"
    edit(file, '"seed": 2', '"seed": 3')
    assert bench.affected() == {"f16_odd"} and bench.watcher.saved == (file,)
    file.with_name("draft").write_text(file.read_text().replace("pinned", "renamed"))
    file.with_name("draft").replace(file)
    assert bench.affected() == {"renamed"}
    kept = file.read_text()
    file.write_text("{")
    assert bench.affected() == set() and "not valid JSON" in bench.watcher.notices[-1].message
    file.unlink()
    file.with_name("bench.json").write_text(kept)
    assert bench.affected() == {"f32_256k", "f16_odd", "renamed"}


def test_kconsole_toml_affects_the_cases_whose_tunables_it_changes(bench, tmp_path):
    here, above = tmp_path / "work/kconsole.toml", tmp_path / "kconsole.toml"
    for_op = "[tunables.MyOp]\nWORKGROUP_SIZE = 32\n"
    here.write_text(for_op)
    assert bench.affected() == ALL
    here.write_text(for_op + '[cases."MyOp/test/pinned"]\nWORKGROUP_SIZE = 64\n')
    assert bench.affected() == {"pinned"}
    edit(here, "= 64", "=")
    assert bench.affected() == set() and "not valid TOML" in bench.watcher.notices[0].message
    here.write_text(for_op + "# As it was at first.")
    assert bench.affected() == {"pinned"} and not bench.watcher.notices
    above.write_text(for_op)
    here.unlink()
    assert bench.affected() == set()
    above.unlink()
    assert bench.affected() == ALL


def test_a_file_on_another_drive_is_named_in_full():
    folder, other = PureWindowsPath("C:/work"), PureWindowsPath("D:/work/a.wgsl")
    assert from_folder(other, folder) == other
    assert from_folder(folder / "a.wgsl", folder) == PureWindowsPath("a.wgsl")


def test_a_run_survives_the_loss_of_its_plugin(tmp_path):
    source = new_project(tmp_path / "my-op") / "__init__.py"
    selection = Selection(paths=(source.with_name("cases"),), plugins=(tmp_path / "my-op",))
    statuses = []
    with Session(selection, Target()) as session:
        for event in session.run(session.cases(), RunOptions(sampling=None)):
            if isinstance(event, Finished):
                statuses.append(event.result.status)
                source.write_text("1 / 0")
                session.reload()
    assert statuses == ["pass", "error", "error"]


def test_stop_ends_the_wait(bench):
    threading.Timer(0.1, bench.stop.set).start()
    assert list(bench.changes) == []


def test_headless_shows_each_change_and_keeps_the_result_file_whole(tmp_path):
    package = new_project(tmp_path / "my-op")
    words = ["--plugin", "my-op", "--op", "MyOp", "-k", "d", "--watch", "--json", "out.json"]
    with subprocess.Popen(
        [sys.executable, "-c", "from kconsole._cli.main import main; main()", *words],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        timer = threading.Timer(PATIENCE, process.kill)
        timer.start()

        def wait_for(text):
            return next(line for line in process.stdout if text in line)

        try:
            wait_for("Watching")
            edit(package / "vector.wgsl.jinja", "v * abs(v)", "abs(v) * v")
            assert "%)" in wait_for("my_op.MyOp/test/pinned [vector]")
            edit(package / "vector.wgsl.jinja", "abs(v)", "v")
            assert "pass -> fail" in wait_for("my_op.MyOp/test/pinned [vector]")
            (tmp_path / "kconsole.toml").write_text('[cases."MyOp/test/pinned"]\nWORKGROUP_SIZE = 32\n')
            wait_for("Saved kconsole.toml: 1 case to rerun")
            wait_for("fail -> fail")
            (package / "unused.jinja").write_text("")
            wait_for("0 cases to rerun")
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate()
            timer.cancel()
    assert process.returncode == 130
    results = json.loads((tmp_path / "out.json").read_text())["results"]
    assert {r["name"] for r in results} == {"f16_odd", "pinned"}
    assert {r["variant"]: r["status"] for r in results if r["name"] == "pinned"} == {
        "vector": "fail",
        "scalar": "pass",
    }
    assert {r["name"] for r in results if r["tunables"]["WORKGROUP_SIZE"] == 32} == {"pinned"}
