"""What is really there: in the catalogs, and on the cluster."""

from dataclasses import replace
from pathlib import PurePath

from onceql.catalogs.connection import Connection
from onceql.deploy.environment import Environment
from onceql.model.endpoints import is_redirected
from onceql.model.jobs import Deployment, JobStatus
from onceql.model.objects import Database, Definition, Function, Options, Table, View
from onceql.model.plan import Held, JobState
from onceql.model.secrets import concealed, fits, starred
from onceql.project.lexer import lex_one
from onceql.project.options import redirected


def read_as_declared(environment: Environment, connection: Connection, declared: Definition) -> Held | None:
    """The live object, less the differences that are our own doing, and less any secret that it holds in clear."""
    held = connection.read(declared)
    return held and replace(held, definition=_as_declared(held.definition, declared, environment.target.redirects))


def _as_declared(found: Definition, declared: Definition, sandboxed: bool) -> Definition:
    match found, declared:
        case Database(), _:
            return declared  # catalogs keep little of a database but its name
        case Function(), Function() if _file_names(found) == _file_names(declared):
            return replace(found, jars=declared.jars)  # each checkout has them at another path
        case Table(), _:
            wanted = declared.options if isinstance(declared, Table) else {}
            options = {key: concealed(key, value, wanted.get(key, "")) for key, value in found.options.items()}
            if sandboxed:
                options = _without_endpoints(options) | {
                    key: value for key, value in wanted.items() if is_redirected(key)
                }
            return replace(found, options=dict(sorted(options.items())))
        case View(), View():
            texts = [_bare_query(view) if sandboxed else view.expanded_query for view in (found, declared)]
            return replace(
                found,
                expanded_query=declared.expanded_query if fits(*texts) else starred(found.expanded_query),
                query=declared.query,
                scope=declared.scope,
            )
    return found


def deployments_of(environment: Environment) -> dict[str, Deployment]:
    """The latest of each job that the environment has. A rebuild's shadow has no snapshot, and is none of them."""
    return {
        name: each
        for name, each in sorted(environment.store.deployments().items())
        if each.snapshot and each.stage != "removed"
    }


def job_states(environment: Environment) -> dict[str, JobState]:
    return {name: state for name, each in deployments_of(environment).items() if (state := state_of(environment, each))}


def status_of(environment: Environment, deployment: Deployment) -> JobStatus:
    cluster = environment.target.cluster() if environment.target.redirects else environment.cluster
    status = (cluster and cluster.job(deployment.flink_id)) or environment.target.archived(deployment.flink_id)
    status = status or JobStatus(
        deployment.flink_id, deployment.job, "FINISHED" if deployment.stage == "finished" else "INTERRUPTED"
    )
    if not status.active and deployment.stage in ("stopped", "upgrading"):
        return replace(status, state="STOPPED" if deployment.stage == "stopped" else "INTERRUPTED")
    if status.state == "FINISHED" and deployment.stage != "finished" and environment.target.redirects:
        # To Flink, being stopped by `down` is finishing. Only that leaves a savepoint among the job's checkpoints.
        checkpoint = environment.target.latest_checkpoint(deployment.flink_id)
        if PurePath(checkpoint or "").name.startswith("savepoint-"):
            return replace(status, state="SUSPENDED")
    return replace(status, cause=status.cause and starred(environment.variables.secrets.hide(status.cause)))


def state_of(environment: Environment, deployment: Deployment) -> JobState | None:
    """None for a job that ended before its first checkpoint: it left no state, and committed nothing."""
    snapshot, status = environment.store.snapshot(deployment.snapshot), status_of(environment, deployment)
    job = snapshot.job(deployment.job)
    hashes = environment.secret_hashes(job)
    rotated = tuple(name for name, was in deployment.secret_hashes.items() if hashes.get(name, was) != was)
    state = JobState(deployment, job, snapshot.definitions, "running", rotated_secrets=rotated)
    if status.active:
        return state
    if status.state == "FINISHED":
        return replace(state, phase="finished")
    own = deployment.stopped_at or environment.target.latest_checkpoint(deployment.flink_id)
    if not own and not _surely_committed_nothing(environment, deployment, status):
        return replace(state, phase="lost")  # going back to where it was restored from would repeat rows
    on_purpose = status.state == "STOPPED" or (status.state == "CANCELED" and deployment.stage != "abandoned")
    if not (own or deployment.restored_from):
        return None
    return replace(state, phase="stopped" if on_purpose else "interrupted", checkpoint=own or deployment.restored_from)


def _surely_committed_nothing(environment: Environment, deployment: Deployment, status: JobStatus) -> bool:
    """For one with no checkpoint to be found."""
    if deployment.stage != "submitted":
        return deployment.stage == "abandoned"
    if environment.target.redirects or status.state != "INTERRUPTED":
        return True  # the sandbox shows every checkpoint, and so does a cluster that knows the job
    # Either it never arrived, or the cluster forgot it. A cluster forgets older jobs first.
    earlier = environment.store.history_of(deployment.job)[-2:-1]
    return any(environment.cluster.job(each.flink_id) for each in earlier)


def _file_names(function: Function) -> list[str]:
    return [PurePath(jar).name for jar in function.jars]


def _without_endpoints(options: Options) -> dict[str, str]:
    return {key: value for key, value in options.items() if not is_redirected(key)}


def _bare_query(view: View) -> str:
    blanked = redirected(lex_one(view.expanded_query), lambda options: {"": "", **_without_endpoints(options)})
    return " ".join(token.text for token in blanked.tokens)
