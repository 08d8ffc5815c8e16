"""`--cluster`, on a real scheduler and workers."""

import json
import re
import shlex
import signal
import socket
import sys
from pathlib import Path, PureWindowsPath

import numpy as np
import psutil
import pytest
import trustme

from kconsole._base.errors import InputError
from kconsole._cli.main import invoke
from kconsole._features.session import Session
from kconsole._load.tunings import Tunings
from kconsole._model.options import Selection, Target
from kconsole._run.cluster import files
from kconsole._run.cluster.mirror import Mirror, pack, pack_reply, unpack_reply
from support.console import opened
from support.devices import WITHOUT_KCONSOLE, Cluster, results_in, until, write_cases
from support.doubling import start, survivors
from support.kernels import write_leaky
from support.onnx_models import perceptron

pytestmark = pytest.mark.slow

AN_OLDER_RELEASE = """\
from importlib import metadata
metadata.version = lambda name, real=metadata.version: "0.0.9" if name == "kconsole" else real(name)
"""


@pytest.fixture(scope="module")
def shelf(tmp_path_factory, clients, log_path):
    """Two machines that no test harms."""
    with Cluster(tmp_path_factory.mktemp("shelf"), clients) as cluster:
        cluster.join("ada", "bea")
        yield cluster


@pytest.fixture
def cluster(tmp_path, clients, log):
    with Cluster(tmp_path, clients) as cluster:
        yield cluster


def holder(cluster, log):
    """The name of the machine that has got to the case that holds."""
    parent = until(lambda: log.entries("hold"))[0]["parent"]
    return next(name for name, worker in cluster.workers.items() if worker.pid == parent)


def test_a_machine_that_is_killed_in_mid_run_costs_no_result(cluster, log):
    cluster.join("ada", "bea")
    arguments = write_cases("meet", "meet", "hold", "wrong", *[""] * 6)
    with start(*arguments, "--check-only", "--cluster", cluster.address, "--json", "r.json") as process:
        lost = holder(cluster, log)
        orphans = cluster.workers[lost].children()
        client = psutil.Process(process.pid)
        assert [
            c for each in (client, *client.children()) for c in each.net_connections() if c.status == "LISTEN"
        ] == []
        cluster.workers[lost].kill()
        until(lambda: len(log.entries("hold")) == 2)
        log.release()
        _, err = process.communicate()
    assert (process.returncode, err) == (1, "")
    results = results_in("r.json")
    assert [(r["name"][0], r["status"]) for r in results] == [
        (str(n), "fail" if n == 3 else "pass") for n in range(10)
    ]
    assert results[2]["machine"] == ({"ada", "bea"} - {lost}).pop()
    assert survivors(orphans) == []


def test_without_an_identical_device_its_cases_are_errors_that_name_it(cluster, log):
    cluster.join("ada")
    arguments = *write_cases("", "hold", "", ""), "--check-only", "--jobs", 1, "--json", "r.json"
    with start(*arguments, "--cluster", cluster.address) as process:
        cluster.workers[holder(cluster, log)].kill()
        _, err = process.communicate()
    assert (process.returncode, err) == (1, "")
    first, *rest = results_in("r.json")
    assert (first["status"], [result["status"] for result in rest]) == ("pass", ["error"] * 3)
    assert all(result["reason"].startswith("the cluster has lost ada (tcp://127.0.0.1:") for result in rest)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_lost_scheduler_ends_the_run_and_keeps_what_finished(cluster, log, how):
    cluster.join("ada")
    arguments = *write_cases("", "hold", ""), "--check-only", "--jobs", 1, "--json", "r.json"
    with start(*arguments, "--cluster", cluster.address) as process:
        holder(cluster, log)
        cluster.scheduler.send_signal(how)
        _, err = process.communicate()
    assert (process.returncode, err) == (
        3,
        f"error: the scheduler at {cluster.address} has stopped answering.\n",
    )
    assert [result["status"] for result in results_in("r.json")] == ["pass"]


def test_tls_admits_only_those_with_a_certificate(tmp_path, clients, log, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    for name, issuer in (("own", authority), ("foreign", trustme.CA())):
        issuer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TLS__CA_FILE", str(tmp_path / "ca.pem"))
    for role in ("SCHEDULER", "WORKER", "CLIENT"):
        monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT", str(tmp_path / "own.pem"))

    def run(address):
        with start(*write_cases(""), "--check-only", "--cluster", address) as process:
            return *process.communicate(), process.returncode

    with Cluster(tmp_path, clients, protocol="tls") as cluster:
        cluster.join("ada")
        assert cluster.address.startswith("tls://")
        out, err, status = run(cluster.address)
        assert ("1 passed" in out, err, status) == (True, "", 0)
        refusals = [run(cluster.address.replace("tls:", "tcp:"))]
        monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT", str(tmp_path / "foreign.pem"))
        for _, err, status in (*refusals, run(cluster.address)):
            assert (status, err.startswith("error: the scheduler at"), "Traceback" in err) == (3, True, False)


def test_a_machine_with_another_kconsole_or_none_is_named_and_left_out(cluster, log, capsys):
    arguments = [*write_cases(""), "--check-only", "--cluster", cluster.address]
    assert invoke(arguments) == 3
    assert f"A machine joins with: dask worker {cluster.address}" in capsys.readouterr().err
    cluster.join("old", site=AN_OLDER_RELEASE)
    cluster.join("bare", site=WITHOUT_KCONSOLE)
    assert invoke(arguments) == 3
    err = capsys.readouterr().err
    assert re.search(r"old \(tcp://\S+\) is left out: it has kconsole 0\.0\.9 .*, and this is ", err)
    assert re.search(r"bare \(tcp://\S+\) is left out: it has no kconsole", err)
    cluster.join("ada")
    assert invoke(arguments) == 0
    assert capsys.readouterr().err.count("is left out") == 2


@pytest.mark.parametrize("listens", [False, True])
def test_a_scheduler_that_does_not_answer_gets_a_message(log, listens, capsys):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        if listens:
            silent.listen()
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert invoke([*write_cases(""), "--cluster", address, "--json", "r.json"]) == 3
    assert capsys.readouterr().err.startswith(f"error: the scheduler at {address} does not answer: ")
    assert results_in("r.json") == []


@pytest.mark.parametrize("address", ["", " ", "127.0.0.1", "tcp://127.0.0.1:port", "htp://127.0.0.1:1"])
def test_a_bad_address_gets_a_message(address, capsys):
    assert invoke(["adapters", "--cluster", address]) == 2
    assert "--cluster needs a scheduler's address" in capsys.readouterr().err


def test_without_dask_the_message_names_the_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "kconsole._run.cluster.connection", raising=False)
    assert invoke(["adapters", "--cluster", "127.0.0.1:1"]) == 3
    assert "pip install '.[cluster]'" in capsys.readouterr().err


def test_adapters_lists_each_machine(shelf, capsys):
    assert invoke(["adapters", "--cluster", shelf.address, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert [each["machine"] for each in found if each["backend"] == "Vulkan"] == ["ada", "bea"]


def test_results_are_those_of_this_machine_and_a_crash_spares_the_dask_workers(shelf, log):
    arguments = [
        *write_cases("meet", "meet", "abort", "typo", "wrong", "ponder", "", "ponder"),
        "--json",
        "r.json",
    ]
    assert invoke([*arguments, "--cluster", shelf.address]) == 1
    there = results_in("r.json")
    assert {result["machine"] for result in there} == {"ada", "bea"}
    assert log.overlaps() == []
    assert [worker.poll() for worker in shelf.workers.values()] == [None, None]
    assert invoke([*arguments, "--check-only"]) == 1
    assert [(r["id"], r["status"], r["reason"]) for r in there] == [
        (r["id"], r["status"], r["reason"]) for r in results_in("r.json")
    ]
    assert there[3]["reason"].startswith(f"{Path.cwd()}/shaders/double.wgsl.jinja:9: ")
    assert f"--cluster {shelf.address}" in there[4]["reproduce"]
    assert invoke(shlex.split(there[4]["reproduce"])[1:]) == 1


def test_kernel_files_and_data_travel_and_dumps_come_back(shelf, log):
    write_leaky(Path("kernels"), ("params.alpha * src", "2.0 * params.alpha * src"))
    np.save("../x.npy", x := np.float32([-1, 2, -3]))
    words = ["kernels/leaky.wgsl", "--input", "x=../x.npy", "--check-only", "--sanitize", "--json", "r.json"]
    for _ in range(2):
        assert invoke([*words, "--dump", "dump", "--cluster", shelf.address]) == 1
    ours, own = results_in("r.json")
    assert (ours["status"], own["status"], own["variant"]) == ("pass", "fail", "leaky")
    np.testing.assert_allclose(np.load(Path(own["dump"], "y.output.npy")), np.where(x < 0, 0.02 * x, x))


def test_a_model_and_a_plugin_project_travel(shelf, log):
    model = perceptron(Path("net.onnx").absolute())
    assert invoke([str(model), "--dim", "batch=4", "--check-only", "--cluster", shelf.address]) == 0
    assert invoke(["new", "my-op"]) == 0
    assert invoke(["my-op", "--plugin", "my-op", "--check-only", "--cluster", shelf.address]) == 0


def test_a_probe_is_made_and_shrunk_on_the_machines_and_saved_here(shelf, log):
    write_leaky(Path(), ("id.x < params.count", "id.x < params.count && id.x != 20u"))
    words = (
        "--preset",
        "probe",
        "-k",
        "float32-e0-n67",
        "--save-failures",
        "saved",
        "--cluster",
        shelf.address,
    )
    assert invoke(["leaky.wgsl", *words]) == 1
    [file] = Path("saved").glob("*/*.json")
    assert json.loads(file.read_text())["cases"][0]["inputs"]["x"]["shape"] == [21]


def test_tunings_are_saved_here_and_used_there(shelf, log):
    arguments = [
        *write_cases("", op="Sluggish"),
        "--cluster",
        shelf.address,
        "--on",
        "vulkan",
        "--on",
        "opengl",
    ]
    assert invoke(["tune", *arguments, "--budget", "300"]) == 0
    assert {key.backend for key in Tunings.load(Path("tunings.toml")).entries} == {"Vulkan", "OpenGL"}
    assert invoke([*arguments, "--check-only", "--json", "r-{device}.json"]) == 0
    assert [results_in(file)[0]["tuned"] for file in Path().glob("r-*.json")] == [True, True]


def test_an_interrupt_cancels_the_work_on_the_machines_and_keeps_what_finished(shelf, log):
    arguments = *write_cases("hold", "", "hold", ""), "--check-only", "--jobs", 2, "--json", "r.json"
    with start(*arguments, "--cluster", shelf.address) as process:
        held = [
            psutil.Process(entry["pid"])
            for entry in until(lambda: log.entries("hold")[1:] and log.entries("hold"))
        ]
        process.send_signal(signal.SIGINT)
        _, err = process.communicate()
    assert (process.returncode, err) == (130, "")
    assert [result["name"] for result in results_in("r.json")] == ["1-plain"]
    assert survivors(held) == []


async def test_the_console_runs_races_traces_and_follows_a_save_on_a_cluster(shelf, log):
    write_leaky(Path(), ("params.alpha * src", "2.0 * params.alpha * src"))
    async with opened("leaky.wgsl", "--shape", "x=100", "--cluster", shelf.address) as user:
        await user.press("r")
        [row] = user.store.rows.values()
        assert (row.status, row.result.machine in shelf.workers) == ("fail", True)
        await user.press("T")
        await user.until("leaky.wgsl")
        assert row.trace.reply
        write_leaky(Path())
        await user.press("v")
        assert row.status == "pass"
        assert "leaky" in row.race.turns


def test_a_save_of_a_template_that_only_a_machine_has_read_reruns_its_cases(shelf, log):
    template = Path("shaders/double.wgsl.jinja")
    with start(*write_cases(""), "--watch", "--check-only", "--cluster", shelf.address) as process:
        try:
            next(line for line in process.stdout if line.startswith("Watching"))
            template.write_text(template.read_text().replace("* 2.0", "* 3.0"))
            assert "pass -> fail" in next(line for line in process.stdout if " -> " in line)
        finally:
            process.kill()


async def test_the_console_outlives_its_scheduler(cluster, log):
    cluster.join("ada")
    async with opened(*write_cases(""), "--check-only", "--cluster", cluster.address) as user:
        await user.press("r")
        cluster.scheduler.kill()
        await user.press("a", "down", "enter")
        await user.until("does not answer")
        await user.press("c")
        assert f"--cluster {cluster.address}" in user.app.clipboard
        assert user.store.listing.selected.status == "pass"


def test_the_paths_of_another_system_lead_into_the_mirror_and_back(tmp_path):
    theirs, mirror = PureWindowsPath(r"C:\Users\me\my shaders\k.wgsl"), Mirror(str(tmp_path))
    here = mirror.unpack(pack({"shader": theirs}, {theirs: b"text"}))["shader"]
    assert (here.read_bytes(), here.parts[-5:]) == (b"text", ("C", "Users", "me", "my shaders", "k.wgsl"))
    assert unpack_reply(pack_reply([f"{here}:3: wrong", here, "else"], [mirror])) == [
        f"{theirs}:3: wrong",
        Path(str(theirs)),
        "else",
    ]
    mirror.close()
    assert not here.exists()


def test_only_code_and_shaders_travel_and_within_limits(log, monkeypatch):
    for name in ("notes.txt", ".hidden/a.py", "env/pyvenv.cfg", "env/b.py", "helper.py"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("")
    with Session(Selection(plugins=(Path("plugin.py"),), ops=("Neg",)), Target(), runs=False) as session:
        manifest = session.manifest
    assert {file.name for file in files.sources_of(manifest)} == {
        "plugin.py",
        "helper.py",
        "double.wgsl.jinja",
    }
    monkeypatch.setattr(files, "MAX_SOURCE_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        files.sources_of(manifest)
    monkeypatch.setattr(files, "MAX_ENTRIES", 3)
    with pytest.raises(InputError, match="holds more than 3 files"):
        files.sources_of(manifest)
