"""One namespace of a Kubernetes API server, with the user's kubeconfig or a pod's service account."""

import json
import os
import ssl
from collections.abc import Callable, Generator
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
import urllib3
import yaml
from kubernetes import client, config

from onceql.model.findings import Finding, OnceqlError, error
from onceql.model.jobs import Json
from onceql.service import Service, UnreachableError

GROUP, VERSION, PLURAL = "flink.apache.org", "v1beta1", "flinkdeployments"
# All that onceql does there: the verbs, by API group and resource.
RIGHTS = {
    (GROUP, PLURAL): ("list", "create", "patch", "delete"),
    ("", "services/proxy"): ("get", "create", "patch"),
    ("", "secrets"): ("create",),
    ("", "pods"): ("list",),
    ("", "events"): ("list",),
}
_SECONDS = 30
_USUAL_FILE = Path("~/.kube/config")
GRANT = "bind the Role of docs/kubernetes.md to this login."


class ApiError(OnceqlError):
    def __init__(self, finding: Finding, status: int, said: str) -> None:
        super().__init__(finding)
        self.status, self.said = status, said


class Namespace:
    """Resources go in and out as plain JSON."""

    def __init__(self, name: str, context: str | None) -> None:
        self.name, self._context = name, context

    def deployments(self, selector: str = "") -> list[Json]:
        return self._items(self._custom.list_namespaced_custom_object, *self._kind, label_selector=selector)

    def create_deployment(self, resource: Json, dry_run: bool = False) -> Json:
        create, only_trying = self._custom.create_namespaced_custom_object, {"dry_run": "All"} if dry_run else {}
        return self._call(create, *self._kind, resource, field_validation="Strict", **only_trying)

    def patch_deployment(self, name: str, patch: Json) -> None:
        merging = "application/merge-patch+json"
        self._call(self._custom.patch_namespaced_custom_object, *self._kind, name, patch, _content_type=merging)

    def delete_deployment(self, name: str, uid: str) -> None:
        """Only the one with that uid, and not a successor that has its name."""
        try:
            self._call(
                self._custom.delete_namespaced_custom_object, *self._kind, name, body={"preconditions": {"uid": uid}}
            )
        except ApiError as refusal:
            if refusal.status not in (httpx.codes.NOT_FOUND, httpx.codes.CONFLICT):
                raise

    def create_secret(self, secret: Json) -> None:
        self._call(self._core.create_namespaced_secret, self.name, secret)

    def pods(self, selector: str) -> list[Json]:
        return self._items(self._core.list_namespaced_pod, self.name, label_selector=selector)

    def warnings(self) -> list[Json]:
        return self._items(self._core.list_namespaced_event, self.name, field_selector="type=Warning")

    @cached_property
    def denied(self) -> list[str]:
        """Those of `RIGHTS` that this login lacks."""
        review, denied = client.AuthorizationV1Api(self._client).create_self_subject_access_review, []
        for (group, path), verbs in RIGHTS.items():
            resource, _, subresource = path.partition("/")
            for verb in verbs:
                asked = {"namespace": self.name, "group": group, "resource": resource, "subresource": subresource}
                answer = self._call(review, {"spec": {"resourceAttributes": {**asked, "verb": verb}}})
                denied += [] if answer["status"]["allowed"] else [f"{verb} {path}"]
        return denied

    def service(self, path: str) -> Service:
        """Return a Flink REST API that the API server passes on, so that this machine needs to reach no pod."""
        settings = self._client.configuration
        tls = ssl.create_default_context(cafile=settings.ssl_ca_cert)
        if not settings.verify_ssl:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        if settings.cert_file:
            tls.load_cert_chain(settings.cert_file, settings.key_file)
        url = f"{settings.host}/api/v1/namespaces/{self.name}/{path}"
        return Service("Flink", url, _Login(settings), tls, if_refused=GRANT)

    @property
    def _kind(self) -> tuple[str, ...]:
        return GROUP, VERSION, self.name, PLURAL

    @property
    def _custom(self) -> Any:
        return client.CustomObjectsApi(self._client)

    @property
    def _core(self) -> Any:
        return client.CoreV1Api(self._client)

    @cached_property
    def _client(self) -> Any:
        settings, files = client.Configuration(), os.environ.get("KUBECONFIG")
        is_in_a_pod = "KUBERNETES_SERVICE_HOST" in os.environ
        try:
            if is_in_a_pod and not (files or self._context or _USUAL_FILE.expanduser().exists()):
                config.load_incluster_config(settings)
            else:
                files = files or str(_USUAL_FILE)
                config.load_kube_config(files, self._context or _only_context_in(files), settings)
        except (config.ConfigException, yaml.YAMLError, OSError) as fault:
            reason = "it is not YAML" if isinstance(fault, yaml.YAMLError) else str(fault).rstrip(".")
            fix = "set KUBECONFIG as for kubectl, and name one of its contexts as `context`."
            raise error("service", f"There is no login to Kubernetes in the kubeconfig: {reason}.", fix) from None
        return client.ApiClient(settings)

    def _items(self, method: Callable[..., Any], *arguments: object, **named: object) -> list[Json]:
        return list(self._call(method, *arguments, **named)["items"])

    def _call(self, method: Callable[..., Any], *arguments: object, **named: object) -> Json:
        host = self._client.configuration.host
        try:
            response = method(*arguments, **named, _preload_content=False, _request_timeout=_SECONDS)
            return dict(json.loads(response.data))
        except client.ApiException as refusal:
            raise self._explained(refusal, host) from None
        except urllib3.exceptions.HTTPError as fault:
            message = f"Kubernetes doesn't answer at {host}: {getattr(fault, 'reason', None) or fault}."
            raise UnreachableError(Finding("service", message, "see that kubectl reaches it.")) from None

    def _explained(self, refusal: Any, host: str) -> OnceqlError:
        try:
            said = json.loads(refusal.body)["message"]
        except (TypeError, ValueError, KeyError):
            said = ""
        if not refusal.status or refusal.status >= httpx.codes.INTERNAL_SERVER_ERROR:
            message = f"Kubernetes doesn't answer at {host}: {said or refusal.reason}."
            return UnreachableError(Finding("service", message, "see that kubectl reaches it."))
        message, fix = f"Kubernetes refuses: {said or refusal.reason}.", "correct `kubernetes` in onceql.toml."
        if refusal.status == httpx.codes.UNAUTHORIZED:
            message, fix = f"Kubernetes at {host} doesn't take the login.", "log in again, as for kubectl."
        elif refusal.status == httpx.codes.FORBIDDEN and " cannot " in said:
            fix = GRANT
        elif refusal.status == httpx.codes.NOT_FOUND and (not said or "the requested resource" in said):
            message = f"Kubernetes at {host} has no resource FlinkDeployment."
            fix = "install the Flink Kubernetes Operator, which brings that CRD."
        return ApiError(Finding("service", message, fix), refusal.status, said)


def _only_context_in(files: str) -> str | None:
    """Never the current one of several, or a switch of it would have the jobs started on another cluster."""
    names = [context["name"] for context in config.list_kube_config_contexts(files)[0]]
    if names[1:]:
        raise error("settings", "The kubeconfig has several contexts.", f"set `context` to one of {', '.join(names)}.")
    return next(iter(names), None)


class _Login(httpx.Auth):
    """It asks the library each time, which renews a token that has expired."""

    def __init__(self, settings: Any) -> None:
        self._settings = settings

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        for login in self._settings.auth_settings().values():
            request.headers[login["key"]] = login["value"]
        yield request
