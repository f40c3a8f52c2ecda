"""A metastore, HDFS, Kafka and HBase that ask for Kerberos, and a cluster whose savepoints are on that HDFS."""

import shutil
from textwrap import dedent

import pytest
from hadoop_cluster import hadoop_cluster, realm
from hadoop_cluster.projects import InstalledCommand, inline
from hadoop_cluster.servers import (
    ClusterOnHdfs,
    SecuredBroker,
    SecuredHBase,
    SecuredMetastore,
    add_to_site_file,
    keytab_login,
)
from support import BLACKHOLE, EVERY_HAZARD, kafka, running, verdicts

from onceql.catalogs.site_files import write_site_file

SASL = "'properties.security.protocol' = 'SASL_PLAINTEXT', 'properties.sasl.kerberos.service.name' = 'kafka'"
QUICK_CHECKPOINTS = 'set = { "execution.checkpointing.interval" = "2 s" }'


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("kerberos")


@pytest.fixture(scope="module")
def kdc(home):
    with realm(home) as made:
        yield made


@pytest.fixture(scope="module")
def hadoop(home, kdc):
    with hadoop_cluster(home, kdc, yarn=False) as made:
        yield made


@pytest.fixture(scope="module")
def metastore(home, hadoop, kdc):
    with running(SecuredMetastore(home / "metastore", hadoop, kdc)) as made:
        yield made


@pytest.fixture(scope="module")
def broker(home, hadoop, kdc):
    with running(SecuredBroker(home / "kafka", hadoop, kdc)) as made:
        yield made


@pytest.fixture(scope="module")
def cluster(home, hadoop, kdc):
    with running(ClusterOnHdfs(home / "cluster", hadoop, kdc)) as made:
        yield made


@pytest.fixture
def project(tmp_path):
    return InstalledCommand(tmp_path / "project")


def by_keytab(hadoop):
    return f"kerberos = {inline(principal=hadoop.principal, keytab=hadoop.keytab, krb5_conf=hadoop.krb5_conf)}"


def site_files(folder):
    return f'hadoop_conf_dir = "{folder}"'


def on_cluster(cluster, hadoop):
    return f'flink = "{cluster.url}"', f'savepoints = "{hadoop.url}/onceql/savepoints"', QUICK_CHECKPOINTS


def hive(folder):
    return f"CREATE CATALOG hive WITH ('type' = 'hive', 'hive-conf-dir' = '{folder}');"


def topic(name, broker, more=""):
    return f"CREATE TABLE {name} (k INT) {kafka(name, broker.address).removesuffix(')')}, {SASL}{more});"


def test_a_keytab_opens_the_metastore_and_hdfs(project, hadoop, metastore):
    sql = f"""
        {hive(metastore.conf_dir)}
        CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = 'hdfs:///onceql/lake');
        CREATE DATABASE hive.shop; CREATE TABLE hive.shop.orders (i INT) WITH ('connector' = 'hive');
        CREATE DATABASE lake.shop; CREATE TABLE lake.shop.totals (i INT);
    """
    project.configure(by_keytab(hadoop), site_files(hadoop.conf_dir)).write({"tables.sql": sql}).apply()
    owners = hadoop.files("/onceql")
    assert owners["/onceql/hive/shop.db/orders"] == owners["/onceql/lake/shop.db/totals/schema/schema-0"] == "ann"


@pytest.mark.long
def test_a_ticket_opens_every_kind_of_catalog(project, hadoop, metastore, kdc):
    """One folder has all the site files, as on a Cloudera gateway, and the stand-in must take none for its own."""
    folder = shutil.copytree(hadoop.conf_dir, project.root / "conf")
    shutil.copy(metastore.conf_dir / "hive-site.xml", folder)
    catalogs = {
        "paimon_ms": f"'type' = 'paimon', 'metastore' = 'hive', 'hive-conf-dir' = '{folder}'",
        "ice_ms": f"'type' = 'iceberg', 'hive-conf-dir' = '{folder}'",
        "ice_files": "'type' = 'iceberg', 'catalog-type' = 'hadoop'",
    }
    sql = f"{hive(folder)} CREATE DATABASE hive.plain; CREATE TABLE hive.plain.t (i INT) WITH ('connector' = 'hive');"
    for name, options in catalogs.items():
        sql += f"CREATE CATALOG {name} WITH ({options}, 'warehouse' = '{hadoop.url}/onceql/{name}');"
        sql += f"CREATE DATABASE {name}.{name}; CREATE TABLE {name}.{name}.t (i INT);"
    project.variables = {"KRB5CCNAME": f"FILE:{kdc.ticket_cache('ann')}", "KRB5_CONFIG": str(kdc.krb5_conf)}
    project.configure("kerberos = {}", site_files("conf")).write({"tables.sql": sql}).apply()
    project.write({"tables.sql": sql.replace("(i INT)", "(i INT, j INT)")}).apply()
    project.assert_nothing_to_do()
    for name in catalogs:
        assert set(hadoop.files(f"/onceql/{name}").values()) == {"ann"}

    program = """
        import sys
        from onceql import Workspace
        for _ in range(2):  # the second stand-in is made after the login
            print(len(Workspace(sys.argv[1], "team").plan().changes))
    """
    assert project.python(dedent(program)).split() == ["0", "0"]


@pytest.mark.long
def test_servers_that_ask_for_a_login_which_is_not_set(project, hadoop, metastore, kdc):
    def refusal(sql, *settings):
        found = project.configure(*settings).write({"c.sql": sql}).refusal("plan")
        return f"{found['message']} {found['fix']}"

    lake = f"CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '{hadoop.url}/onceql/refused');"
    for said in (refusal(lake), refusal(lake, site_files(hadoop.conf_dir)), refusal(hive(metastore.conf_dir))):
        assert "asks for Kerberos, and the environment has no `kerberos`" in said

    write_site_file(site := project.root / "conf/hive-site.xml", {"hive.metastore.uris": metastore.uri})
    assert "set hive.metastore.sasl.enabled" in refusal(hive(site.parent), by_keytab(hadoop))
    add_to_site_file(
        site, {"hive.metastore.sasl.enabled": "true", "hive.metastore.kerberos.principal": f"x/localhost@{kdc.name}"}
    )
    assert "server's principal" in refusal(hive(site.parent), by_keytab(hadoop))


@pytest.mark.long
@pytest.mark.every_flink
def test_a_keytab_login_outlives_its_ticket(project, hadoop, kdc):
    keytab = kdc.keytab("brief")
    kdc.run("kadmin.local", "modify_principal", "-maxlife", "6 seconds", "brief")
    folder = shutil.copytree(hadoop.conf_dir, project.root / "conf")
    add_to_site_file(folder / "core-site.xml", {"hadoop.kerberos.min.seconds.before.relogin": 1})
    project.configure(
        f"kerberos = {inline(principal='brief', keytab=keytab, krb5_conf=kdc.krb5_conf)}", site_files("conf")
    )
    program = f"""
        import sys
        from pathlib import Path
        from tenacity import Retrying, retry_if_result, stop_after_delay, wait_fixed
        from onceql.environment.environment import Environment
        from onceql.flink import s3
        from onceql.flink.jvm import java
        from onceql.model.progress import Progress

        environment = Environment(Path(sys.argv[1]), "team", Progress(), {{}})
        path = java("org.apache.flink.core.fs.Path")
        path("file:///").getFileSystem()  # with no Hadoop yet, as in a check
        environment.log_in()
        log = Path("{kdc.folder}/kdc.log")
        waiting = Retrying(retry=retry_if_result(bool), stop=stop_after_delay(60), wait=wait_fixed(0.2))
        waiting(lambda: sum("ISSUE" in line and "brief@" in line for line in log.read_text().splitlines()) < 3)
        print(path("hdfs:///onceql").getFileSystem().exists(path("hdfs:///onceql")))
        s3.use_here({{}}, environment.jars)  # as each session does, and Flink then forgets its file systems
        print(path("hdfs:///onceql").getFileSystem().exists(path("hdfs:///onceql")))
    """
    assert project.python(dedent(program)).split() == ["True", "True"]


@pytest.mark.long
def test_a_job_from_kafka_to_hdfs_is_upgraded_and_an_expired_ticket_stops_nothing(
    project, hadoop, metastore, broker, cluster, kdc
):
    broker.create_topics(["events", "copies"])
    tables = f"""
        {hive(metastore.conf_dir)} {topic("events", broker)} {topic("copies", broker)}
        CREATE CATALOG lake WITH ('type' = 'paimon', 'warehouse' = '{hadoop.url}/onceql/counting');
        CREATE DATABASE lake.d; CREATE TABLE lake.d.counts (k INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH ('bucket' = '1');
        CREATE DATABASE hive.d; CREATE TABLE hive.d.kept (k INT) WITH ('connector' = 'hive');
    """
    job = """
        BEGIN STATEMENT SET;
        INSERT INTO lake.d.counts SELECT k, COUNT(*) FROM events WHERE k IS NOT NULL GROUP BY k;
        INSERT INTO copies TABLE events;
        END;
    """
    common = *on_cluster(cluster, hadoop), site_files(hadoop.conf_dir)
    project.configure(*common, by_keytab(hadoop)).write({"tables.sql": tables, "counting.sql": job}).apply()
    project.run("sql", "INSERT INTO events VALUES (1), (1)")
    project.expect_rows("TABLE lake.d.counts", [(1, 2)])
    before = project.job("counting")["id"]

    project.configure(*common, f"kerberos = {inline(krb5_conf=kdc.krb5_conf)}")
    project.write({"counting.sql": f"SET 'parallelism.default' = '2'; {job}"})
    project.variables["KRB5CCNAME"] = str(kdc.expired_ticket_cache("ann"))
    refusal = project.refusal("apply", "--yes")
    assert "has expired" in refusal["message"]
    assert "kinit" in refusal["fix"]
    assert cluster.get(f"/jobs/{before}")["state"] == "RUNNING"

    project.variables["KRB5CCNAME"] = str(kdc.ticket_cache("ann"))
    assert verdicts(project.apply()) == [("counting", "exact")]
    assert any("/savepoint-" in path and path.endswith("/_metadata") for path in hadoop.files("/onceql/savepoints"))
    project.run("sql", "INSERT INTO events VALUES (1)")
    project.expect_rows("TABLE lake.d.counts", [(1, 3)])
    project.run("sql", "INSERT INTO hive.d.kept TABLE copies")
    assert project.rows("TABLE hive.d.kept") == [(1,)] * 3
    assert all(sink["equal"] for job in project.json("audit")["jobs"] for sink in job["sinks"])
    project.apply("--rebuild", "counting", *EVERY_HAZARD)
    project.expect_rows("TABLE lake.d.counts", [(1, 3)])
    project.run("job", "stop", "counting")


@pytest.mark.long
def test_a_kafka_table_with_a_login_of_its_own(project, hadoop, broker, cluster, kdc):
    def with_keytab(file):
        login = f", 'properties.sasl.jaas.config' = '{keytab_login(hadoop.principal, file)}'" if file else ""
        return project.write({"tables.sql": f"{topic('own', broker, login)} CREATE TABLE gone (k INT) {BLACKHOLE};"})

    broker.create_topics(["own"])
    project.variables["KRB5_CONFIG"] = str(kdc.krb5_conf)
    project.configure(*on_cluster(cluster, hadoop)).write({"job.sql": "INSERT INTO gone TABLE own"})
    assert [job["name"] for job in with_keytab(hadoop.keytab).json("plan")["jobs"]] == ["job"]
    assert "finds no key on this machine" in with_keytab("/only/on/the/cluster").refusal("plan")["message"]
    assert "has no `kerberos`" in with_keytab(None).refusal("plan")["message"]


@pytest.mark.long
def test_hbase(project, hadoop, cluster, kdc, tmp_path):
    with running(SecuredHBase(tmp_path / "hbase", hadoop, kdc)) as hbase:
        options = "".join(f", 'properties.{key}' = '{value}'" for key, value in hbase.client_settings.items())
        tables = f"""
            CREATE TABLE made (k INT) WITH ('connector' = 'datagen', 'fields.k.min' = '7', 'fields.k.max' = '7', 'rows-per-second' = '1');
            CREATE TABLE cells (k INT PRIMARY KEY NOT ENFORCED, f ROW<v INT>)
              WITH ('connector' = 'hbase-2.2', 'table-name' = 'cells', 'zookeeper.quorum' = '{hbase.address}' {options});
        """
        project.write({"tables.sql": tables, "filling.sql": "INSERT INTO cells SELECT k, ROW(k) FROM made"})
        assert "has no `kerberos`" in project.configure(*on_cluster(cluster, hadoop)).refusal("plan")["message"]
        project.configure(*on_cluster(cluster, hadoop), by_keytab(hadoop))
        assert "HBase has no table `cells`" in project.refusal("plan")["message"]
        assert "hbase.security.authentication" in str(
            project.write({"tables.sql": tables.replace(options, "")}).refusal("plan")
        )
        project.write({"tables.sql": tables})

        program = f"""
            import sys
            from pathlib import Path
            from onceql.connectors.hbase.server import HBaseServer
            from onceql.environment.environment import Environment
            from onceql.model.progress import Progress

            (environment := Environment(Path(sys.argv[1]), "team", Progress(), {{}})).log_in()
            HBaseServer(Path("{hbase.folder}"), environment.jars).create_tables({{"cells": ["f"]}})
        """
        write_site_file(project.root / "conf/hbase-site.xml", hbase.client_settings)
        project.configure(*on_cluster(cluster, hadoop), by_keytab(hadoop), site_files("conf")).python(dedent(program))
        project.apply()
        project.expect_rows("SELECT k, f.v FROM cells", [(7, 7)])
        project.run("job", "stop", "filling")


@pytest.mark.long
def test_a_cluster_that_has_no_login_to_hdfs(project, hadoop, kdc, tmp_path):
    cluster = ClusterOnHdfs(tmp_path / "cluster", hadoop, kdc)
    cluster.logs_in = False
    with running(cluster):
        job = f"CREATE TABLE gone (k INT) {BLACKHOLE}; INSERT INTO gone VALUES (1)"
        refusal = project.configure(*on_cluster(cluster, hadoop)).write({"job.sql": job}).refusal("apply", "--yes")
    assert "the cluster has no login" in refusal["message"]
