"""Why a FlinkDeployment has no running pods, from what Kubernetes and the operator say of it."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress

from onceql.model.jobs import Json
from onceql.model.profiles import Obstacle
from onceql.runners.application.platform import SHORT_PATIENCE

_NO_IMAGE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_OPERATOR_SECONDS = 60


def obstacles(
    resource: Json, pods: list[Json], warnings: Callable[[], list[Json]], patience: float
) -> Iterator[Obstacle]:
    """The most telling first. `warnings` returns the namespace's events, and is called only if they are needed."""
    name, status = resource["metadata"]["name"], resource.get("status") or {}
    waiting = [pod for pod in pods if not _is_ready(pod) and not pod["metadata"].get("deletionTimestamp")]
    for pod in waiting:
        yield from _about_pod(pod, patience)
    if not pods and (failure := status.get("error")):
        with suppress(ValueError, KeyError, TypeError):
            failure = json.loads(failure)["message"]
        yield Obstacle(f"the operator says: {failure}", "correct `kubernetes` in onceql.toml.", SHORT_PATIENCE)
    if waiting or (not pods and status):
        uids = {pod["metadata"]["uid"] for pod in waiting}
        for event in reversed(warnings()):
            about = event["involvedObject"]
            if about.get("uid") in uids or (not pods and _is_about_creating_pods(event, name)):
                fix = f"see `kubectl describe {about['kind'].lower()} {about['name']}`."
                yield Obstacle(f"Kubernetes says: {event['message']}", fix, patience)
    if not status:
        fix = "see that the Flink Kubernetes Operator runs, and that it watches this namespace."
        yield Obstacle(f"no operator has taken up the FlinkDeployment {name}", fix, min(patience, _OPERATOR_SECONDS))


def _about_pod(pod: Json, patience: float) -> Iterator[Obstacle]:
    name, status = pod["metadata"]["name"], pod.get("status", {})
    for condition in status.get("conditions", ()):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            fix = "ask for less in `job_manager` and `task_manager`, correct `pod_template`, or add a node."
            yield Obstacle(f"the pod {name} can't be scheduled: {condition.get('message')}", fix, patience)
    for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())):
        waiting = container.get("state", {}).get("waiting", {})
        reason, said = waiting.get("reason"), waiting.get("message") or waiting.get("reason")
        if reason in _NO_IMAGE:
            fix = "correct `image`, or name the registry's login as imagePullSecrets in `pod_template`."
            yield Obstacle(f"the image {container['image']} can't be pulled: {said}", fix, SHORT_PATIENCE)
        elif reason == "CreateContainerConfigError":
            yield Obstacle(f"the pod {name} can't start: {said}", "correct `pod_template`.", SHORT_PATIENCE)
        elif reason == "CrashLoopBackOff" and container.get("restartCount", 0) > 1:
            ending = container.get("lastState", {}).get("terminated", {})
            cause = f"the pod {name} keeps ending, with the code {ending.get('exitCode')} ({ending.get('reason')})"
            yield Obstacle(cause, f"read `kubectl logs --previous {name}`.", SHORT_PATIENCE)


def _is_ready(pod: Json) -> bool:
    conditions = pod.get("status", {}).get("conditions", ())
    return any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)


def _is_about_creating_pods(event: Json, deployment: str) -> bool:
    """As when a quota is used up, or the service account is missing. A ReplicaSet is named after its Deployment."""
    about = event["involvedObject"]
    return event.get("reason") == "FailedCreate" and about.get("name", "").rpartition("-")[0] == deployment
