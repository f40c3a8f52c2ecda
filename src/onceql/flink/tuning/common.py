"""What the tunings share: their settings, and the kinds of node that keep no state."""

from dataclasses import dataclass

from onceql.model.jobs import Job
from onceql.model.objects import Options

SWITCH = "onceql.tuning"
SKIP_FIELDS = "onceql.tuning.skip-unread-fields"
SKIP_NESTED_FIELDS = "onceql.tuning.skip-unread-nested-fields"
QUICK_JSON = "onceql.tuning.quick-json"
STATE_CACHE = "onceql.tuning.state-cache"
SWITCHES = (SWITCH, SKIP_FIELDS, SKIP_NESTED_FIELDS, QUICK_JSON, STATE_CACHE)
MINI_BATCH = "table.exec.mini-batch.enabled"
STATE_BACKEND = "state.backend.type"
# Among a job's defaults since version 4 of those. It chooses tunings, and is then no setting of the job.
VERSION = "onceql.tuning.version"

PASSING = {"watermark-assigner", "mini-batch-assigner"}
STATELESS = {"table-source-scan", "calc", "union", "sink", "exchange", *PASSING}


@dataclass(frozen=True)
class Tuning:
    settings: Options
    why: str


def is_on(job: Job, setting: str) -> bool:
    return job.settings.get(setting, "").lower() == "true"


def has_version(job: Job, version: int) -> bool:
    """Whether its project's lock file lets it have the tunings that came with this version of the job settings."""
    return int(job.settings.get(VERSION, 0)) >= version
