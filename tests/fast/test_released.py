"""What a release stored opens whole. A later one may add keys and kinds of record, but may lose or change none."""

import json
import sqlite3
import tomllib
from contextlib import closing

import pytest
from pydantic import TypeAdapter
from support import REPOSITORY

from onceql.flink.settings import job_defaults
from onceql.jars.lock import LOCK_FILE, read_lock, write_lock
from onceql.store.database import database_at, private_database
from onceql.store.store import Store

FROZEN = REPOSITORY / "tests/cases/released/34eb963"


def load_dump(file, tenant):
    """Returns its documents by kind and id, oldest first."""
    documents = {}
    with closing(sqlite3.connect(file, isolation_level=None)) as connection:
        connection.executescript((FROZEN / "state.sql").read_text())
        connection.execute("UPDATE onceql_records SET tenant = ?", [tenant])
        for kind, record_id, body in connection.execute("SELECT kind, id, body FROM onceql_records ORDER BY position"):
            documents.setdefault(kind, {})[record_id] = json.loads(body)
    return documents


def as_json(value):
    return json.loads(TypeAdapter(type(value)).dump_json(value))


def assert_holds(found, frozen, path):
    if isinstance(frozen, dict):
        assert isinstance(found, dict), path
        for key, value in frozen.items():
            assert key in found, f"{path}.{key}"
            assert_holds(found[key], value, f"{path}.{key}")
    elif isinstance(frozen, list):
        assert isinstance(found, list), path
        assert len(found) == len(frozen), path
        for index, value in enumerate(frozen):
            assert_holds(found[index], value, f"{path}[{index}]")
    else:
        assert (type(found), found) == (type(frozen), frozen), path


def assert_opens_whole(store, frozen):
    assert store.snapshot_ids() == list(reversed(frozen["snapshot"]))
    latest = {each["job"]: flink_id for flink_id, each in frozen["deployment"].items()}
    assert {job: each.flink_id for job, each in store.deployments().items()} == latest
    values = {
        "tenancy": {"": store.tenancy()},
        "snapshot": {each: store.snapshot(each) for each in store.snapshot_ids()},
        "deployment": {each.flink_id: each for job in latest for each in store.history_of(job)},
        "run": {each.id: each for each in store.runs().values()},
        "trash": {each.table.id: each for each in store.trash()},
        "journal": {str(number): each for number, each in enumerate(store.journal())},
    }
    assert frozen.keys() == values.keys()
    for kind, documents in frozen.items():
        assert values[kind].keys() == documents.keys(), kind
        for record_id, document in documents.items():
            assert_holds(as_json(values[kind][record_id]), document, f"{kind} {record_id}")


def test_a_private_store_opens_whole(tmp_path):
    frozen = load_dump(tmp_path / "state.db", tenant="")
    assert_opens_whole(Store(private_database(tmp_path / "state.db")), frozen)


@pytest.mark.parametrize("tenant", ["/team", "shop/team"])
def test_a_shared_store_opens_whole_once_it_is_migrated(tmp_path, tenant):
    frozen = load_dump(tmp_path / "state.db", tenant)
    database = database_at("sqlite:///state.db", tmp_path)
    assert database.migrate() == (1, database.newest_format)
    assert_opens_whole(Store(database, tenant), frozen)


def test_the_lock_file_opens_whole(tmp_path):
    frozen = tomllib.loads((FROZEN / "project" / LOCK_FILE).read_text())
    del frozen["format"]  # it may be written again in a newer one
    write_lock(tmp_path, read_lock(FROZEN / "project"))
    assert_holds(tomllib.loads((tmp_path / LOCK_FILE).read_text()), frozen, LOCK_FILE)


def test_a_lock_file_is_written_again_only_if_it_has_changed(tmp_path):
    frozen = (FROZEN / "project" / LOCK_FILE).read_bytes()
    (tmp_path / LOCK_FILE).write_bytes(frozen)
    write_lock(tmp_path, lock := read_lock(tmp_path))
    assert (tmp_path / LOCK_FILE).read_bytes() == frozen

    changed = lock.model_copy(update={"discovered": {"z.😀": 'CREATE "z"\r\n\x7f', "a": "CREATE 'a\\b'"}})
    write_lock(tmp_path, changed)
    assert read_lock(tmp_path) == changed
    assert list(read_lock(tmp_path).discovered) == ["z.😀", "a"]


def test_version_3_of_the_job_settings_is_what_it_was():
    assert job_defaults("30 s", tuning=3) == {
        "execution.checkpointing.interval": "30 s",
        "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
        "restart-strategy.type": "exponential-delay",
        "onceql.kafka.delivery-guarantee": "exactly-once",
        "onceql.kafka.isolation-level": "read_committed",
    }


def test_the_job_settings_that_the_lock_file_names_are_what_they_were():
    assert read_lock(FROZEN / "project").tuning == 2
    assert job_defaults("30 s", tuning=2) == {
        "execution.checkpointing.interval": "30 s",
        "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION",
        "execution.checkpointing.num-retained": "3",
        "restart-strategy.type": "exponential-delay",
    }
