"""A kernel file under the commands that take any variant."""

import json
import threading
import tomllib

import pytest

import kconsole
from kconsole._cli.main import invoke
from kconsole._features.session import Session
from kconsole._features.watch import Watcher
from kconsole._model.events import Finished
from kconsole._model.given import GivenCase
from kconsole._model.options import RunOptions, Selection, Target
from support.kernels import write_leaky
from support.plugin_files import ROOT, edit

pytestmark = pytest.mark.slow

DETOUR = """
override detour: u32;
fn slowed(start: f32) -> f32 {
    var value = start;
    for (var i = 0u; i < detour; i++) { value = sin(value); }
    return select(start, 0.0, value > 2.0 && detour > 0u);
}
override size"""


def test_a_kernel_that_ran_on_no_case_is_bad_input(tmp_path, capsys):
    assert (
        invoke([str(write_leaky(tmp_path)), "--shape", "x=8", "--dtype", "float16", "--variant", "all"]) == 2
    )
    assert "leaky ran on no case. The first skip: leaky.wgsl:2: src is array<f32>" in capsys.readouterr().err


def test_a_plain_run_says_that_a_loaded_variant_never_ran():
    arguments = {
        "plugin": ROOT / "examples/rival-tanh",
        "op": "Tanh",
        "shape": {"x": [8]},
        "check_only": True,
    }
    run = kconsole.run(**arguments)
    assert (run.ok, len(run.results), "never ran" in run.warnings[0]) == (True, 1, True)
    assert kconsole.run(**arguments, variant="all").warnings == ()


def test_a_kernel_file_that_launches_another_shader_gives_no_verdict(tmp_path):
    write_leaky(tmp_path)
    for suffix in (".wgsl", ".kernel.toml"):
        (tmp_path / f"copy{suffix}").write_text((tmp_path / f"leaky{suffix}").read_text())
    with pytest.raises(kconsole.KconsoleError, match=r"none has the shader copy\.wgsl, only leaky\.wgsl"):
        kconsole.run(tmp_path / "copy.wgsl")
    with pytest.raises(
        kconsole.KconsoleError, match=r"op: is ai\.onnx\.LeakyRelu, but --op names ai\.onnx\.Relu"
    ):
        kconsole.run(tmp_path / "leaky.wgsl", op="Relu")


def test_a_failure_on_an_adapter_that_cuts_loops_says_so(tmp_path, engine):
    loop = (
        "for (var i = 0u; i < params.count; i++) { dst[i] = max(src[i], params.alpha * src[i]); }\nif (false"
    )
    file = write_leaky(
        tmp_path,
        ("if (id.x < params.count", loop),
        ("ceilDiv(numel(shapes.x), tunables.WG)", "1"),
        ("64, 32", "1"),
    )
    (result,) = kconsole.run(file, shape={"x": [70_000]}, variant="leaky", check_only=True).results
    cut = engine.adapter().device.limits["maxLoopIterations"] < 70_000
    assert (result.status == "fail", "silently ends loops" in "".join(result.warnings)) == (cut, cut)


def test_tune_keeps_a_kernels_winner_apart_and_export_and_compare_follow(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    slow = ("override size", DETOUR), ("params.alpha * src[id.x]", "params.alpha * slowed(src[id.x])")
    write_leaky(
        tmp_path,
        *slow,
        ("[64, 32]", "64\nDETOUR = [1000, 0]"),
        ("{ size", '{ detour = "tunables.DETOUR", size'),
    )
    flags = ["leaky.wgsl", "--shape", "x=2048", "--tuning", "tunings.toml"]
    assert invoke([*flags, "--json", "old.json"]) == invoke(["tune", *flags, "--budget", "600"]) == 0
    (saved,) = tomllib.loads((tmp_path / "tunings.toml").read_text())["tunings"]
    assert (saved["variant"], saved["tunables"]) == ("leaky", {"WG": 64, "DETOUR": 0})

    assert invoke([*flags, "--json", "new.json"]) == 0
    chosen, kernel = json.loads((tmp_path / "new.json").read_text())["results"]
    assert (chosen["tuned"], kernel["tuned"], kernel["against"]) == (False, True, chosen["variant"])
    assert f"x the speed of {chosen['variant']}" in capsys.readouterr().out
    invoke(["compare", "old.json", "new.json"])
    assert "leaky" in capsys.readouterr().out
    assert (
        kconsole.run(op="LeakyRelu", shape={"x": [2048]}, tuning="tunings.toml", check_only=True).warnings
        == ()
    )

    assert invoke(["export", "given", "out", *flags]) == 0
    assert '"detour": 0' in (tmp_path / "out/launch.js").read_text()


def test_the_selectors_choice_runs_again_unless_only_the_kernel_has_changed(tmp_path):
    given = GivenCase(shapes={"x": (64,)})
    with Session(Selection(paths=(write_leaky(tmp_path),), given=given), Target()) as session:

        def results():
            return session.engine.results(session.cases(), RunOptions())

        first, _ = results()
        edit(tmp_path / "leaky.wgsl", ">= 0.0", "> 0.0")
        kept, kernel = results()
        assert (kept.timing is first.timing, kernel.speedup) == (True, first.time_us / kernel.time_us)
        assert results()[0].timing is not first.timing


def test_watch_follows_the_shader_and_the_kernel_file_from_an_unfinished_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, stop = write_leaky(tmp_path, ('"attrs.alpha"', '"TODO"')), threading.Event()
    timer = threading.Timer(240, stop.set)
    timer.start()
    with Session(Selection(paths=(tmp_path / "leaky.wgsl",)), Target()) as session:
        changes = Watcher(session).changes(stop)

        def statuses(cases):
            events = session.run(cases, RunOptions(sampling=None))
            return {
                e.result.status for e in events if isinstance(e, Finished) and e.result.variant == "leaky"
            }

        assert statuses(session.cases()) == {"error"}
        edit(file, '"TODO"', '"attrs.alpha"')
        assert statuses(next(changes)) == {"pass"}
        edit(tmp_path / "leaky.wgsl", ">= 0.0", "< 0.0")
        assert "fail" in statuses(next(changes))
    timer.cancel()
