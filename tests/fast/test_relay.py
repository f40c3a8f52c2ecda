"""The proxy between Flink's client and a cluster. tests/sandbox/test_remote.py submits real jobs through it."""

import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import pytest
from gateways import Loopback

from onceql.runners.session.relay import Relay
from onceql.service import BearerAuth, Service


class Echo(Loopback):
    def answer(self, method, path, headers, body):
        return 202, [method, path, headers["Authorization"], headers["Content-Type"], body.decode()]


@contextmanager
def relayed(service):
    """A client of a relay to the service."""
    with closing(service.client), closing(Relay(service)) as relay:
        url = "http://{}:{}".format(*(relay.settings[f"rest.{key}"] for key in ("address", "port")))
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
            yield client


@pytest.mark.parametrize(("method", "body"), [("GET", ""), ("POST", "茶"), ("PATCH", "{}"), ("DELETE", "")])
def test_a_request_gains_the_login_and_the_path(method, body):
    with Echo() as cluster, relayed(Service("Flink", f"{cluster.url}/behind", BearerAuth("t"))) as client:
        answer = client.request(method, "/jobs/a%2Fb?mode=x%20y", content=body, headers={"Content-Type": "a/b; c=d"})
    assert answer.status_code == 202
    assert answer.json() == [method, "/behind/jobs/a%2Fb?mode=x%20y", "Bearer t", "a/b; c=d", body]


def test_it_serves_only_this_process_on_loopback_and_only_until_it_is_closed():
    with Echo() as cluster, relayed(Service("Flink", cluster.url)) as client:
        url = client.base_url.copy_with(path="/jobs")
        asking = f"import httpx; print(httpx.get('{url}', trust_env=False).status_code)"
        assert subprocess.run([sys.executable, "-c", asking], capture_output=True, text=True).stdout == "403\n"
        assert (url.host, client.get(url).status_code) == ("127.0.0.1", 202)
    with pytest.raises(httpx.ConnectError):
        httpx.get(url, trust_env=False)


def test_a_cluster_that_hangs_up_is_named():
    with Echo() as cluster, relayed(Service("Flink", cluster.url)) as client:
        cluster.answer = lambda *_: None
        answer = client.get("/jobs")
    assert answer.status_code == 502
    assert cluster.url in answer.json()["errors"][0]


def test_a_large_upload_is_not_held_in_memory_and_is_sent_again_after_a_redirect():
    sizes = []

    class Standby(httpx.BaseTransport):
        def handle_request(self, request):
            sizes.append((sum(map(len, request.stream)), int(request.headers["Content-Length"])))
            return httpx.Response(200 if sizes[1:] else 307, headers={"Location": "/leader"})

    service = Service("Flink", "http://127.0.0.1")
    service.client = httpx.Client(base_url=service.url, transport=Standby(), follow_redirects=True, trust_env=False)
    with relayed(service) as client:
        tracemalloc.start()
        try:
            assert client.post("/jobs", content=(bytes(2**20) for _ in range(100))).status_code == 200
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert sizes == [(100 * 2**20, 100 * 2**20)] * 2
    assert peak < 30 * 2**20


def test_closing_waits_for_no_request():
    arrived, released = threading.Event(), threading.Event()

    def stall(*_):
        arrived.set()
        released.wait(60)

    with Echo() as cluster, ThreadPoolExecutor() as pool:
        cluster.answer = stall
        with relayed(Service("Flink", cluster.url)) as client:
            pool.submit(httpx.get, client.base_url, trust_env=False)
            assert arrived.wait(30)
            started = time.monotonic()
        waited = time.monotonic() - started
        released.set()
    assert waited < 20


def test_its_server_is_imported_only_for_a_relay_and_ends_with_the_process():
    program = """if True:
        import socket, sys
        from onceql.runners.session.relay import Relay
        from onceql.service import Service
        assert not {"uvicorn", "starlette.requests"} & sys.modules.keys()

        silent = socket.create_server(("127.0.0.1", 0))
        settings = Relay(Service("Flink", f"http://127.0.0.1:{silent.getsockname()[1]}")).settings
        client = socket.create_connection((settings["rest.address"], int(settings["rest.port"])))
        client.sendall(b"GET /jobs HTTP/1.1\\r\\nHost: relay\\r\\n\\r\\n")
        unanswered = silent.accept()
    """
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (0, "")
