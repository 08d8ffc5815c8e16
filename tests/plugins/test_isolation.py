"""Whatever a plugin's code does, it costs that case or that plugin alone, and is named."""

import json
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import jinja2.runtime
import psutil
import pytest

import kconsole as kc
from kconsole._cli.main import invoke
from kconsole._features.session import Session
from kconsole._load.plugins.registry import load_registry
from kconsole._model.events import Finished, RunEnded
from kconsole._model.options import RunOptions, Selection, Target
from kconsole._run.worker import _line_of
from support.case_files import write_cases
from support.console import opened
from support.doubling import start, survivors

pytestmark = pytest.mark.slow
PLUGIN = Path(__file__).parents[1] / "support" / "unruly" / "saboteur.py"
X = {"x": {"dtype": "float32", "shape": [8]}}
FATES = {
    "hang": ("timeout", "timed out after"),
    "native hang": ("timeout", "timed out after"),
    "segfault": ("crash", "the worker crashed (signal SIGSEGV)"),
    "exit": ("crash", "the worker crashed (exit status 0)"),
}


def cases(folder, place, fate, count=1):
    victims = [
        {"name": f"victim{n or ''}", "attrs": {"place": place, "fate": fate}, "inputs": X}
        for n in range(count)
    ]
    listed = [{"name": "before", "inputs": X}, *victims, {"name": "after", "inputs": X}]
    return write_cases(folder / "test.json", *listed, op="Sabotaged")


def run(path, **keywords):
    return kc.run(path, plugin=PLUGIN, check_only=True, **{"timeout": 4, **keywords})


@pytest.mark.parametrize("fate", FATES)
def test_a_selector_costs_its_case(tmp_path, fate):
    outcome = run(cases(tmp_path, "selector", fate))
    assert [result.status for result in outcome.results] == ["pass", "error", "pass"]
    victim, (cause, words) = outcome.results[1], FATES[fate]
    assert (victim.variant, victim.cause, outcome.ok) == ("first", cause, False)
    assert victim.reason.startswith(words)
    assert "in the variant first of test.Sabotaged" in victim.reason
    assert fate == "exit" or f"at {PLUGIN}:" in victim.reason


def test_an_exit_is_seen_at_once_though_a_child_lives_on(tmp_path):
    (result,) = run(cases(tmp_path, "selector", "fork"), k="victim", timeout=300).results
    assert (result.cause, "exit status 0" in result.reason) == ("crash", True)


@pytest.mark.parametrize("place", ["import", "shapes", "selector"])
def test_an_exception_of_any_kind_is_laid_at_its_line(tmp_path, monkeypatch, place):
    monkeypatch.setenv("SABOTAGE", f"{place}:interrupt")
    other = write_cases(tmp_path / "neg.json", {"name": "other", "inputs": X}, op="Neg")
    outcome = kc.run(cases(tmp_path, "", "", count=0), other, plugin=PLUGIN, check_only=True)
    said = [*outcome.errors, *(result.reason or "" for result in outcome.results)]
    assert (outcome.ok, outcome.results[-1].name, outcome.results[-1].status) == (False, "other", "pass")
    assert f"{PLUGIN}:" in said[0] and "KeyboardInterrupt" in said[0]


def test_a_default_that_exits_fails_the_tuning_of_its_case(tmp_path):
    path, out = cases(tmp_path, "selector", "exit"), tmp_path / "out.json"
    flags = ["-k", "victim", "--tuning", "none", "--budget", "3", "--json", str(out)]
    assert invoke(["tune", str(path), "--plugin", str(PLUGIN), *flags]) == 1
    (result,) = json.loads(out.read_text())["results"]
    assert (result["status"], result["cause"]) == ("error", "crash")


def test_a_closed_terminal_leaves_no_worker(tmp_path):
    with start(cases(tmp_path, "selector", "hang"), "--plugin", PLUGIN, "--check-only") as process:
        next(line for line in process.stdout if line.startswith("PASS"))
        workers = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGHUP)
        assert (process.wait(30), len(workers), survivors(workers)) == (130, 2, [])


def test_a_case_file_can_come_down_a_pipe():
    with start("list", "/dev/stdin", stdin=subprocess.PIPE) as process:
        out, _ = process.communicate(json.dumps({"op": "Neg", "cases": [{"name": "piped", "inputs": X}]}))
    assert (process.returncode, out.split()[0]) == (0, "ai.onnx.Neg/stdin/piped")


def test_the_other_variants_of_that_case_still_run(tmp_path):
    results = run(cases(tmp_path, "selector", "exit"), variant="all", k="victim").results
    assert [(result.variant, result.status) for result in results] == [("first", "error"), ("second", "pass")]


@pytest.mark.parametrize(("fate", "words"), [("loop", "timed out after"), ("flood", "writes more WGSL than")])
def test_a_runaway_template_costs_its_case(tmp_path, fate, words):
    results = run(cases(tmp_path, "template", fate)).results
    assert [result.status for result in results] == ["pass", "error", "pass"]
    assert words in results[1].reason
    assert "saboteur.wgsl.jinja" in results[1].reason


def test_a_stack_that_ends_in_jinja_is_laid_at_the_template():
    template = PLUGIN.with_suffix(".wgsl.jinja")
    frames = [(jinja2.runtime.__file__, 827, "__str__"), (template, 16, "root"), (PLUGIN, 9, "first")]
    dump = "".join(f'  File "{file}", line {line} in {name}\n' for file, line, name in frames)
    assert _line_of(dump) == f", at {template}"


@pytest.mark.parametrize(("place", "fate"), [("shapes", "hang"), ("attrs", "exit")])
def test_what_loads_a_case_costs_that_case(tmp_path, place, fate):
    outcome = run(cases(tmp_path, place, fate))
    assert [(result.name, result.status) for result in outcome.results] == [
        ("before", "pass"),
        ("after", "pass"),
    ]
    (error,) = outcome.errors
    assert all(words in error for words in ("'victim'", FATES[fate][1], f"the `{place}` of test.Sabotaged"))


def test_a_rule_that_crashes_often_still_serves_the_other_cases(tmp_path):
    outcome = run(cases(tmp_path, "shapes", "exit", count=4))
    assert [result.name for result in outcome.results] == ["before", "after"]
    assert "case 'victim' and 3 more: the worker crashed" in outcome.errors[0]


def test_a_rule_that_always_crashes_is_not_tried_on_every_case(tmp_path, monkeypatch):
    monkeypatch.setenv("SABOTAGE", "shapes:exit")
    crashed, untried = run(cases(tmp_path, "", "", count=500)).errors
    assert "case 'before' and 2 more: the worker crashed" in crashed
    assert (
        "and 498 more: the `shapes` of test.Sabotaged was not tried, after it had cost 3 workers" in untried
    )


def test_a_selector_that_exits_leaves_the_probe_its_other_variant(monkeypatch):
    monkeypatch.setenv("SABOTAGE", "selector:exit")
    results = kc.run(plugin=PLUGIN, preset="probe", op="Sabotaged", k="*/float32-e0-n67").results
    assert [(result.variant, result.status) for result in results] == [("first", "error"), ("second", "pass")]


@pytest.mark.parametrize("fate", FATES)
def test_an_import_costs_its_plugin(tmp_path, monkeypatch, capsys, fate):
    monkeypatch.setenv("SABOTAGE", f"import:{fate}")
    monkeypatch.setattr("kconsole._run.worker.IMPORT_SECONDS", 0)
    flags = [
        "--op",
        "Neg",
        "--preset",
        "edge",
        "--check-only",
        "--timeout",
        "4",
        "--json",
        str(tmp_path / "out.json"),
    ]
    assert invoke(["--plugin", str(PLUGIN), *flags]) == 1
    assert f"plugin saboteur.py:saboteur did not load: {FATES[fate][1]}" in capsys.readouterr().err
    assert {result["status"] for result in json.loads((tmp_path / "out.json").read_text())["results"]} == {
        "pass"
    }


def test_a_change_of_folder_on_import_is_named_and_undone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SABOTAGE", "import:chdir")
    outcome = run(cases(tmp_path, "selector", "chdir").name)
    assert (outcome.ok, len(outcome.results), Path.cwd()) == (True, 3, tmp_path)
    assert "plugin saboteur.py:saboteur changed the working directory on import" in outcome.warnings[0]


def test_a_stop_ends_a_selector_that_hangs(tmp_path):
    with Session(
        Selection(paths=(cases(tmp_path, "selector", "hang"),), plugins=(PLUGIN,)), Target()
    ) as session:
        events = []
        for event in session.run(session.cases(), RunOptions(sampling=None, timeout=1e5)):
            events.append(event)
            if isinstance(event, Finished):
                threading.Timer(0.5, session.engine.stop).start()
    assert [event.result.name for event in events if isinstance(event, Finished)] == ["before"]
    assert events[-1] == RunEnded(stopped=True)


async def test_the_console_goes_on_past_a_selector_that_hangs(tmp_path):
    async with opened(cases(tmp_path, "selector", "hang"), "--plugin", PLUGIN, "--timeout", "1e5") as user:
        await user.pilot.press("down", "enter")
        await user.until(lambda: user.row("victim").phase == "running")
        await user.pilot.press("s")
        await user.until(lambda: not user.app.controller.jobs.active)
        await user.press("down", "enter")
        assert (user.row("victim").status, user.row("after").status) == (None, "pass")
        assert user.store.planned(user.row("after")).chosen == ("first", "second")


def test_the_front_end_imports_no_plugin(tmp_path):
    script = f"""
import sys, kconsole
run = kconsole.run({str(cases(tmp_path, "selector", "none"))!r}, plugin={str(PLUGIN)!r}, check_only=True)
assert run.ok and kconsole.run(op="Neg", preset="edge", check_only=True).ok
print(*[name for name in sys.modules if name.startswith(("kconsole_", "wgpu"))])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, ""), done.stderr
    assert done.stderr.count("the saboteur is imported") == 1
    assert "the selector is asked" in done.stderr


def test_a_family_is_imported_when_it_is_needed():
    registry = load_registry()
    assert (registry.plugins, "ai.onnx.MatMul" in registry.names) == ([], True)
    registry.op("Softmax")
    assert [plugin.source.entry for plugin in registry.plugins] == ["softmax"]
    assert (set(registry.ops), registry.notices) == (set(registry.names), ())


def test_a_list_of_ops_that_is_out_of_date_is_named(tmp_path, monkeypatch):
    shutil.copy(PLUGIN, tmp_path / "listed_wrongly.py")
    (info := tmp_path / "lister-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lister\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[kconsole]\na = listed_wrongly\n[kconsole.ops]\ntest.Gone = listed_wrongly\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    registry = load_registry()
    assert "test.Gone" not in registry.ops
    assert "kconsole.ops disagree on test.Gone, test.Sabotaged" in str(registry.notices[0])
