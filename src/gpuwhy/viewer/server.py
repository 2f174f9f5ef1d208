"""Serve the page, its data and predictions, to this machine only. No request names a file."""

import json
import re
import secrets
import threading
import webbrowser
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, TypeAlias
from urllib.parse import parse_qs

from gpuwhy.model.errors import GpuwhyError
from gpuwhy.viewer import page

_HOSTS = ("127.0.0.1", "localhost")
_WINDOW = re.compile(r"\bwindow=(-?\d{1,18})_(-?\d{1,18})\b")  # in nanoseconds
OfRank: TypeAlias = Callable[[int], Sequence[bytes | memoryview]]
OfWindow: TypeAlias = Callable[[tuple[int, int]], Sequence[bytes | memoryview]]
Predict: TypeAlias = Callable[[int, str, float], list[str]]  # a run, what becomes faster, and by how much


class Server(ThreadingHTTPServer):
    def __init__(
        self,
        data: Sequence[bytes | memoryview],
        port: int,
        of_rank: OfRank | None,
        predict: Predict | None,
        of_window: OfWindow | None,
    ) -> None:
        super().__init__((_HOSTS[0], port), _Handler)
        self.of_rank, self.one_at_a_time = of_rank, threading.Lock()
        self.predict, self.of_window = predict, of_window
        self.token = secrets.token_urlsafe(24)
        self.url = f"http://{_HOSTS[0]}:{self.server_port}/?token={self.token}"
        self.routes = {
            "/": ("text/html; charset=utf-8", [page.served()]),
            "/data": ("application/octet-stream", data),
        }


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        token = parse_qs(query).get("token", [""])[0]
        # Any port will do, since an SSH tunnel may change it.
        if self.headers.get("Host", "").rsplit(":", 1)[0] not in _HOSTS:
            self._send(HTTPStatus.FORBIDDEN, "text/plain", [b"Use 127.0.0.1 or localhost as the host."])
        elif not secrets.compare_digest(token.encode(), self.server.token.encode()):
            self._send(
                HTTPStatus.FORBIDDEN, "text/plain", [b"Open the whole address that gpuwhy view printed."]
            )
        elif path == "/data" and self.server.of_rank and (rank := re.search(r"\brank=(\d{1,9})\b", query)):
            self._send_other(partial(self.server.of_rank, int(rank[1])))
        elif path == "/data" and self.server.of_window and (window := _WINDOW.search(query)):
            self._send_other(partial(self.server.of_window, (int(window[1]), int(window[2]))))
        elif path == "/whatif" and self.server.predict:
            self._predict(self.server.predict, parse_qs(query))
        elif path in self.server.routes:
            self._send(HTTPStatus.OK, *self.server.routes[path])
        else:
            self._send(HTTPStatus.NOT_FOUND, "text/plain", [b"Not found."])

    def _send_other(self, data: Callable[[], Sequence[bytes | memoryview]]) -> None:
        try:
            with self.server.one_at_a_time:
                self._send(HTTPStatus.OK, "application/octet-stream", data())
        except GpuwhyError as error:
            self._send(HTTPStatus.NOT_FOUND, "text/plain", [str(error).encode(errors="replace")])

    def _predict(self, predict: Predict, query: dict[str, list[str]]) -> None:
        try:
            with self.server.one_at_a_time:
                said = predict(int(query["run"][0]), query["name"][0], float(query["factor"][0]))
            self._send(HTTPStatus.OK, "application/json", [json.dumps(said).encode()])
        except (GpuwhyError, KeyError, ValueError) as error:
            self._send(HTTPStatus.BAD_REQUEST, "text/plain", [str(error).encode(errors="replace")])

    def _send(self, status: HTTPStatus, kind: str, body: Sequence[bytes | memoryview]) -> None:
        with suppress(ConnectionError, TimeoutError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(sum(map(len, body))))
            self.send_header("Cache-Control", "no-store")
            self.send_header("X-Content-Type-Options", "nosniff")
            self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
            self.end_headers()
            for piece in body:
                self.wfile.write(piece)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests hold the token, so they are not logged."""


def start(
    data: Sequence[bytes | memoryview],
    port: int = 0,
    browser: bool = False,
    of_rank: OfRank | None = None,
    predict: Predict | None = None,
    of_window: OfWindow | None = None,
) -> Server:
    """Serve in the background, until the process ends."""
    try:
        server = Server(data, port, of_rank, predict, of_window)
    except (OSError, OverflowError) as error:
        raise GpuwhyError(
            f"Cannot serve on port {port}: {error}. Choose another, or leave --port out."
        ) from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
    if browser:
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    return server
