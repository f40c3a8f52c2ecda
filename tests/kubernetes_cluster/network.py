"""Pods have made-up addresses that nothing dials. Two relays lead from those, and from services' names, to loopback."""

import re
import socket
from contextlib import suppress
from ipaddress import ip_network
from socketserver import BaseRequestHandler, ThreadingTCPServer, ThreadingUnixStreamServer
from threading import Lock, Thread

from onceql.sandbox.servers.ports import HOST, choose_ports


class Network:
    """The API server comes by `egress_socket`. The operator comes to `rest_port`, by a name that is in `hosts`."""

    def __init__(self, egress_socket, hosts):
        self.egress_socket, self.hosts = egress_socket, hosts
        self.routes = {}  # the real port, by "address:port" of a pod or by the name of a service
        self._addresses = ip_network("198.18.0.0/16").hosts()  # set aside for tests
        self._clusters, self._lock = {}, Lock()
        hosts.write_text(f"{HOST} localhost {socket.gethostname()}\n")
        self._servers = [_EgressServer(str(egress_socket), _Egress), _RestServer((HOST, 0), _ByHostHeader)]
        self.rest_port = self._servers[1].server_address[1]

    def __enter__(self):
        for server in self._servers:
            server.routes = self.routes
            Thread(target=server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def new_address(self):
        with self._lock:
            return str(next(self._addresses))

    def ports_of(self, namespace, name):
        """Those of a Flink cluster's JobManager. They stay, as its services' names would when the pod is replaced."""
        with self._lock:
            if (namespace, name) not in self._clusters:
                taken = {port for ports in self._clusters.values() for port in ports.values()}
                while not taken.isdisjoint((ports := choose_ports(["rest", "rpc"], {})).values()):
                    pass
                self._clusters[namespace, name] = ports
                self.routes[f"{name}-rest.{namespace}"] = ports["rest"]
                with self.hosts.open("a") as hosts:
                    hosts.write(f"{HOST} {name}-rest.{namespace}\n")
            return self._clusters[namespace, name]


class _EgressServer(ThreadingUnixStreamServer):
    daemon_threads, request_queue_size = True, 128


class _RestServer(ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128


class _Relay(BaseRequestHandler):
    def handle(self):
        with suppress(OSError):
            head = b""
            while b"\r\n\r\n" not in head:
                if not (more := self.request.recv(65536)):
                    return
                head += more
            if not (target := self._connect(head)):
                self.refuse()
                return
            with target:
                self.begin(head, target)
                upstream = Thread(target=_copy, args=(self.request, target), daemon=True)
                upstream.start()
                _copy(target, self.request)
                upstream.join()

    def _connect(self, head):
        named = re.search(self.destination, head)
        if port := named and self.server.routes.get(named[1].decode()):
            with suppress(ConnectionRefusedError):
                return socket.create_connection((HOST, port))
        return None


class _Egress(_Relay):
    destination = rb"\ACONNECT (\S+)"

    def begin(self, head, target):
        self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")

    def refuse(self):
        self.request.sendall(b"HTTP/1.1 503 connection refused\r\nContent-Length: 0\r\n\r\n")


class _ByHostHeader(_Relay):
    destination = rb"(?im)^host: *([^\s:]+)"

    def begin(self, head, target):
        target.sendall(head)

    def refuse(self):
        """Hanging up is the nearest thing to a refused connection."""


def _copy(source, sink):
    with suppress(OSError):
        while chunk := source.recv(1 << 20):
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
