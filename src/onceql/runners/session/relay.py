"""Lets Flink's own client reach a cluster behind TLS, a login or a path, none of which it can be told of in full."""

import socket
from collections.abc import Iterator
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from threading import Thread
from typing import IO

import httpx
import psutil
from starlette.types import Receive, Scope, Send

from onceql.model.objects import Options
from onceql.service import Service

_UPLOAD_SECONDS = 600
_CLOSING_SECONDS = 2
_MOST_READS = 20  # of the system's table of connections, which may skip a row while it changes
_CHUNK_BYTES = 2**20  # a larger upload waits on disk


class Relay:
    """A proxy to one cluster. It listens on loopback, and serves no other process than this one."""

    def __init__(self, service: Service) -> None:
        import uvicorn  # slow to import, and most commands need no relay

        self._service = service
        self._listener = socket.create_server(("127.0.0.1", 0))
        # It leaves the process's logging as it is.
        config = uvicorn.Config(
            self._serve,
            interface="asgi3",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            log_config=None,
            log_level="critical",
        )
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._server.run, args=([self._listener],), daemon=True)
        self._thread.start()

    @property
    def settings(self) -> Options:
        """Those that point Flink's client here."""
        host, port = self._listener.getsockname()
        return {"rest.address": host, "rest.port": str(port)}

    def close(self) -> None:
        """Stops listening. A request that is under way is left to its thread, which ends with the process."""
        self._server.should_exit = self._server.force_exit = True
        self._thread.join(_CLOSING_SECONDS)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        from starlette.concurrency import run_in_threadpool  # slow to import, as uvicorn is
        from starlette.requests import Request
        from starlette.responses import Response

        if not await run_in_threadpool(_is_ours, tuple(scope["client"]), tuple(scope["server"])):
            await Response(status_code=httpx.codes.FORBIDDEN)(scope, receive, send)
            return
        path = scope["raw_path"]
        if scope["query_string"]:
            path += b"?" + scope["query_string"]
        request = Request(scope, receive)
        with SpooledTemporaryFile(_CHUNK_BYTES) as body:
            async for chunk in request.stream():
                body.write(chunk)
            answer = await run_in_threadpool(
                self._forward, request.method, path.decode(), request.headers.get("Content-Type"), body
            )
        headers = {"Content-Type": answer.headers.get("Content-Type", "application/json")}
        await Response(answer.content, answer.status_code, headers)(scope, receive, send)

    def _forward(self, method: str, path: str, content_type: str | None, body: IO[bytes]) -> httpx.Response:
        """The cluster's answer to a request, or else an error in the shape that Flink's client reads."""
        headers = {"Content-Type": content_type or "application/json", "Content-Length": str(body.tell())}
        try:
            return self._service.client.request(
                method, path, content=_Replayable(body), headers=headers, timeout=_UPLOAD_SECONDS
            )
        except httpx.HTTPError as fault:
            return httpx.Response(httpx.codes.BAD_GATEWAY, json={"errors": [f"{self._service.address}: {fault}"]})


def _is_ours(client: tuple[str, int], server: tuple[str, int]) -> bool:
    """Whether this process has the other end of that connection. Java's sockets spell addresses as IPv6."""
    for _ in range(_MOST_READS):
        for connection in psutil.Process().net_connections("tcp"):
            ends = [(end.ip.removeprefix("::ffff:"), end.port) for end in (connection.laddr, connection.raddr) if end]
            if ends == [client, server]:
                return True
    return False


@dataclass(frozen=True)
class _Replayable:
    """A file in chunks, from its start each time, since a redirect has the body sent again."""

    file: IO[bytes]

    def __iter__(self) -> Iterator[bytes]:
        self.file.seek(0)
        while chunk := self.file.read(_CHUNK_BYTES):
            yield chunk
