"""Serves the back end's page, and the one tensor in transit, to the browser alone."""

from __future__ import annotations

import secrets
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from kconsole._worker.web import PAGES

_FILES = {"backend.html": "text/html; charset=utf-8", "runner.js": "text/javascript; charset=utf-8"}


class PageServer(ThreadingHTTPServer):
    """On the loopback address, under a path that nobody else can guess."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.prefix = f"/{secrets.token_urlsafe()}/"
        self.data: bytes | memoryview = b""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}{self.prefix}backend.html"

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _name(self) -> str | None:
        prefix = self.server.prefix
        return self.path.removeprefix(prefix) if self.path.startswith(prefix) else None

    def _send(self, body: bytes | memoryview, kind: str = "application/octet-stream") -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(memoryview(body).nbytes))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        name = self._name()
        if name == "data":
            self._send(self.server.data)
        elif name in _FILES:
            self._send((PAGES / name).read_bytes(), _FILES[name])
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_PUT(self) -> None:
        if self._name() == "data":
            self.server.data = self.rfile.read(int(self.headers["Content-Length"]))
            self._send(b"")
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line."""
