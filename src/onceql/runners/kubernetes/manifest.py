"""The resources that run an order: a FlinkDeployment, and Secrets with the job's record."""

import base64
import re
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import asdict

from onceql.model.jobs import Json
from onceql.model.profiles import leaves
from onceql.runners.application.platform import MAIN_CLASS, JobOrder, Order

MANAGED_BY = "app.kubernetes.io/managed-by"
JOB_ID, HOLDER = "onceql/job-id", "onceql/holder"  # labels
TITLE, SENT, RENEWED = "onceql/job", "onceql/spec", "onceql/renewed"  # annotations

_CONTAINER, _FOLDER, _JAR = "flink-main-container", "/opt/onceql", "onceql.jar"
_PART_BYTES = 900_000  # a Secret holds 1 MiB
# The autoscaler's choice, and what the operator adds when it writes a resource back.
_NO_EDIT = re.compile(
    r"flinkConfiguration\.pipeline\.jobvertex-parallelism-overrides|\w+\.podTemplate\.(apiVersion|kind)"
)
# Whatever the operator's own defaults are, it is to restart no job that has failed, delete no savepoint, and let a
# cluster go though a query still runs there.
_OPERATOR = {
    "kubernetes.operator.job.restart.failed": "false",
    "kubernetes.operator.deployment.rollback.enabled": "false",
    "kubernetes.operator.savepoint.cleanup.enabled": "false",
    "kubernetes.operator.session.deletion.block-on-unmanaged-jobs": "false",
}


def flink_deployment(order: Order, namespace: str) -> Json:
    profile, job = order.profile, order.job
    config = {"high-availability.type": "kubernetes" if profile.high_availability else "none", **order.config}
    config |= {f"job.autoscaler.{key}": value for key, value in profile.autoscaler.items()} | _OPERATOR
    spec: Json = {
        "image": profile.image or f"flink:{order.flink}",
        "flinkVersion": f"v{order.flink.replace('.', '_')}",
        "mode": "native",
        "serviceAccount": profile.service_account,
        "flinkConfiguration": config,
        "jobManager": {"replicas": 1, "resource": asdict(profile.job_manager)},
        "taskManager": {"resource": asdict(profile.task_manager)},
    }
    for process in ("jobManager", "taskManager") if profile.pod_template else ():
        spec[process]["podTemplate"] = deepcopy(profile.pod_template)
    if job:
        _mount(spec["jobManager"].setdefault("podTemplate", {}), list(_secret_names(order.name, job)))
        spec["job"] = {
            "jarURI": f"local://{_FOLDER}/{_JAR}",
            "entryClass": MAIN_CLASS,
            "args": [job.digest, *(f"{_FOLDER}/record-{number}" for number in range(len(_parts(job))))],
            "parallelism": job.parallelism,
            "state": "running",
            "upgradeMode": "last-state" if profile.high_availability else "savepoint",
            "allowNonRestoredState": False,
            **({"initialSavepointPath": job.state} if job.state else {}),
        }
    labels = {MANAGED_BY: "onceql", **({JOB_ID: job.id} if job else {HOLDER: order.holder})}
    return {
        "apiVersion": "flink.apache.org/v1beta1",
        "kind": "FlinkDeployment",
        "metadata": {"name": order.name, "namespace": namespace, "labels": labels, "annotations": {TITLE: order.title}},
        "spec": spec,
    }


def secrets_of(job: JobOrder, owner: Json) -> Iterator[Json]:
    """`owner` is the FlinkDeployment as it was created. Kubernetes deletes them with it."""
    assert job.main_jar
    name, uid = owner["metadata"]["name"], owner["metadata"]["uid"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid}
    for number, (secret, part) in enumerate(zip(_secret_names(name, job), _parts(job), strict=True)):
        files = {f"record-{number}": part, **({} if number else {_JAR: job.main_jar.read_bytes()})}
        yield {
            "metadata": {"name": secret, "labels": {MANAGED_BY: "onceql"}, "ownerReferences": [reference]},
            "immutable": True,
            "data": {file: base64.b64encode(content).decode() for file, content in files.items()},
        }


def edits_between(sent: Json, found: Json) -> tuple[str, ...]:
    """Return the paths at which two specs differ. The operator may write a number back as text."""
    before, after = ({path: _as_text(value) for path, value in leaves(spec)} for spec in (sent, found))
    paths = (path for path in before.keys() | after.keys() if not _NO_EDIT.fullmatch(path))
    return tuple(sorted(path for path in paths if before.get(path) != after.get(path)))


def _as_text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _mount(template: Json, secrets: list[str]) -> None:
    pod = template.setdefault("spec", {})
    containers = pod.setdefault("containers", [])
    if not any(container.get("name") == _CONTAINER for container in containers):
        containers.append({"name": _CONTAINER})
    flink = next(container for container in containers if container.get("name") == _CONTAINER)
    flink.setdefault("volumeMounts", []).append({"name": "onceql", "mountPath": _FOLDER, "readOnly": True})
    sources = [{"secret": {"name": secret}} for secret in secrets]
    pod.setdefault("volumes", []).append({"name": "onceql", "projected": {"sources": sources}})


def _parts(job: JobOrder) -> list[bytes]:
    return [job.record[start : start + _PART_BYTES] for start in range(0, len(job.record) or 1, _PART_BYTES)]


def _secret_names(name: str, job: JobOrder) -> Iterator[str]:
    return (f"{name}-{job.id[:8]}-{number}" for number in range(len(_parts(job))))
