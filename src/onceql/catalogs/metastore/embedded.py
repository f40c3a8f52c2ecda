"""The metastore of the stand-ins. A JVM can embed only one, so each is a new catalog (in Hive's sense) within it."""

import os
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from onceql.catalogs.metastore.client import settings_in
from onceql.catalogs.metastore.derby import metastore_settings
from onceql.catalogs.site_files import write_site_file
from onceql.flink.errors import flink_errors
from onceql.flink.jvm import Java, java
from onceql.model.objects import Options

_CLIENT = "org.apache.hadoop.hive.metastore.HiveMetaStoreClient"


@dataclass
class _Made:
    settings: Java = None  # a HiveConf by which to create and drop them. Making one takes long.
    folders: dict[str, Path] = field(default_factory=dict)  # by the name of each catalog


_made = _Made()


def fresh_metastore(parent: Path) -> Options:
    """Return the options of a catalog that reach it. It is spent once `parent` is deleted."""
    name = f"stand_in_{uuid.uuid4().hex}"
    folder = parent / name
    settings = metastore_settings("jdbc:derby:memory:onceql;create=true", folder)
    with flink_errors():
        java("java.lang.System").setProperty("derby.stream.error.file", os.devnull)
        # HiveConf turns schema creation off unless it sees this before it reads any file.
        java("java.lang.System").setProperty("hive.metastore.schema.verification", "false")
        write_site_file(folder / "core-site.xml", {})
        if _made.settings is None:
            write_site_file(folder / "hive-site.xml", settings)
            _made.settings = settings_in(str(folder), str(folder))
            for key, value in settings.items():  # Hadoop may read its files again, when they are gone
                _made.settings.set(key, value)
        with closing(java(_CLIENT)(_made.settings)) as client:
            client.createCatalog(java("org.apache.hadoop.hive.metastore.api.Catalog")(name, f"file:{folder}"))
    _made.folders[name] = folder
    write_site_file(folder / "hive-site.xml", settings | {"metastore.catalog.default": name})
    return {"hive-conf-dir": str(folder), "hadoop-conf-dir": str(folder)}


def spent_metastores() -> list[str]:
    return [name for name, folder in _made.folders.items() if not folder.exists()]


def clear_spent_metastores() -> Iterator[None]:
    """Free their memory, one object at each step. It may be left at any step."""
    for name in reversed(spent_metastores()):
        with flink_errors(), closing(java(_CLIENT)(_made.settings)) as client:
            for database in client.getAllDatabases(name):
                for table in client.getAllTables(name, database):
                    client.dropTable(name, database, table, False, True, False)
                    yield
                if database != "default":  # that goes with its catalog
                    client.dropDatabase(name, database, False, True, True)
            for function in client.getFunctions(name, "default", "*"):
                client.dropFunction(name, "default", function)
            client.dropCatalog(name)
        del _made.folders[name]
        yield
