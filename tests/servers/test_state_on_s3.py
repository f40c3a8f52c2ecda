"""A team's cluster that keeps its checkpoints and savepoints in MinIO, to which this machine has no login."""

import shutil

import pytest
from stock_cluster import StockCluster
from storage import Minio
from support import Folder, kafka, verdicts

from onceql.connectors.kafka.server import KafkaServer
from onceql.jars.cache import JarCache

pytestmark = pytest.mark.long

COUNTS = "INSERT INTO lake.d.counts SELECT k, COUNT(*) FROM events WHERE k IS NOT NULL GROUP BY k"


def test_an_upgrade_and_a_missing_bucket(server, tmp_path):
    (minio := server(Minio, tmp_path / "minio")).start()
    login = {"s3.endpoint": f"http://{minio.address}", "s3.path.style.access": "true"}
    login |= {"s3.access-key": Minio.user, "s3.secret-key": Minio.password}
    cluster = server(StockCluster, tmp_path / "cluster", settings=login)
    shutil.copytree(JarCache.of_user().classpath(["flink-s3"])[0].parent, cluster.folder / "plugins/s3")
    cluster.start()
    (broker := server(KafkaServer, tmp_path / "kafka")).start()
    broker.create_topics(["events"])
    options = ", ".join(f"'{key}' = '{value}'" for key, value in login.items()).replace(Minio.password, "${S3_SECRET}")
    files = {
        "onceql.toml": f"""
            [env.team]
            flink = "{cluster.url}"
            savepoints = "s3://lake/state"
            set = {{ "execution.checkpointing.interval" = "2 s" }}
        """,
        ".env": f"S3_SECRET={Minio.password}",
        "tables.sql": f"""
            CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = 's3://lake/paimon', {options});
            CREATE DATABASE lake.d;
            CREATE TABLE lake.d.counts (k INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('bucket' = '1');
            CREATE TABLE events (k INT) {kafka("events", broker.address)};
        """,
        "counting.sql": COUNTS,
    }
    project = Folder(tmp_path / "project", "--env", "team").write(files)
    project.apply()
    project.run("sql", "INSERT INTO events VALUES (1), (1)")
    project.expect_rows("TABLE lake.d.counts", [(1, 2)])
    first = project.job("counting")["id"]
    assert list(minio.bucket.glob(f"state/checkpoints/{first}/chk-*"))

    project.write({"counting.sql": f"SET 'parallelism.default' = '2'; {COUNTS}"})
    project.edit("onceql.toml", "s3://lake/state", "s3://absent/state")
    refusal = project.refusal("apply", "--yes")
    assert "There is no bucket `absent`" in refusal["message"]
    assert "`savepoints`" in refusal["fix"]
    project.edit("onceql.toml", "s3://absent/state", "s3://lake/state")
    project.write(
        {"more.sql": f"CREATE CATALOG more WITH ('type' = 'paimon', 'warehouse' = 's3://absent/p', {options})"}
    )
    assert "There is no bucket `absent`" in project.refusal("apply", "--yes")["message"]
    sink = (
        "CREATE TABLE out_there (k INT) WITH ('connector' = 'filesystem', 'path' = 's3://absent/t', 'format' = 'json');"
    )
    project.write({"more.sql": f"{sink} INSERT INTO out_there TABLE events"})
    assert "There is no bucket `absent`" in project.refusal("apply", "--yes")["message"]
    assert cluster.get(f"/jobs/{first}")["state"] == "RUNNING"

    assert verdicts(project.write({"more.sql": ""}).apply()) == [("counting", "exact")]
    assert list(minio.bucket.glob(f"state/{first}/savepoint-*/_metadata"))
    project.run("sql", "INSERT INTO events VALUES (1)")
    project.expect_rows("TABLE lake.d.counts", [(1, 3)])

    cluster.stop()  # it forgets the job, whose checkpoint must then be found in the bucket
    cluster.start()
    assert project.job("counting")["state"] == "INTERRUPTED"
    project.apply()
    project.run("sql", "INSERT INTO events VALUES (1)")
    project.expect_rows("TABLE lake.d.counts", [(1, 4)])
