"""Values as the pages read them. Unlike those of `--json`, these keys are no contract."""

from collections.abc import Callable, Mapping, Sequence

from onceql.flink.ddl import create_sql
from onceql.flink.scripts import job_sql
from onceql.model.findings import Finding
from onceql.model.jobs import Deployment, Job, Json
from onceql.model.lineage import Flow, Lineage
from onceql.model.objects import Column, Definition, Table, View, key_for
from onceql.model.plan import Detail, Plan, RiskLine, as_text
from onceql.model.reports import Status
from onceql.model.secrets import starred
from onceql.model.snapshot import Snapshot


def problem(finding: Finding, hide: Callable[[str], str]) -> Json:
    return {
        "message": _prose(hide(finding.message)),
        "fix": finding.fix and _prose(hide(finding.fix)),
        "place": finding.place and str(finding.place),
    }


def catalog(lineage: Lineage) -> Json:
    datasets = [_dataset(name, dataset, lineage) for name, dataset in sorted(lineage.datasets.items())]
    return {"datasets": datasets, "flows": list(map(_flow, lineage.flows))}


def snapshots(history: Mapping[str, Snapshot]) -> Json:
    """Most objects are the same from one to the next, so each version is sent once, and named by its position."""
    versions: dict[tuple[str, str, str | None], int] = {}

    def position(held: Definition | Job) -> int:
        kind = "job" if isinstance(held, Job) else held.kind
        return versions.setdefault((kind, str(held.name), _sql(held)), len(versions))

    listed = [
        {
            "id": key,
            "time": snapshot.time.isoformat(),
            "author": snapshot.author,
            "commit": snapshot.commit,
            "action": snapshot.action,
            "holds": [*map(position, snapshot.definitions), *map(position, snapshot.jobs)],
        }
        for key, snapshot in history.items()
    ]
    return {"snapshots": listed, "versions": [{"kind": kind, "name": name, "sql": sql} for kind, name, sql in versions]}


def plan(planned: Plan) -> Json:
    changes = [
        {
            "kind": change.definition.kind,
            "name": str(change.definition.name),
            "action": change.action,
            "hazards": change.hazards,
            "details": _details(change.details),
            "touches": change.touches,
            "before": _sql(change.definition if change.action == "drop" else change.live),
            "after": None if change.action == "drop" else _sql(change.definition),
        }
        for change in planned.changes
    ]
    jobs = [
        {
            "kind": "job",
            "name": job.name,
            "action": job.verdict,
            "hazards": job.hazards,
            "details": _details([*job.reasons, *(f"A replay would lose data: {why}" for why in job.replay_loses)]),
            "touches": (),
            "before": _sql(job.state.planned if job.state else None),
            "after": _sql(job.job),
        }
        for job in planned.jobs
    ]
    return {"changes": changes, "jobs": jobs, "idle": planned.changes_nothing}


def _details(details: Sequence[Detail]) -> list[Json]:
    return [
        {"text": _prose(text), "risk": isinstance(detail, RiskLine)}
        for detail, text in zip(details, as_text(details), strict=True)
    ]


def jobs(status: Status, hide: Callable[[str], str]) -> Json:
    def address_of(deployment: Deployment) -> str | None:
        sandbox = status.services.get(f"flink-{deployment.flink}") or status.services.get("flink")
        if deployment.profile:  # its page is inside Kubernetes or YARN
            return None
        return hide(deployment.cluster) or (sandbox and f"http://{sandbox}")

    streaming = [
        {
            "name": job.name,
            "state": job.state,
            "lag": job.lag,
            "checkpoints": job.checkpoints,
            "last_checkpoint": job.last_checkpoint and job.last_checkpoint.isoformat(),
            "checkpoint_failure": job.checkpoint_failure and _prose(hide(job.checkpoint_failure)),
            "restarts": job.restarts,
            "cause": job.cause,
            "last_failure": job.last_failure and job.last_failure.isoformat(),
            # Between two restarts Flink calls a job RUNNING. Only a later checkpoint shows that it has recovered.
            "failing": bool(
                job.active and job.last_failure and not (job.last_checkpoint and job.last_checkpoint > job.last_failure)
            ),
            "snapshot": deployment.snapshot,
            "mixed_history": deployment.mixed_history,
            "link": _flinks_page(address_of(deployment), job.id, job.active),
        }
        for job, deployment in status.jobs
    ]
    runs = [
        {
            "name": run.job,
            "state": run.state,
            "started": run.started.isoformat(),
            "cause": run.cause and _prose(hide(run.cause)),
        }
        for run in status.runs
    ]
    return {"jobs": streaming, "runs": runs, "services": list(status.services.items())}


def _flinks_page(cluster: str | None, job_id: str, active: bool) -> str | None:
    return f"{cluster}/#/job/{'running' if active else 'completed'}/{job_id}/overview" if cluster else None


def _dataset(name: str, dataset: Table | View, lineage: Lineage) -> Json:
    temporary = name != str(dataset.name)
    place = None if temporary else lineage.places.get(key_for(dataset))
    table = dataset if isinstance(dataset, Table) else None
    return {
        "name": name,
        "short": dataset.name.object,
        "scope": name.rpartition("/")[0] if temporary else str(dataset.name.parent),
        "type": (table.connector or lineage.definitions.catalog_of(table.name).type) if table else "view",
        "temporary": temporary,
        "comment": _prose(dataset.comment),
        "place": place and f"{place.file}:{place.line}",
        "columns": [_column(column, table) for column in dataset.columns],
        "sql": _prose(create_sql(dataset, temporary)),
    }


def _column(column: Column, table: Table | None) -> Json:
    roles = {
        "key": table and column.name in table.primary_key,
        "partition": table and column.name in table.partition_keys,
        "watermark": table and table.watermark and table.watermark.column == column.name,
        "computed": column.expression is not None,
        "metadata": column.metadata is not None,
    }
    held = [role for role, holds in roles.items() if holds]
    return {"name": column.name, "type": column.type, "comment": _prose(column.comment), "roles": held}


def _flow(flow: Flow) -> Json:
    return {
        "kind": flow.kind,
        "name": flow.name,
        "sources": sorted(flow.sources),
        "target": flow.target,
        "columns": [(column, sorted(sources)) for column, sources in flow.columns.items()],
        "deciding": sorted(flow.deciding),
    }


def _sql(declared: Definition | Job | None) -> str | None:
    if declared is None:
        return None
    return _prose(
        job_sql(declared).replace(";\n\n", ";\n").strip() if isinstance(declared, Job) else create_sql(declared)
    )


def _prose(text: str) -> str:
    """`check` refuses a literal secret in an option. This catches one elsewhere, as in a comment or a message."""
    return starred(text, prose=True)
