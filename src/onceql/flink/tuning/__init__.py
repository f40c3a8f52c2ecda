"""What makes a job faster and leaves its sinks' contents as they are, judged from its untuned plan.

Each tuning lists what it is known to be safe for. A job with anything else in it goes without.
"""

from collections.abc import Iterator
from pathlib import Path

from onceql.flink.compiler import own_jar
from onceql.flink.tuning.common import MINI_BATCH, QUICK_JSON, SWITCH, Tuning, is_on
from onceql.flink.tuning.mini_batch import latency_to_run, mini_batch
from onceql.flink.tuning.object_reuse import object_reuse
from onceql.flink.tuning.quick_json import fewer_columns, fewer_nested_fields, quick_json, with_tuned_formats
from onceql.flink.tuning.rocksdb import backend_to_run, bloom_filters, caches_state, state_cache
from onceql.jars.cache import JarCache
from onceql.model.jobs import Job
from onceql.model.objects import Options

__all__ = ["MINI_BATCH", "SWITCH", "jars_to_run", "settings_to_run", "tunings_for", "with_tuned_formats"]

_TUNINGS = (mini_batch, object_reuse, fewer_columns, fewer_nested_fields, quick_json, state_cache, bloom_filters)


def tunings_for(job: Job) -> Iterator[Tuning]:
    """Less those that the job's own settings speak of."""
    if job.settings.get(SWITCH, "on").lower() == "off":
        return
    for tuning in filter(None, (tuning_for(job) for tuning_for in _TUNINGS)):
        family = next(iter(tuning.settings)).removesuffix("enabled")
        if not any(key.startswith(family) for key in job.settings):
            yield tuning


def settings_to_run(job: Job) -> Options:
    return {**job.settings, **latency_to_run(job), **backend_to_run(job)}


def jars_to_run(job: Job, jars: JarCache) -> list[Path]:
    wanted = {"json": is_on(job, QUICK_JSON), "state": caches_state(job)}
    return [own_jar(name, jars) for name, is_wanted in wanted.items() if is_wanted]
