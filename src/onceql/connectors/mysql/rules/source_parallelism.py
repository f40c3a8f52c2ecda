"""Each task that reads a binlog needs a server id of its own."""

import re
from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.model.findings import Finding
from onceql.model.jobs import Job, TableUse

IS_BY_FILE = True

_RULE = "source-parallelism"
_SERVER_IDS = re.compile(r"\s*([0-9]+)\s*(?:-\s*([0-9]+)\s*)?")


def check(subject: Subject) -> Iterator[Finding]:
    for job, use in subject.streamed:
        if use.table.connector == "mysql-cdc":
            yield from _too_few_server_ids(subject, job, use)


def _too_few_server_ids(subject: Subject, job: Job, use: TableUse) -> Iterator[Finding]:
    """Each task adds its index to the first id. The connector's own check lets one task too many through."""
    options, tasks = use.table.options, _parallelism(job)
    ids = _SERVER_IDS.fullmatch(options.get("server-id", ""))
    if not ids or options.get("scan.incremental.snapshot.enabled", "true").lower() == "false":  # that has one task
        return
    first, last = int(ids[1]), int(ids[2] or ids[1])
    if (lacking := tasks - (last - first + 1)) <= 0:
        return
    outcome = (
        "so the job fails at every start" if lacking > 1 else f"so the last takes {last + 1}, which may be another's"
    )
    name = use.table.name.object
    message = f"The {tasks} tasks that read {name} each need a server id. It has '{ids[0]}', {outcome}."
    fix = f"give it {tasks} that no other reader has, as in 'server-id' = '{first}-{first + tasks - 1}'."
    yield Finding(_RULE, message, fix, subject.resolution.place_of(job), "error" if lacking > 1 else "warning")


def _parallelism(job: Job) -> int:
    values = (
        job.settings.get(key, "").strip() for key in ("table.exec.resource.default-parallelism", "parallelism.default")
    )
    return next((int(value) for value in values if value.isdecimal()), 1)
