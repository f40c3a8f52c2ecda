"""Through the cache, an operator sees just what it would see in Flink's own RocksDB backend."""

from support import REPOSITORY

from onceql.flink.compiler import own_jar
from onceql.flink.jvm import java, load
from onceql.flink.session import configuration_of
from onceql.flink.test_tables import in_process
from onceql.flink.tuning.rocksdb import CACHED_ROCKSDB
from onceql.jars.cache import JarCache

STEPS = 60_000  # the cache fills several times before the failure, and after it


def seen_on(backend, folder):
    jars = JarCache.of_user()
    load([own_jar("state", jars), own_jar("state-use", jars, folder=REPOSITORY / "tests/cases/state-cache")])
    settings = in_process({}, folder) | {
        "state.backend.type": backend,
        "execution.checkpointing.interval": "500 ms",
        "execution.checkpointing.incremental": "true",
        "restart-strategy.type": "fixed-delay",
        "restart-strategy.fixed-delay.delay": "1 ms",
    }
    job = java("onceql.tests.RandomStateUse")
    job.run(configuration_of(settings), STEPS)
    return job.backend, list(job.seen)


def test_seeded_uses_of_values_and_maps_before_and_after_a_failure(tmp_path):
    (flinks, expected), (ours, found) = seen_on("rocksdb", tmp_path / "a"), seen_on(CACHED_ROCKSDB, tmp_path / "b")
    assert (flinks, ours) == ("RocksDBKeyedStateBackend", "CachedKeyedBackend")
    assert len(set(expected)) > STEPS / 10
    assert [step for step in range(STEPS) if found[step] != expected[step]][:5] == []
    assert 0 < java("onceql.tests.RandomStateUse").cachedAfterALargeMap < 9 << 20
