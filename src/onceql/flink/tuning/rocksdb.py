"""For a job that keeps its state in RocksDB: Bloom filters, and the cache in `java/state/`."""

import re

from onceql.flink.tuning.common import STATE_BACKEND, STATE_CACHE, Tuning, has_version, is_on
from onceql.flink.versions import flink_version
from onceql.model.jobs import Job
from onceql.model.objects import Options

CACHED_ROCKSDB = "onceql.CachedRocksDb$Factory"
BLOOM_FILTER = "state.backend.rocksdb.use-bloom-filter"
_KEYED = re.compile(r".*(aggregate|deduplicate|rank|(?<!lookup-)join|normalize|match)")
# Python's workers reach state from other threads, and a user's operator may go through a map while it changes keys.
_OUTSIDE_SQL = re.compile(r"python|process-table-function")


def state_cache(job: Job) -> Tuning | None:
    if not (has_version(job, 4) and _can_be_cached(job) and _has_keyed_state(job)):
        return None
    return Tuning({STATE_CACHE: "true"}, "state that was used lately is kept in memory, before RocksDB")


def bloom_filters(job: Job) -> Tuning | None:
    if not (has_version(job, 4) and _is_on_rocksdb(job) and _has_keyed_state(job)):
        return None
    return Tuning({BLOOM_FILTER: "true"}, "RocksDB has Bloom filters, so a new key costs it no read of its files")


def backend_to_run(job: Job) -> Options:
    """The job's record names `rocksdb`, which opens all that this writes."""
    return {STATE_BACKEND: CACHED_ROCKSDB} if caches_state(job) else {}


def caches_state(job: Job) -> bool:
    return is_on(job, STATE_CACHE) and _can_be_cached(job)


def _can_be_cached(job: Job) -> bool:
    has_changelog = is_on(job, "state.changelog.enabled")
    is_plain_sql = not any(_OUTSIDE_SQL.search(node.spec["type"]) for node in job.graph)
    return flink_version().takes_state_cache and _is_on_rocksdb(job) and is_plain_sql and not has_changelog


def _is_on_rocksdb(job: Job) -> bool:
    return job.settings.get(STATE_BACKEND, "").lower() == "rocksdb"


def _has_keyed_state(job: Job) -> bool:
    return any(map(_KEYED.fullmatch, job.graph.kinds))
