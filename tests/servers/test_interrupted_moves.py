"""A table's files move with it, and the metastore or the object store fails on the way, or onceql is killed."""

import subprocess
import sys
import uuid
from contextlib import closing
from itertools import count

import pytest
from storage import METASTORES, Minio, Valve, run_here
from support import EVERY_HAZARD, Folder, running

from onceql.jars.cache import JarCache

ROWS = [(1, "a"), (2, "b"), (3, "c")]
FILL = "INSERT INTO c.db.t VALUES (1, 'a'), (2, 'b'), (3, 'c')"
DENIED = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
VERSIONS = [pytest.param(version, marks=() if version == "3.1" else pytest.mark.long) for version in METASTORES]


class Lake(Folder):
    """One table `c.db.t` with rows in three partitions. `db` stands for a database of its own."""

    def __init__(self, root, catalog, table_options=""):
        super().__init__(root, "--env", "team")
        self.database = f"db_{uuid.uuid4().hex[:8]}"
        self.table = f"CREATE TABLE c.db.t (i INT, p STRING) PARTITIONED BY (p) {table_options};"
        self.write({"onceql.toml": "[env.team]\n", ".env": f"S3_SECRET={Minio.password}\n"})
        self.write({"c.sql": f"CREATE CATALOG c WITH ({catalog}); CREATE DATABASE c.{self.database};"})
        self.declare(self.table).apply()
        self.here(FILL)

    def declare(self, sql):
        return self.write({"t.sql": sql.replace("c.db.", f"c.{self.database}.")})

    def here(self, sql):
        return run_here(self, sql.replace("c.db.", f"c.{self.database}."))

    def changes(self):
        return [change["action"] for change in self.json("plan")["changes"]]


@pytest.fixture(scope="module", params=VERSIONS)
def metastore(request, tmp_path_factory):
    with running(METASTORES[request.param](tmp_path_factory.mktemp("metastore"), JarCache.of_user())) as server:
        yield server


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with running(Minio(tmp_path_factory.mktemp("minio"), JarCache.of_user())) as server:
        yield server


@pytest.fixture
def valve(minio):
    with closing(Valve(minio.address)) as valve:
        yield valve


@pytest.fixture
def lake(valve, tmp_path):
    catalog = f"""'type' = 'paimon', 'warehouse' = 's3://lake/{uuid.uuid4().hex}', 's3.endpoint' = 'http://{valve.address}',
        's3.path.style.access' = 'true', 's3.access-key' = '{Minio.user}', 's3.secret-key' = '${{S3_SECRET}}'"""
    return Lake(tmp_path / "lake", catalog)


def refusing_after(copies, towards=b"", then=lambda: None):
    """For a valve: from that copy of an object on, every request is refused."""
    seen, broken = count(), []

    def inspect(sent):
        is_copy = b"x-amz-copy-source" in sent.lower() and towards in sent.partition(b"\r\n")[0]
        if not broken and is_copy and next(seen) >= copies:
            broken.append(True)
            then()
        return DENIED if broken else None

    return inspect


def fails_on(valve, inspect, project, *arguments):
    valve.inspect = inspect
    project.run(*arguments, "--yes", *EVERY_HAZARD, exits=1)
    valve.inspect = lambda _: None


def test_a_kill_on_the_way_to_the_trash_of_an_object_store(lake, valve, minio):
    lake.declare("")
    command = [sys.executable, "-m", "onceql", "-C", lake.root, *lake.options, "apply", "--yes", *EVERY_HAZARD]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        valve.inspect = refusing_after(4, then=process.kill)
    valve.inspect = lambda _: None
    assert process.returncode == -9
    planned = lake.changes()
    lake.apply(*EVERY_HAZARD)
    assert planned == []
    assert not list(minio.bucket.glob(f"*/{lake.database}.db/t/**/xl.meta"))

    fails_on(valve, refusing_after(4), lake, "restore", "t")
    lake.declare(lake.table).apply()
    assert lake.here("SELECT * FROM c.db.t") == ROWS
    assert lake.json("trash", "list") == []


def test_an_object_store_that_fails_in_a_rename_and_in_a_swap(lake, valve, minio):
    lake.declare(f"{lake.table} ALTER TABLE c.db.t RENAME TO u;")
    fails_on(valve, refusing_after(4), lake, "apply")
    lake.apply(*EVERY_HAZARD)
    assert lake.here("SELECT * FROM c.db.u") == ROWS

    lake.declare("").apply(*EVERY_HAZARD)
    lake.declare("CREATE TABLE c.db.u (other INT)").apply(*EVERY_HAZARD)
    lake.here("INSERT INTO c.db.u VALUES (7)")
    fails_on(valve, refusing_after(2, b"/onceql_trash.db/"), lake, "restore", "u")  # as the one in place leaves
    assert lake.changes() == []
    lake.apply()
    assert lake.here("SELECT * FROM c.db.u") == [(7,)]

    fails_on(valve, refusing_after(2, b"/u/"), lake, "restore", "u")  # as the other comes
    lake.json("restore", "u", "--yes", *EVERY_HAZARD)
    assert lake.declare(lake.table.replace("db.t", "db.u")).changes() == []
    assert lake.here("SELECT * FROM c.db.u") == ROWS
    lake.run("trash", "purge", "u", "--yes", *EVERY_HAZARD)
    assert not list(minio.bucket.glob("*/onceql_trash.db/t_*/**/xl.meta"))


def test_a_drop_that_was_cut_short_and_taken_back_leaves_the_table_with_its_rows(lake, valve):
    fails_on(valve, refusing_after(4), lake.declare(""), "apply")
    lake.declare(lake.table).apply()
    assert lake.here("SELECT * FROM c.db.t") == ROWS


@pytest.mark.long
@pytest.mark.parametrize("kind", ["hive", "paimon"])
def test_a_metastore_that_dies_as_it_moves_a_folder(metastore, tmp_path, kind):
    where = f"'hive-conf-dir' = '{metastore.conf_dir}'"
    if kind == "hive":
        lake = Lake(tmp_path / "lake", f"'type' = 'hive', {where}", "WITH ('connector' = 'hive')")
    else:
        catalog = f"'type' = 'paimon', 'metastore' = 'hive', 'warehouse' = 'file:{tmp_path}/files', {where}"
        lake = Lake(tmp_path / "lake", catalog, "WITH ('metastore.partitioned-table' = 'true')")

    def dies(when, *arguments):
        metastore.die(when)
        lake.run(*arguments, "--yes", *EVERY_HAZARD, exits=1)
        assert not metastore.running()
        metastore.start()

    lake.declare("")
    dies("after", "apply")
    planned = lake.changes()
    lake.apply(*EVERY_HAZARD)
    assert planned == []

    dies("in", "restore", "t")
    lake.declare(lake.table).apply()
    assert lake.here("SELECT * FROM c.db.t") == ROWS

    lake.declare(f"{lake.table} ALTER TABLE c.db.t RENAME TO u;").apply(*EVERY_HAZARD)  # its folder still follows it
    lake.declare(f"{lake.table} ALTER TABLE c.db.t RENAME TO u; {lake.table}").apply(*EVERY_HAZARD)
    assert lake.here("SELECT * FROM c.db.u UNION ALL SELECT * FROM c.db.t") == ROWS
