"""Kubernetes as a `Platform`, which says what each method is for."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from onceql.model.findings import Finding, OnceqlError, error
from onceql.model.jobs import Json
from onceql.model.profiles import Obstacle
from onceql.runners.application.platform import LEASE_SECONDS, Application, Order
from onceql.runners.kubernetes import manifest
from onceql.runners.kubernetes.api import GRANT, ApiError, Namespace
from onceql.runners.kubernetes.obstacles import obstacles
from onceql.service import Service, UnreachableError

_ENDED = ("FINISHED", "FAILED", "CANCELED", "SUSPENDED")
_KNOWN_VERSIONS = re.compile(r"spec\.flinkVersion: Unsupported value: \S+ supported values: (.*)")
_SECONDS_BETWEEN_LOOKS = 0.5


class Kubernetes:
    def __init__(self, namespace: str, context: str | None, patience: float) -> None:
        # By what onceql.toml says, since each machine may reach the API server at another address.
        self.address, self.patience = f"kubernetes://{context or ''}/{namespace}", patience
        self._namespace = Namespace(namespace, context)
        self._resources: dict[str, Json] = {}  # as they were last read, by uid

    def manifest(self, order: Order) -> Json:
        return manifest.flink_deployment(order, self._namespace.name)

    def refusals(self, order: Order) -> Iterator[Finding]:
        if denied := self._namespace.denied:
            message = f"In the namespace {self._namespace.name}, this login may not {', '.join(denied)}."
            yield Finding("preflight", message, GRANT)
            return
        resource = self.manifest(order)
        resource["metadata"]["name"] = f"onceql-trial-{order.name[-10:]}"  # the job's own may be taken
        try:
            self._as_accepted(resource)
        except ApiError as refusal:
            yield from refusal.findings

    def start(self, order: Order) -> None:
        resource = self.manifest(order)
        resource["spec"] = self._as_accepted(resource)
        resource["metadata"]["annotations"][manifest.SENT] = json.dumps(resource["spec"])
        if not order.job:
            self._namespace.create_deployment(resource)
            return
        # Its Secrets need its uid. If this process is killed before it has them, it stays suspended, and so has ended.
        resource["spec"]["job"]["state"] = "suspended"
        created = self._namespace.create_deployment(resource)
        try:
            for secret in manifest.secrets_of(order.job, created):
                self._namespace.create_secret(secret)
            self._set_state(order.name, "running")
        except OnceqlError:
            self.remove(self._application(created))
            raise

    def applications(self) -> list[Application]:
        listed = self._namespace.deployments()
        return [self._application(resource) for resource in listed if "job" in resource["spec"] or _is_ours(resource)]

    def find(self, job_id: str) -> Application | None:
        return next(map(self._application, self._namespace.deployments(f"{manifest.JOB_ID}={job_id}")), None)

    def rest_api(self, application: Application) -> Service:
        return self._namespace.service(application.url)

    def obstacle(self, application: Application) -> Obstacle | None:
        resource, pods = self._resources[application.uid], self._pods_of(application)
        found = next(obstacles(resource, pods, self._namespace.warnings, self.patience), None)
        return found and replace(found, cause=found.cause.rstrip("."))

    def renew(self, application: Application) -> None:
        annotations = {manifest.RENEWED: datetime.now(UTC).isoformat()}
        self._namespace.patch_deployment(application.id, {"metadata": {"annotations": annotations}})

    def has_settled(self, application: Application) -> bool:
        pods = (pod for pod in self._pods_of(application) if pod["metadata"]["labels"].get("component") == "jobmanager")
        states = (container["state"] for pod in pods for container in pod["status"].get("containerStatuses", ()))
        starts = [datetime.fromisoformat(state["running"]["startedAt"]) for state in states if "running" in state]
        return bool(starts) and (datetime.now(UTC) - max(starts)).total_seconds() > self.patience

    def remove(self, application: Application, waits: bool = True) -> None:
        self._namespace.delete_deployment(application.id, application.uid)
        deadline = time.monotonic() + self.patience
        while waits and self._is_there(application):
            if time.monotonic() > deadline:
                message = f"The FlinkDeployment {application.id} is deleted, and it or one of its pods is still there."
                fix = "see that the operator and the pod's node run, and try again."
                raise UnreachableError(Finding("job", message, fix))
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def retire(self, application: Application) -> None:
        """Its resource is not ours to delete."""
        self._set_state(application.id, "suspended")

    def _set_state(self, name: str, state: str) -> None:
        self._namespace.patch_deployment(name, {"spec": {"job": {"state": state}}})

    def _as_accepted(self, resource: Json) -> Json:
        """Return its spec as the API server would store it.

        An operator that doesn't know our Flink is told the nearest version that it does.
        """
        try:
            return dict(self._namespace.create_deployment(resource, dry_run=True)["spec"])
        except ApiError as refusal:
            if not (known := _KNOWN_VERSIONS.search(refusal.said)):
                raise
        spec = {**resource["spec"], "flinkVersion": _nearest(resource["spec"]["flinkVersion"], known[1])}
        return dict(self._namespace.create_deployment({**resource, "spec": spec}, dry_run=True)["spec"])

    def _is_there(self, application: Application) -> bool:
        for metadata in (resource["metadata"] for resource in self._namespace.deployments()):
            if metadata["name"] == application.id:
                return bool(metadata["uid"] == application.uid)  # else the pods are a successor's
        return bool(self._pods_of(application))

    def _pods_of(self, application: Application) -> list[Json]:
        return self._namespace.pods(f"app={application.id},type=flink-native-kubernetes")

    def _application(self, resource: Json) -> Application:
        metadata, status = resource["metadata"], resource.get("status") or {}
        name, labels, notes = metadata["name"], metadata.get("labels", {}), metadata.get("annotations", {})
        self._resources[metadata["uid"]] = resource
        renewed = datetime.fromisoformat(notes.get(manifest.RENEWED) or metadata["creationTimestamp"])
        job, edits = status.get("jobStatus", {}), tuple[str, ...]()
        with suppress(KeyError, ValueError):
            edits = manifest.edits_between(json.loads(notes[manifest.SENT]), resource["spec"])
        has_ended = "job" in resource["spec"] and _has_ended(resource)
        return Application(
            name,
            notes.get(manifest.TITLE) or job.get("jobName") or name,
            uid=metadata["uid"],
            name=name if _is_ours(resource) else "",
            job_id=labels.get(manifest.JOB_ID) or job.get("jobId", ""),
            holder=labels.get(manifest.HOLDER, ""),
            has_expired=(datetime.now(UTC) - renewed).total_seconds() > LEASE_SECONDS + self.patience,
            has_ended=has_ended,
            failure=(status.get("error") or "its job failed") if has_ended and job.get("state") == "FAILED" else None,
            edits=edits,
            url=f"services/{name}-rest:rest/proxy",
        )


def _nearest(ours: str, known: str) -> str:
    """Of the same major version. Each is spelled as v1_20 is."""
    major, minor = ours.split("_")
    if not (minors := list(map(int, re.findall(rf'"{major}_(\d+)"', known)))):
        raise error(
            "flink-version", f"The operator is too old for Flink {major[1:]}.{minor}.", "upgrade it, and its CRD."
        )
    return f"{major}_{min(minors, key=lambda other: abs(other - int(minor)))}"


def _has_ended(resource: Json) -> bool:
    status = resource.get("status") or {}
    if not (state := status.get("jobStatus", {}).get("state")):
        return bool(resource["spec"]["job"].get("state") == "suspended")  # it never began
    # The operator also stops a job for a moment when it scales it.
    return state in _ENDED and status.get("reconciliationStatus", {}).get("state") != "UPGRADING"


def _is_ours(resource: Json) -> bool:
    return bool(resource["metadata"].get("labels", {}).get(manifest.MANAGED_BY) == "onceql")
