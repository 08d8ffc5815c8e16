import contextlib
import functools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from kconsole._cli.main import invoke
from kconsole._worker.device.browser import launch
from support import atomics
from support.case_files import values
from support.case_files import write_cases as write_case_file
from support.doubling import PLUGIN, raw, write_cases

pytestmark = pytest.mark.slow

CONTRACT = Path(__file__).parents[1] / "contract" / "plugins"


@pytest.fixture(scope="module")
def visit():
    """Opens a page, and returns its verdict and text. Playwright's event loop gets a thread of its own."""

    def read(url):
        page = browser.new_page()
        page.goto(url)
        verdict = page.wait_for_selector("#verdict[class]", timeout=120_000).inner_text()
        text = page.inner_text("body")
        page.close()
        return verdict, text

    with ThreadPoolExecutor(1) as thread:
        playwright = thread.submit(lambda: sync_playwright().start()).result()
        browser = thread.submit(launch, playwright).result()
        yield lambda url: thread.submit(read, url).result()
        thread.submit(playwright.stop).result()


@contextlib.contextmanager
def serving(folder):
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)
    ) as s:
        threading.Thread(target=s.serve_forever).start()
        yield f"http://127.0.0.1:{s.server_port}/"
        s.shutdown()


def export(tmp_path, case, *flags):
    path, folder = write_cases(tmp_path, case), tmp_path / "out"
    assert invoke(["export", "Double", str(folder), str(path), "--plugin", str(PLUGIN), *flags]) == 0
    return folder


def test_the_page_passes_from_a_file_and_fails_an_edited_shader_when_served(tmp_path, visit):
    folder = export(tmp_path, raw("</script><b>name"), "--set", "WORKGROUP_SIZE=64")
    x, y = (np.fromfile(folder / name, "<f4") for name in ("inputs/x.bin", "expected/y.bin"))
    assert (x.size, (y == 2 * x).all()) == (1002, True)
    verdict, text = visit((folder / "index.html").as_uri())
    assert verdict == "PASS"
    assert all(words in text for words in ("</script><b>name", "WORKGROUP_SIZE=64", "GB/s"))

    shader = folder / "shader-1.wgsl"
    wgsl = shader.read_text()
    with serving(folder) as url:
        for old, new, expected, words in [
            ("* 2.0", "* 2.00001", "FAIL", "1002 of 1002 elements are wrong"),
            ("store_y_first(i, load", "store_y_first(i + u32(i == 250u) * 9u, load", "FAIL", "past the end"),
            ("* 2.0", "* two", "ERROR", "unresolved value 'two'"),
        ]:
            shader.write_text(wgsl.replace(old, new))
            verdict, text = visit(url)
            assert (verdict, words in text) == (expected, True), text


@pytest.mark.parametrize(
    ("resolves", "clock"),
    [("!this.dispatched", "timestamps"), ("!window.resolved", "the wall clock")],
    ids=["only in a later command buffer", "only once"],
)
def test_the_page_takes_no_stale_timestamps(tmp_path, visit, resolves, clock):
    page = export(tmp_path, raw("a")) / "index.html"
    driver = f"""<script>{{
      const encoder = GPUCommandEncoder.prototype, {{ beginComputePass, resolveQuerySet }} = encoder;
      encoder.beginComputePass = function (pass) {{
        this.dispatched = true;
        return beginComputePass.call(this, pass);
      }};
      encoder.resolveQuerySet = function (...range) {{
        if ({resolves}) resolveQuerySet.apply(this, range);
        window.resolved = true;
      }};
    }}</script>"""
    page.write_text(page.read_text("utf-8").replace("<h1>", f"{driver}<h1>"), "utf-8")
    assert f"by {clock}" in visit(page.as_uri())[1]


def test_a_plan_that_asks_much_comes_with_one_for_the_baseline(tmp_path, visit):
    folder = export(tmp_path, raw("half", dtype="float16", size=1001))
    own, fallback = json.loads((folder / "plan.json").read_text())["plans"]
    assert (own["features"], fallback["features"]) == (["shader-f16"], [])
    assert visit((folder / "index.html").as_uri())[0] == "PASS"


def test_a_scan_is_exported_in_tints_dialect_with_inputs_that_prove_it(tmp_path, visit):
    x = {"dtype": "float32", "shape": [3, 5000]}
    case = {
        "name": "vanishing",
        "args": {"axis": 1},
        "inputs": {"x": x | {"dist": "uniform"}},
        "outputs": {"y": x},
    }
    (path := tmp_path / "test.json").write_text(json.dumps({"op": "CumProd", "cases": [case]}))
    assert invoke(["export", "vanishing", str(tmp_path / "out"), str(path)]) == 0
    assert "enable subgroups;" in "".join(p.read_text() for p in (tmp_path / "out").glob("*.wgsl"))
    assert len(json.loads((tmp_path / "out/plan.json").read_text())["checks"]) == 2
    assert visit((tmp_path / "out/index.html").as_uri())[0] == "PASS"


def test_an_export_overwrites_nothing(tmp_path, capsys):
    path = write_cases(tmp_path, raw("a"))
    assert invoke(["export", "Double", str(tmp_path), str(path), "--plugin", str(PLUGIN)]) == 2
    assert "is not empty" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path]


CACHE = {"past": [6, 5], "row": [5], "at": {"dtype": "uint32", "shape": [], **values(2)}}


@pytest.mark.parametrize(
    ("op", "inputs", "variant", "expected"),
    [
        ("CopyBytes", {"x": {"dtype": "int8", "shape": [1001]}}, "width_2", "PASS"),
        (
            "CopyBytes",
            {"x": {"dtype": "uint8", "shape": [9], "dist": "constant", "value": 0xDA}},
            "skips_one",
            "FAIL",
        ),
        ("CopyInt64", {"x": {"dtype": "int64", "shape": [9]}}, "width_4", "PASS"),
        ("CopyInt64", {"x": {"dtype": "int64", "shape": [9]}}, "off_by_one", "FAIL"),
        ("Append", CACHE, "in_place", "PASS"),
        ("Append", CACHE, "nudges", "FAIL"),
        ("Accumulate", {"state": [9], "x": [9]}, "adds", "PASS"),
        *(
            ("Triple", {"x": [99]}, name, "PASS")
            for name in ("overridden", "tabled", "indirect", "prepared", "plain")
        ),
    ],
)
def test_the_page_runs_each_kind_of_port_and_pass(tmp_path, visit, op, inputs, variant, expected):
    tables = {
        name: {"dtype": "float32", "shape": t} if isinstance(t, list) else t for name, t in inputs.items()
    }
    path = write_case_file(
        tmp_path / "test.json", {"name": "one", "inputs": tables, "tolerance": 0.002}, op=op
    )
    plugins = [f"--plugin={CONTRACT / name}.py" for name in ("ports", "launches")]
    assert invoke(["export", "one", str(tmp_path / "out"), str(path), *plugins, "--variant", variant]) == 0
    verdict, text = visit((tmp_path / "out" / "index.html").as_uri())
    assert verdict == expected, text


@pytest.mark.parametrize(
    ("variant", "x", "words"),
    [
        ("sound", (7, -3), "PASS"),
        ("unset_output", (7, 3), "started as zeros"),
        ("unset_scratch", (7, -3), "started as the lowest value"),
    ],
)
def test_the_page_varies_the_first_contents(tmp_path, visit, variant, x, words):
    case = {"name": "one", "inputs": {"x": {"dtype": "int32", "shape": [2], **values(*x)}}}
    path = write_case_file(tmp_path / "test.json", case, op="Least")
    flags = [f"--plugin={atomics.PLUGIN}", "--variant", variant]
    assert invoke(["export", "one", str(tmp_path / "out"), str(path), *flags]) == 0
    assert words in visit((tmp_path / "out" / "index.html").as_uri())[1]


LAUNCHING = """<!doctype html><p id="verdict"></p><script src="launch.js"></script><script type="module">
const get = async (name) => (await fetch(name));
const device = await (await navigator.gpu.requestAdapter()).requestDevice();
device.pushErrorScope("validation");
const input = await (await get("inputs/x.bin")).arrayBuffer();
const want = new Float32Array(await (await get("expected/y.bin")).arrayBuffer());
const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
const [x, y, read] = [STORAGE | COPY_DST, STORAGE | COPY_SRC, MAP_READ | COPY_DST].map(
  (usage) => device.createBuffer({ size: 1024, usage }));
device.queue.writeBuffer(x, 0, input);
const encoder = device.createCommandEncoder();
createFormat1(device, await (await get("format-1.wgsl")).text(), { x, y })(encoder);
encoder.copyBufferToBuffer(y, 0, read, 0, 1024);
device.queue.submit([encoder.finish()]);
await read.mapAsync(GPUMapMode.READ);
const got = new Float32Array(read.getMappedRange());
const right = want.filter((value, i) => Math.abs(value - got[i]) < 1e-6).length;
verdict.textContent = (await device.popErrorScope())?.message ?? `${right} of ${want.length}`;
verdict.className = "done";
</script>"""


def test_a_plain_shader_is_copied_byte_for_byte_with_a_function_that_launches_it(tmp_path, visit):
    for file in (Path(__file__).parents[1] / "kernels/stored").iterdir():
        (tmp_path / file.name).write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b" \r\n"))
    shader, folder = tmp_path / "format-1.wgsl", tmp_path / "out"
    assert invoke(["export", "given", str(folder), str(shader), "--shape", "x=6,10"]) == 0
    assert (folder / shader.name).read_bytes() == shader.read_bytes()
    (folder / "launching.html").write_text(LAUNCHING)
    with serving(folder) as url:
        assert visit(url + "launching.html")[0] == "60 of 60"
        assert visit(url)[0].startswith("PASS")
