"""The stand-in for the kubelet: one made-up node, and a watch on the pods that the scheduler binds to it."""

import json
import socket
from contextlib import suppress
from threading import Event, Thread

import httpx

from kubernetes_cluster.pod import Pod
from kubernetes_cluster.programs import wait_for

_NODE = "node"
_CAPACITY = {"cpu": "16", "memory": "64Gi", "ephemeral-storage": "100Gi", "pods": "110"}


class Kubelet:
    def __init__(self, folder, admin, network):
        self._folder, self._admin, self._network = folder, admin, network
        self._pods = {}  # by uid
        self._closed, self._connection = Event(), None
        self._watcher = Thread(target=self._watch, daemon=True)

    def __enter__(self):
        status = {"capacity": _CAPACITY, "allocatable": _CAPACITY, "conditions": [{"type": "Ready", "status": "True"}]}
        labels = {"kubernetes.io/hostname": _NODE, "kubernetes.io/os": "linux"}
        self._admin.create("/api/v1/nodes", {"metadata": {"name": _NODE, "labels": labels}, "status": status})
        self._watcher.start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        if self._connection:
            with suppress(OSError):  # wakes the watcher
                socket.socket.shutdown(self._connection, socket.SHUT_RDWR)
        self._watcher.join()
        for pod in self._pods.values():
            pod.stop(grace=0)
        for pod in self._pods.values():
            pod.join()
        if faults := [pod.fault for pod in self._pods.values() if pod.fault]:
            raise ExceptionGroup("The stand-in for the kubelet failed", faults)

    def jobmanager(self, namespace, name):
        def find():
            pods = (pod for pod in list(self._pods.values()) if pod.is_jobmanager_of(namespace, name))
            return next((pod for pod in pods if pod.has_process), None)

        return wait_for(find, f"a process of the JobManager of {name}")

    def _watch(self):
        """The API server ends a watch now and then. The next begins with all pods that there are."""
        query = {"watch": "true", "fieldSelector": f"spec.nodeName={_NODE}"}
        while not self._closed.is_set():
            with (
                suppress(httpx.TransportError),
                self._admin.http.stream("GET", "/api/v1/pods", params=query, timeout=None) as response,
            ):
                self._connection = response.extensions["network_stream"].get_extra_info("socket")
                if self._closed.is_set():
                    return
                for event in map(json.loads, response.iter_lines()):
                    if event.get("type") in ("ADDED", "MODIFIED", "DELETED"):
                        self._see(event["object"], is_gone=event["type"] == "DELETED")
            self._closed.wait(0.5)

    def _see(self, manifest, is_gone):
        metadata = manifest["metadata"]
        if metadata["uid"] not in self._pods:
            self._pods[metadata["uid"]] = Pod(manifest, self._folder, self._admin, self._network)
            self._pods[metadata["uid"]].start()
        if is_gone or "deletionTimestamp" in metadata:
            self._pods[metadata["uid"]].stop(grace=0 if is_gone else metadata.get("deletionGracePeriodSeconds", 0))
