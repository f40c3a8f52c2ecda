"""etcd, the API server, the controllers and the scheduler."""

import json
import secrets
from contextlib import closing, contextmanager

import trustme

from kubernetes_cluster.admin import Admin
from kubernetes_cluster.programs import on_path, running
from onceql.sandbox.servers.ports import HOST, choose_ports

_CONTROLLERS = "deployment,replicaset,garbagecollector,endpoint,endpointslice,serviceaccount,namespace"


@contextmanager
def api_server(folder, egress_socket):
    """Yield its `Admin`."""
    folder.mkdir(mode=0o700)
    ports = choose_ports(["etcd", "peer", "api"], {})
    authority, token = trustme.CA(), secrets.token_hex()
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    trustme.CA().private_key_pem.write_to_path(folder / "accounts.key")
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "egress.json").write_text(json.dumps(_egress_through(egress_socket)))
    admin = Admin(f"https://{HOST}:{ports['api']}", authority.cert_pem.bytes(), token, folder / "admin.kubeconfig")
    with (
        closing(admin.http),
        running("etcd", _etcd(ports), folder),
        running("kube-apiserver", _api_server(ports), folder) as wait_until,
    ):
        wait_until(lambda: admin.answers("/readyz") and admin.answers("/api/v1/namespaces/default"))
        yield admin


@contextmanager
def controllers(folder, admin):
    options = [f"--kubeconfig={admin.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
    manager = [on_path("kube-controller-manager"), *options, f"--controllers={_CONTROLLERS}"]
    with (
        running("kube-scheduler", [on_path("kube-scheduler"), *options], folder),
        running("kube-controller-manager", manager, folder) as wait_until,
    ):
        wait_until(lambda: admin.answers("/api/v1/namespaces/default/serviceaccounts/default"))
        yield


def _etcd(ports):
    client, peer = (f"http://{HOST}:{ports[name]}" for name in ("etcd", "peer"))
    return [
        on_path("etcd"),
        "--data-dir=etcd",
        "--unsafe-no-fsync",
        f"--listen-client-urls={client}",
        f"--advertise-client-urls={client}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]


def _api_server(ports):
    return [
        on_path("kube-apiserver"),
        f"--etcd-servers=http://{HOST}:{ports['etcd']}",
        f"--bind-address={HOST}",
        f"--advertise-address={HOST}",
        f"--secure-port={ports['api']}",
        "--endpoint-reconciler-type=none",  # it refuses a loopback address
        "--tls-cert-file=server.pem",
        "--tls-private-key-file=server.pem",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        "--service-account-issuer=https://localhost",
        "--service-cluster-ip-range=198.19.0.0/20",
        "--watch-cache=false",  # it needs reports of progress, which conda-forge's etcd is too old to give
        "--egress-selector-config-file=egress.json",
        "--disable-admission-plugins=TaintNodesByCondition",  # no controller is there to lift the taint
    ]


def _egress_through(socket):
    """With this, the API server never dials the address of a pod, a service or a node itself."""
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(socket)}}}
    return {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    }
