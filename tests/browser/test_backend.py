import contextlib
import http.client
from dataclasses import replace

import psutil
import pytest

from kconsole._cli.main import invoke
from kconsole._model.options import RunOptions
from kconsole._worker.device.page_server import PageServer
from support import atomics, flawed
from support.doubling import CHECK, case, line_of, samples, survivors
from support.engines import EngineWithOps


def test_it_checks_and_times_and_says_that_it_is_chromium(chromium):
    cases = [case(chromium, "large", size=600_002), case(chromium, "half", dtype="float16", size=1001)]
    cases += [case(chromium, fault, fault) for fault in ("wrong", "stray")]
    large, half, wrong, stray = chromium.results(cases, RunOptions(sampling=samples(2)))
    assert "Chromium" in chromium.adapter().name
    assert [result.status for result in (large, half, wrong, stray)] == ["pass", "pass", "fail", "fail"]
    assert min(large.time_us, large.of_copy) > 0
    assert "written past the end" in stray.patterns


def test_a_shader_that_wgpu_passes_and_the_browser_rejects(chromium):
    divergent = case(chromium, "divergent", "divergent", size=1024)
    with EngineWithOps(chromium.plugins) as native:
        assert native.results([divergent], CHECK)[0].status == "pass"
    (result,) = chromium.results([divergent], CHECK)
    assert result.status == "error"
    assert result.reason.startswith(line_of("divergent"))
    assert "uniform control flow" in result.reason


def test_a_warning_points_at_the_template(chromium):
    (result,) = chromium.results([case(chromium, "a", "unreachable")], CHECK)
    assert result.status == "pass"
    assert result.warnings[0].startswith(line_of("unreachable"))


def test_a_hung_or_crashed_page_costs_one_case_and_leaves_no_browser(chromium):
    good = case(chromium, "good")
    assert chromium.results([good], CHECK)[0].status == "pass"
    browser = psutil.Process(chromium.worker_pid).children(recursive=True)
    assert (
        "timed out"
        in chromium.results([case(chromium, "stuck", "hang")], replace(CHECK, timeout=2))[0].reason
    )
    assert not survivors(browser)

    assert chromium.results([good], CHECK)[0].status == "pass"
    for process in psutil.Process(chromium.worker_pid).children(recursive=True):
        if "--type=renderer" in " ".join(process.cmdline()):
            process.kill()
    assert [result.status for result in chromium.results([good, good], CHECK)] == ["error", "pass"]


def test_a_missing_browser_exits_3_with_the_remedy(monkeypatch, capsys):
    monkeypatch.setenv("KCONSOLE_CHROMIUM", "no-such-browser")
    assert invoke(["--op", "Tanh", "--adapter", "chromium"]) == 3
    assert "apt-get install chromium" in capsys.readouterr().err


def test_a_missing_extra_exits_3_with_the_remedy(monkeypatch, tmp_path, capsys):
    (tmp_path / "playwright.py").write_text("raise ModuleNotFoundError('playwright')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert invoke(["--op", "Tanh", "--adapter", "chromium"]) == 3
    assert "`browser` extra" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("path", "status"),
    [("{}data", 200), ("{}runner.js", 200), ("/data", 404), ("{}", 404), ("{}../_web/export.js", 404)],
)
def test_the_server_gives_only_this_runs_page_and_data_on_loopback(path, status):
    with contextlib.closing(PageServer()) as server:
        assert server.socket.getsockname()[0] == "127.0.0.1"
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.server_port)) as client:
            client.request("GET", path.format(server.prefix))
            assert client.getresponse().status == status


def test_the_first_contents_of_outputs_vary(chromium):
    def least(variant):
        x, y = flawed.values(7, -3), {"shape": [1]}
        return flawed.run(chromium, "Least", variant, [2], dtype="int32", x=x, y=y)

    with chromium.borrowed_for(atomics.PLUGIN):
        assert least("sound").status == "pass"
        assert least("unset_output").patterns == ("depends on what the output held",)
