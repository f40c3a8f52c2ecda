"""The other servers of a team that has Kerberos. Each takes the `HadoopCluster` and its realm."""

import os
from pathlib import Path
from xml.etree import ElementTree

from stock_cluster import StockCluster

from hadoop_cluster.jars import client_classpath
from onceql.catalogs.site_files import write_site_file
from onceql.connectors.hbase.server import HBaseServer
from onceql.connectors.hive.server import Metastore
from onceql.connectors.kafka.server import KafkaServer
from onceql.flink.java_choice import library_of
from onceql.jars.cache import JarCache
from onceql.sandbox.servers.files import read_json, write_json

_CLASSPATH = "-Djava.class.path="


def add_to_site_file(file, settings):
    entries = ElementTree.parse(file).getroot() if file.exists() else ()
    write_site_file(file, {entry.findtext("name"): entry.findtext("value") for entry in entries} | settings)


def keytab_login(principal, keytab):
    """As `sasl.jaas.config` takes it."""
    options = f'useKeyTab=true storeKey=true keyTab="{keytab}" principal="{principal}"'
    return f"com.sun.security.auth.module.Krb5LoginModule required {options};"


class _InRealm:
    """It runs on the full Java."""

    def __init__(self, folder, hadoop, realm, **more):
        super().__init__(folder, JarCache.of_user(), **more)
        self._hadoop, self._realm = hadoop, realm

    def _more_classes(self):
        return []

    def _command(self, process):
        command = super()._command(process)
        at = next(index for index, word in enumerate(command) if word.startswith(_CLASSPATH))
        command[at] = os.pathsep.join([command[at], *map(str, self._more_classes())])
        command[at:at] = f"-Djava.security.krb5.conf={self._realm.krb5_conf}", "-Dsun.security.krb5.rcache=none"
        return self._on_java(command, self._hadoop.java_home)

    def _on_java(self, command, home):
        return [str(home / "bin/java"), *command[1:]]


class SecuredMetastore(_InRealm, Metastore):
    """Its warehouse is on HDFS."""

    def _configure(self):
        super()._configure()
        principal = f"hadoop/localhost@{self._realm.name}"
        for_all = {"hive.metastore.warehouse.dir": f"{self._hadoop.url}/onceql/hive"}
        own = {
            "metastore.kerberos.principal": principal,
            "metastore.kerberos.keytab.file": str(self._realm.keytab(principal)),
            "fs.permissions.umask-mode": "000",  # so that users can write to the warehouse that it makes
        }
        write_json(self.folder / "server.json", read_json(self.folder / "server.json") | for_all | own)
        clients = {"hive.metastore.sasl.enabled": "true", "hive.metastore.kerberos.principal": principal}
        add_to_site_file(self.conf_dir / "hive-site.xml", for_all | clients)

    def _more_classes(self):
        return [self._hadoop.conf_dir]

    def _on_java(self, command, home):
        return [*command[:2], str(Path(__file__).with_name("metastore_main.py")), str(library_of(home)), *command[4:]]


class SecuredBroker(_InRealm, KafkaServer):
    """Its `address` takes only GSSAPI. The tests' own Java has none, and so they have a port of their own."""

    _layout = {"kafka": ("client", "controller", "open")}  # noqa: RUF012

    @property
    def client_settings(self):
        return {"bootstrap.servers": f"127.0.0.1:{self._ports['open']}"}

    def _settings(self):
        settings, principal = super()._settings(), f"kafka/localhost@{self._realm.name}"
        return settings | {
            "listeners": f"SASL_{settings['listeners']},PLAINTEXT://{self.client_settings['bootstrap.servers']}",
            "listener.security.protocol.map": "SASL_PLAINTEXT:SASL_PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "sasl.kerberos.service.name": "kafka",
            "listener.name.sasl_plaintext.gssapi.sasl.jaas.config": keytab_login(
                principal, self._realm.keytab(principal)
            ),
        }


class SecuredHBase(_InRealm, HBaseServer):
    @property
    def client_settings(self):
        principals = (f"hbase.{role}.kerberos.principal" for role in ("master", "regionserver"))
        return {"hbase.security.authentication": "kerberos", **dict.fromkeys(principals, self._principal)}

    @property
    def _principal(self):
        return f"hbase/localhost@{self._realm.name}"

    def _configure(self):
        super()._configure()
        keytabs = (f"hbase.{role}.keytab.file" for role in ("master", "regionserver"))
        own = dict.fromkeys(keytabs, self._realm.keytab(self._principal))
        add_to_site_file(self.folder / "conf/hbase-site.xml", self.client_settings | own)
        write_site_file(self.folder / "conf/core-site.xml", {"hadoop.security.authentication": "kerberos"})


class ClusterOnHdfs(_InRealm, StockCluster):
    """It has Hadoop on its classpath, and logs in as the ordinary user."""

    logs_in = True

    def _more_classes(self):
        return [self._hadoop.conf_dir, *client_classpath()]

    def _settings(self):
        login = {"keytab": str(self._hadoop.keytab), "principal": self._hadoop.principal, "contexts": "KafkaClient"}
        if not self.logs_in:
            login = {"use-ticket-cache": False}
        return {f"security.kerberos.login.{key}": value for key, value in login.items()} | super()._settings()
