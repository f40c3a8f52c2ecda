"""From `kubernetes` or `yarn` in onceql.toml to the cluster that one job gets."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from onceql.model.findings import OnceqlError, Place, error
from onceql.model.jobs import Json
from onceql.model.profiles import Profile, leaves
from onceql.model.secrets import is_secret_key, secret_spans
from onceql.project.settings import KubernetesSettings, YarnSettings
from onceql.project.source import SETTINGS_FILE, read_source
from onceql.project.variables import VARIABLE, Variables

_OF_THE_PLATFORM = {"namespace", "context", "start_seconds", "jobs"}
_MEMORY = re.compile(r"([1-9]\d*) *([mg])(?:b|i|ib)?", re.I)
_PRIVATE_KEY = re.compile(r"private[._-]?key$", re.I)
# Keys of Flink's configuration that onceql sets itself, each with what to write instead.
_OURS = {
    r"(job|task)manager\.memory\.process\.size": "`memory` in `job_manager` or `task_manager`",
    r"taskmanager\.numberOfTaskSlots": "`slots` in `task_manager`",
    r"yarn\.application\.queue": "`queue`",
    r"kubernetes\.container\.image.*(?<!pull-policy)(?<!pull-secrets)": "`image`",
    r"state\.(check|save)points\.dir|execution\.checkpointing\.(savepoint-)?dir": "`savepoints`",
    r"execution\.savepoint.*|execution\.state-recovery\.(path|claim-mode|ignore.*)": "`onceql job start --from`",
}
_OURS_ON_KUBERNETES = {r"high-availability(\.type)?": "`high_availability`"}


class _Container(BaseModel, extra="allow"):
    volumeMounts: list[Json] = []


class _PodSpec(BaseModel, extra="allow"):
    containers: list[_Container] = []
    volumes: list[Json] = []


class _Pod(BaseModel, extra="forbid"):
    """As far as onceql adds to it. The API server checks the rest."""

    apiVersion: str = ""
    kind: str = ""
    metadata: Json = {}
    spec: _PodSpec = _PodSpec()


def profile_for(job: str, settings: KubernetesSettings | YarnSettings, root: Path, variables: Variables) -> Profile:
    """With no `job`, that of the jobs that have no settings of their own. A later pattern outranks an earlier one."""
    given = settings.model_dump(exclude=_OF_THE_PLATFORM, exclude_none=True)
    for pattern, own in settings.jobs.items():
        if job and fnmatchcase(job, pattern):
            given = _merged(given, own.model_dump(exclude_unset=True))
    if file := given.pop("pod_template", None):
        given["pod_template"] = _pod_template(root, variables.in_setting(file))
    _require_no_secret(given, variables)
    given = {key: value if key == "pod_template" else _filled(value, variables) for key, value in given.items()}
    _require_none_of_ours(given["config"], _OURS | (_OURS_ON_KUBERNETES if "high_availability" in given else {}))
    if autoscaler := given.get("autoscaler"):
        given["autoscaler"] = {"enabled": "true"} | {
            key.removeprefix("job.autoscaler."): autoscaler[key] for key in autoscaler
        }
    usual, slots = Profile(), given["task_manager"].pop("slots", Profile.slots)
    for process in ("job_manager", "task_manager"):
        resources = replace(getattr(usual, process), **given[process])
        given[process] = replace(resources, cpu=float(resources.cpu), memory=_megabytes(resources.memory))
    return Profile(**given, slots=slots)


def _require_none_of_ours(config: Json, ours: dict[str, str]) -> None:
    for key, value in config.items():
        if instead := next((instead for pattern, instead in ours.items() if re.fullmatch(pattern, key)), None):
            raise _fault(f"onceql sets {key} itself.", f"remove it from `config`, and use {instead}.")
        if re.fullmatch(r"security\.ssl\.(rest\.)?enabled", key) and value.lower() == "true":
            message = "onceql can't reach the REST API of a job's own cluster by TLS."
            raise _fault(message, f"remove {key}. security.ssl.internal.enabled protects the rest.")


def _merged(general: Json, own: Json) -> Json:
    nested = {key: {**general.get(key, {}), **value} for key, value in own.items() if isinstance(value, dict)}
    return general | own | nested


def _filled(value: Any, variables: Variables) -> Any:
    if isinstance(value, dict):
        return {key: _filled(inner, variables) for key, inner in value.items()}
    return variables.in_setting(value) if isinstance(value, str) else value


def _megabytes(memory: str) -> str:
    """In the one spelling that means the same to Flink and to the operator."""
    if not (found := _MEMORY.fullmatch(memory.strip())):
        raise _fault(f"`{memory}` is no amount of memory.", 'write a whole number with m or g, as in "2g" or "1536m".')
    return f"{int(found[1]) * (1024 if found[2] in 'gG' else 1)}m"


def _pod_template(root: Path, file: str) -> Json:
    if not (root / file).is_file():
        raise _fault(f"There is no file {file}.", "correct `pod_template`; its path starts at the project.")
    try:
        template = yaml.safe_load(read_source(root, file).text)
    except yaml.YAMLError as fault:
        mark = getattr(fault, "problem_mark", None)  # the error's own text would quote the line
        message = f"This is not YAML: {getattr(fault, 'problem', 'it holds a control character')}."
        raise error("settings", message, "mend the line.", Place(file, mark.line + 1 if mark else 1)) from None
    try:
        return _Pod.model_validate(_as_json(template)).model_dump(exclude={"apiVersion", "kind"}, exclude_unset=True)
    except ValidationError as fault:
        [first, *_] = fault.errors()
        message = f"{file} describes no pod: `{'.'.join(map(str, first['loc']))}`: {first['msg']}."
        raise error("settings", message, "write it as for a Pod, with a `spec`.", Place(file)) from None


def _as_json(node: Any) -> Any:
    """To Kubernetes, a date is text and an empty key is none."""
    if isinstance(node, dict):
        return {str(key): _as_json(inner) for key, inner in node.items() if inner is not None}
    if isinstance(node, list):
        return list(map(_as_json, node))
    return node if isinstance(node, int | float) else str(node)


def _require_no_secret(given: Json, variables: Variables) -> None:
    """A profile goes into the state store, and into a resource that many can read."""
    values = {path: str(value) for path, value in leaves(given)}
    for path, value in values.items():
        # A container's variable has its name beside its value.
        key = values.get(path.removesuffix("value") + "name", path) if path.endswith(".value") else path
        is_setting = (path.startswith("config.") or key != path) and value.lower() not in ("", "true", "false")
        is_named_so = is_setting and (is_secret_key(key) or _PRIVATE_KEY.search(key))
        if is_named_so or secret_spans("", value) or any(variables.is_secret(n) for _, n in VARIABLE.findall(value)):
            fix = "give it to the cluster in another way, such as a Secret that `pod_template` refers to."
            raise _fault(f"`{key}` holds a secret, which would be stored with the job in clear.", fix)


def _fault(message: str, fix: str) -> OnceqlError:
    return error("settings", message, fix, Place(SETTINGS_FILE))
