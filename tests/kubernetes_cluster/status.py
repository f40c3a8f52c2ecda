"""What a kubelet tells the API server of a pod with one container."""

from contextlib import contextmanager
from datetime import UTC, datetime

from kubernetes_cluster.admin import RefusalError


class Status:
    def __init__(self, manifest, address, admin):
        self._metadata, self._address, self._admin = manifest["metadata"], address, admin
        self._container = manifest["spec"]["containers"][0]
        self._namespace = f"/api/v1/namespaces/{self._metadata['namespace']}"
        self._path = f"{self._namespace}/pods/{self._metadata['name']}"
        self._conditions = {each["type"]: each for each in manifest["status"].get("conditions", [])}
        self._created, self._started, self._last_state, self._restarts = _now(), None, {}, 0
        self.ends = 0

    def waiting(self, reason, message=None):
        self._write("Running" if self.ends else "Pending", {"waiting": {"reason": reason, "message": message}})

    def running(self, is_ready):
        self._started, self._restarts = self._started or _now(), self.ends
        self._write("Running", {"running": {"startedAt": self._started}}, is_ready)

    def terminated(self, code, is_final):
        times = {"startedAt": self._started or _now(), "finishedAt": _now()}
        state = {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed", **times}}
        self._write(("Failed" if code else "Succeeded") if is_final else "Running", state)
        self._started, self._last_state = None, state
        self.ends += 1

    def warn(self, reason, message):
        pod = {key: self._metadata[key] for key in ("name", "namespace", "uid")}
        event = {
            "metadata": {"generateName": f"{pod['name']}-"},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **pod},
            "source": {"component": "kubelet"},
            "type": "Warning",
            "reason": reason,
            "message": message,
            "count": 1,
            **dict.fromkeys(("firstTimestamp", "lastTimestamp"), _now()),
        }
        with self._unless_gone():
            self._admin.create(f"{self._namespace}/events", event)

    def finish_deletion(self):
        with self._unless_gone():
            self._admin.delete_at_once(self._path, self._metadata["uid"])

    def _write(self, phase, state, is_ready=False):
        for kind, holds in {"Initialized": True, "ContainersReady": is_ready, "Ready": is_ready}.items():
            if self._conditions.get(kind, {}).get("status") != str(holds):
                reason = {} if holds else {"reason": "ContainersNotReady"}
                self._conditions[kind] = {"type": kind, "status": str(holds), "lastTransitionTime": _now(), **reason}
        container = {
            **{key: self._container[key] for key in ("name", "image")},
            "imageID": "",
            "ready": is_ready,
            "started": is_ready,
            "restartCount": self._restarts,
            "state": state,
            "lastState": self._last_state,
        }
        status = {
            "phase": phase,
            "podIP": self._address,
            "podIPs": [{"ip": self._address}],
            "startTime": self._created,
            "conditions": list(self._conditions.values()),
            "containerStatuses": [container],
        }
        with self._unless_gone():
            self._admin.patch(f"{self._path}/status", {"metadata": {"uid": self._metadata["uid"]}, "status": status})

    @contextmanager
    def _unless_gone(self):
        """A pod can be deleted by force at any moment, and another may then take its name."""
        try:
            yield
        except RefusalError:
            found = self._admin.find(self._path)
            metadata = found["metadata"] if found else {}
            if metadata.get("uid") == self._metadata["uid"] and "deletionTimestamp" not in metadata:
                raise


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
