"""What a test sees of the cluster, and the order in which its parts start."""

import secrets
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from kubernetes.config import new_client_from_config

from kubernetes_cluster.accounts import FLINK_RULES, create_account, token_of
from kubernetes_cluster.control_plane import api_server, controllers
from kubernetes_cluster.flink_operator import definition_of, flink_operator, install_definitions
from kubernetes_cluster.kubelet import Kubelet
from kubernetes_cluster.network import Network


class Cluster:
    def __init__(self, folder, admin, client, kubelet):
        self.admin_kubeconfig, self.api = admin.kubeconfig, client
        self._folder, self._admin, self._kubelet = folder, admin, kubelet

    @property
    def crd(self):
        return definition_of("flinkdeployments")

    def namespace(self, name):
        """Create it as the operator's Helm chart would leave it."""
        if not self._admin.find(f"/api/v1/namespaces/{name}"):
            self._admin.create("/api/v1/namespaces", {"metadata": {"name": name}})
        create_account(self._admin, name, "flink", FLINK_RULES)
        return name

    def kubeconfig_for(self, namespace, rules):
        """Return the kubeconfig of a new service account that has just these rights."""
        account = f"user-{secrets.token_hex(4)}"
        create_account(self._admin, namespace, account, rules)
        token = token_of(self._admin, namespace, account)
        return self._admin.write_kubeconfig(self._folder / f"{account}.kubeconfig", token, namespace)

    def kill_jobmanager(self, namespace, name):
        """Return once the pod's status tells of it."""
        self._kubelet.jobmanager(namespace, name).kill()

    def logs(self, namespace):
        """By name, for all pods that have had a process. Flink uses a TaskManager's name again, and then both are there."""
        files = sorted((self._folder / "logs" / namespace).glob("*.log"))
        return {file.stem: file.read_text(errors="replace") for file in files}


@contextmanager
def kubernetes_cluster(folder, operator=True):
    """Without `operator` there is only the API server, which then knows no FlinkDeployment."""
    (folder := Path(folder).resolve()).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        enter, kubelet = stack.enter_context, None
        short = Path(enter(TemporaryDirectory()))  # a socket's path has at most 107 bytes
        network = enter(Network(short / "egress", folder / "hosts"))
        admin = enter(api_server(folder / "control-plane", network.egress_socket))
        if operator:
            install_definitions(admin)  # first, as the garbage collector looks for new kinds only twice a minute
            kubelet = enter(Kubelet(folder, admin, network))
            enter(controllers(folder / "control-plane", admin))
            enter(flink_operator(folder / "operator", admin, network))
        client = enter(new_client_from_config(str(admin.kubeconfig)))
        yield Cluster(folder, admin, client, kubelet)
