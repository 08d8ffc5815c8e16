"""The browser back end: Chromium's WebGPU, driven through Playwright."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kconsole._api.problem import SubgroupMatrix
from kconsole._base.errors import NoAdapter
from kconsole._model.adapter import DAWN, Adapter
from kconsole._model.plan import Diagnostic, Plan
from kconsole._worker.device.browser_path import SETTING, find_browser
from kconsole._worker.device.interface import BatchTime, CompileError, DeviceError
from kconsole._worker.device.page_server import PageServer
from kconsole._worker.device.profile import BASELINE_LIMITS, granted
from kconsole._worker.web.plan_json import describe_plan

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Playwright

_FLAGS = (
    "--enable-unsafe-webgpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
)
_SMALL_BYTES = 1 << 20


def launch(playwright: Playwright) -> Browser:
    """A headless Chromium with WebGPU. Raises `NoAdapter`."""
    from playwright.sync_api import Error

    path = find_browser()
    try:
        return playwright.chromium.launch(executable_path=path, args=_FLAGS)
    except Error as error:
        why = error.message.partition("\n")[0]
        raise NoAdapter(
            f"{path} did not start: {why}", f"Set {SETTING} to a Chromium, Chrome or Edge."
        ) from error


class BrowserBackend:
    min_span_us = 10_000.0
    """A browser rounds timestamps, to 65.5 or 100 us."""

    def __init__(self, profile: str | None) -> None:
        try:
            from playwright.sync_api import Error, sync_playwright
        except ImportError as error:
            remedy = "Install kconsole with its `browser` extra, as in: pip install '.[browser]'"
            raise NoAdapter("--adapter chromium needs Playwright.", remedy) from error
        self._error = Error
        self._playwright = sync_playwright().start()
        browser = launch(self._playwright)
        self.server = PageServer()
        self._page = browser.new_page()
        self._page.goto(self.server.url)
        offer = self.call("describe", list(BASELINE_LIMITS))
        if offer is None:
            remedy = "Use a current Chromium or Chrome; its chrome://gpu page says what it lacks."
            raise NoAdapter(f"Chromium {browser.version} offers no WebGPU adapter.", remedy)
        matrices = [SubgroupMatrix(*matrix) for matrix in offer["matrices"]]
        device = granted(
            offer["name"], offer["features"], offer["limits"], profile, matrices, offer["language"]
        )
        self.call("open", sorted(device.features), {name: device.limits[name] for name in BASELINE_LIMITS})
        self.adapter = Adapter(
            name=f"Chromium on {offer['name']}",
            backend=DAWN,
            type="CPU" if offer["software"] else "Unknown",
            driver=f"Chromium {browser.version}",
            device=device,
            dialect="tint",
        )

    def call(self, name: str, *args: Any) -> Any:
        try:
            return self._page.evaluate(f"(args) => calls.{name}(...JSON.parse(args))", json.dumps(args))
        except self._error as error:
            raise DeviceError(error.message.partition("\n")[0].removeprefix("Page.evaluate: ")) from error

    def load(self, plan: Plan) -> BrowserProgram:
        plan = plan.instrumented()
        loaded = self.call("load", describe_plan(plan))
        diagnostics = tuple(Diagnostic(**diagnostic) for diagnostic in loaded["diagnostics"])
        if loaded["id"] is None:
            raise CompileError(diagnostics)
        return BrowserProgram(self, loaded["id"], plan, diagnostics)


class BrowserProgram:
    """Each transfer costs a request, so small uploads travel together, and so do a small plan's buffers."""

    def __init__(
        self, backend: BrowserBackend, number: int, plan: Plan, warnings: tuple[Diagnostic, ...]
    ) -> None:
        self._backend, self._number = backend, number
        self.warnings = warnings
        self._sizes = {buffer.name: buffer.nbytes for buffer in plan.buffers}
        self._stages = {step.prepare for step in plan.steps}
        self._uploads: list[dict[str, Any]] = []
        self._upload_data = bytearray()
        self._read_back: dict[tuple[int, str], memoryview] = {}

    def _call(self, name: str, *args: Any) -> Any:
        self._flush()
        if name != "read":
            self._read_back.clear()
        return self._backend.call(name, self._number, *args)

    def _flush(self) -> None:
        if self._uploads:
            self._backend.server.data = memoryview(self._upload_data)
            uploads, self._uploads, self._upload_data = self._uploads, [], bytearray()
            self._call("upload", uploads)

    def write(self, buffer: str, offset: int, data: bytes | memoryview) -> None:
        start = len(self._upload_data)
        self._upload_data += data
        self._uploads.append(
            {"name": buffer, "offset": offset, "start": start, "end": len(self._upload_data)}
        )
        if len(self._upload_data) > _SMALL_BYTES:
            self._flush()

    def fill(self, buffer: str, word: int) -> None:
        self._uploads.append({"name": buffer, "word": word})

    def _download(self, ranges: list[tuple[str, int, int]], copy: int) -> memoryview:
        self._call("read", ranges, copy)
        return memoryview(self._backend.server.data)

    def read(self, buffer: str, offset: int, nbytes: int, copy: int = 0) -> memoryview:
        if sum(self._sizes.values()) > _SMALL_BYTES:
            return self._download([(buffer, offset, nbytes)], copy)
        self._flush()
        if (copy, buffer) not in self._read_back:
            data = self._download([(name, 0, size) for name, size in self._sizes.items()], copy)
            for name, size in self._sizes.items():
                self._read_back[copy, name], data = data[:size], data[size:]
        return self._read_back[copy, buffer][offset : offset + nbytes]

    def run(self, prepare: bool = False) -> None:
        if prepare in self._stages:
            self._call("run", prepare)

    def replicate(self, copies: int) -> None:
        self._call("replicate", copies)

    def keep(self, buffers: Sequence[str]) -> None:
        self._call("keep", list(buffers))

    def restore(self) -> None:
        self._call("restore")

    def time(self, runs: int, prepare: bool = False) -> BatchTime:
        span = self._call("time", runs, prepare, False)
        return BatchTime(span["wall"], span["stamped"][0] if span["stamped"] else None)

    def time_steps(self, runs: int, prepare: bool = False) -> list[float]:
        return list(self._call("time", runs, prepare, True)["stamped"])

    def release(self) -> None:
        self._call("release")
