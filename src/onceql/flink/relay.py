"""Lets Flink's own client reach a cluster behind TLS, a login or a path, none of which it can be told of in full."""

import secrets
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx

from onceql.model.objects import Options
from onceql.service import Service

_UPLOAD_SECONDS = 600


class Relay(ThreadingHTTPServer):
    """It listens on loopback, and serves only a path that nobody else on the machine knows."""

    def __init__(self, service: Service) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.service, self.prefix = service, f"/{secrets.token_hex(16)}"
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @property
    def settings(self) -> Options:
        return {"rest.address": "127.0.0.1", "rest.port": str(self.server_port), "rest.path": self.prefix}

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Relay

    def _forward(self) -> None:
        if not secrets.compare_digest(self.path[: len(self.server.prefix)].encode(), self.server.prefix.encode()):
            return self.send_error(httpx.codes.NOT_FOUND)
        service = self.server.service
        try:
            answer = service.client.request(
                self.command,
                self.path.removeprefix(self.server.prefix),
                content=b"".join(self._body()),
                headers={"Content-Type": self.headers.get("Content-Type", "application/json")},
                timeout=_UPLOAD_SECONDS,
            )
        except httpx.HTTPError as fault:
            answer = httpx.Response(httpx.codes.BAD_GATEWAY, json={"errors": [f"{service.address}: {fault}"]})
        self.send_response(answer.status_code)
        self.send_header("Content-Type", answer.headers.get("Content-Type", "application/json"))
        self.send_header("Content-Length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content)
        return None

    do_GET = do_POST = do_PATCH = do_DELETE = _forward

    def _body(self) -> Iterator[bytes]:
        if "chunked" not in self.headers.get("Transfer-Encoding", ""):
            yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
            return
        while size := int(self.rfile.readline(), 16):
            yield self.rfile.read(size)
            self.rfile.readline()
        self.rfile.readline()

    def log_message(self, *_: object) -> None:
        pass
