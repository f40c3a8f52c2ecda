"""A Hive metastore. It holds Hive's own tables, and descriptions of generic ones."""

import json
import uuid
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import quote

from onceql.catalogs.base import OWNER, OpenCatalog
from onceql.catalogs.file_moves import Files
from onceql.catalogs.history import DataFile
from onceql.catalogs.hive import descriptions, limits, opening
from onceql.catalogs.hive.files import data_files
from onceql.catalogs.hive.storage import (
    LOCATION,
    SERDE_PROPERTY,
    before_translation,
    is_declared_external,
    is_storage_option,
    storage_options,
    unusual_storage_keys,
)
from onceql.catalogs.metastore import client, moves, tables
from onceql.catalogs.site_files import write_site_file
from onceql.catalogs.table_secrets import Revealed, reveal_to_factory
from onceql.flink.ddl import create_sql
from onceql.flink.definitions import object_path, relation_of
from onceql.flink.errors import FlinkError, flink_errors
from onceql.flink.jvm import Java, java
from onceql.flink.session import Session
from onceql.flink.versions.reflection import private_method
from onceql.jars.cache import JarCache
from onceql.model.column_edits import ColumnEdits
from onceql.model.findings import Finding, did_you_mean, error
from onceql.model.moves import Move
from onceql.model.names import Name
from onceql.model.objects import Catalog, Column, Database, Definition, Options, Table, View
from onceql.model.plan import LiveObject

_OPTIONS = ("type", "default-database", "hive-conf-dir", "hadoop-conf-dir", "hive-version", "property-version")
_DROPPED = "onceql.dropped-columns"  # with the table, since it is its files that still hold them
BOOKKEEPING = {
    *("transient_lastDdlTime", "last_modified_by", "last_modified_time", "bucketing_version", "COLUMN_STATS_ACCURATE"),
    *("numFiles", "numPartitions", "numRows", "rawDataSize", "totalSize", "gravitino.identifier", OWNER, _DROPPED),
    *("numFilesErasureCoded", "onceql.not-null"),
}
_ITEM_DELIMITER = "collection.delim"
_READ_BY_FLINK = ("sink.", "streaming-source.", "lookup.", "partition.")


class HiveCatalog(OpenCatalog):
    """Tables are altered in the metastore directly: any ALTER through Flink resets the storage format to text."""

    uses_hadoop = True

    @classmethod
    def for_stock_flink(cls, catalog: Catalog, made_folder: Callable[[], Path]) -> Catalog:
        """Flink's own takes the metastore's settings from a file alone."""
        site = {key: value for key, value in catalog.options.items() if key.startswith("hive.")}
        options = {key: value for key, value in catalog.options.items() if key not in site}
        if site and "hive-conf-dir" not in options:
            options["hive-conf-dir"] = str(conf := made_folder() / "hive-conf" / quote(catalog.name.catalog, safe=""))
            write_site_file(conf / "hive-site.xml", site)
        return replace(catalog, options=options)

    @classmethod
    def metastore_settings(cls, options: Options) -> Java:
        settings = [key for key in options if key.startswith("hive.") or key in client.FOR_HIVE_2]
        if unknown := sorted(options.keys() - {*_OPTIONS, *settings}):
            fix = did_you_mean(unknown[0], _OPTIONS) or "remove it. The metastore's own settings start with `hive.`."
            raise error("option", f"A Hive catalog has no option `{unknown[0]}`.", fix)
        conf = client.settings_in(options.get("hive-conf-dir"), options.get("hadoop-conf-dir"))
        for key in settings:  # as Gravitino's catalogs give them
            conf.set(key, options[key])
        return conf

    def _connect(self, definition: Catalog) -> Java:
        self._ahead: dict[Name, Java] = {}
        return opening.flink_catalog(definition, self.metastore_settings(definition.options))

    @cached_property
    def _client(self) -> Java:
        return opening.client_of(self.flink)

    @property
    def metastore_uris(self) -> str:
        return str(self.flink.getHiveConf().get("hive.metastore.uris"))

    def equip(self, session: Session, tables: Collection[Name], revealed: Revealed, jars: JarCache) -> None:
        on_local_disk = any((self.folder_of(name) or "").startswith("file:") for name in tables)
        if not (revealed or on_local_disk):
            return
        conf = java("org.apache.hadoop.hive.conf.HiveConf")(self.flink.getHiveConf())
        client.ship_hook(session, jars)
        if on_local_disk:
            client.list_local_files_safely(conf)
        # The code that writes and parses a table's files takes its properties from the metastore's client.
        if properties := {pair: value for pair, value in revealed.items() if not pair[0].startswith(_READ_BY_FLINK)}:
            client.reveal_through(conf, properties)
        factory = java("org.apache.flink.connectors.hive.HiveDynamicTableFactory")(conf)
        reveal_to_factory(session, self.definition.name.catalog, factory, revealed)

    def as_held(self, table: Table) -> Table:
        return limits.as_held(table)

    def after_alters(self, table: Table) -> Table:
        """As in Hive itself, an added column goes ahead of the partition keys."""
        if table.generic:
            return table
        return replace(table, columns=tuple(sorted(table.columns, key=lambda c: c.name in table.partition_keys)))

    def without_bookkeeping(self, table: Table) -> Table:
        return replace(table, options={key: value for key, value in table.options.items() if key not in BOOKKEEPING})

    def refusals(self, old: Table, new: Table) -> Iterator[Finding]:
        return limits.refusals(old, new)

    def read_ahead(self, relations: Collection[Name]) -> None:
        with flink_errors():
            self._ahead = descriptions.records_of(relations, self.definition, self.flink) if relations else {}

    def foreseen(self, session: Session, table: Table) -> LiveObject | None:
        if not table.generic or tables.table_in(self._client, table.name):  # of another catalog on this metastore
            return None
        raw = self._described(session, table, None)
        return self._description(session, raw, table) if tables.keeps_verbatim(raw) else None

    def read(self, session: Session, declared: Definition) -> LiveObject | None:
        if not isinstance(declared, Table | View):
            return super().read(session, declared)
        ahead = self._ahead.pop(declared.name, None)
        raw = ahead or tables.table_in(self._client, declared.name)
        if raw and tables.is_description(raw):
            resolve = partial(self._description, session, raw, declared)
            return descriptions.resolved(declared, raw, resolve) if ahead else resolve()
        if not raw or not (held := super().read(session, declared)):
            return None
        found = held.definition
        if isinstance(found, Table) and not found.generic:
            wanted = declared.options if isinstance(declared, Table) else {}
            options = before_translation(raw, found.options, wanted)
            options |= storage_options(raw, wanted, self.flink.getHiveConf().get("hive.default.fileformat"))
            dropped = tuple(Column(*fields) for fields in json.loads(options.get(_DROPPED, "[]")))
            found = self.without_bookkeeping(
                replace(found, options=dict(sorted(options.items())), dropped_columns=dropped)
            )
        return LiveObject(found, raw.getParameters().get(OWNER))

    def _description(self, session: Session, raw: Java, declared: Table | View) -> LiveObject:
        """As Flink's `getTable` would give it, less another call to the metastore."""
        with flink_errors():
            stored = self._instantiate.invoke(self.flink, raw)
        return LiveObject(relation_of(session, stored, declared), raw.getParameters().get(OWNER))

    @cached_property
    def _instantiate(self) -> Java:
        record = java("org.apache.hadoop.hive.metastore.api.Table")
        return private_method(self.flink, "instantiateCatalogTable", record)

    def describe(self, session: Session, listed: Definition) -> Definition | None:
        raw = tables.table_in(self._client, listed.name) if isinstance(listed, Table) else None
        if raw is None:
            return super().describe(session, listed)
        is_iceberg = str(raw.getParameters().get("table_type")).lower() == "iceberg"
        if is_iceberg or "paimon" in str(raw.getParameters().get("storage_handler")):
            return None
        if raw.getParameters().get("storage_handler"):
            raise error("cannot-hold", "It has a storage handler, which only Hive itself can use.")
        asked = dict.fromkeys(unusual_storage_keys(raw, tables.keeps_folder(self._client, listed.name)), "")
        return super().describe(session, Table(listed.name, (), asked))

    def folder_of(self, name: Name) -> str | None:
        return tables.folder_of(self._client, name)

    def default_folder(self, name: Name) -> str | None:
        return tables.default_folder(self._client, name, self.flink.getHiveConf().get("hive.metastore.warehouse.dir"))

    def folders(self) -> dict[Name, str]:
        return tables.folders(self._client, self.definition.name.catalog)

    def keeps_folder(self, table: Table) -> bool:
        return not table.generic and tables.keeps_folder(self._client, table.name)

    def has_rows(self, table: Table) -> bool:
        folder = self.folder_of(table.name) or table.options.get(LOCATION) or self.default_folder(table.name)
        return any(data_files(folder, self.flink.getHiveConf())) or tables.has_partitions(self._client, table.name)

    def data_files(self, name: Name) -> list[DataFile]:
        return list(data_files(self.folder_of(name), self.flink.getHiveConf()))

    def create(self, session: Session, definition: Definition, owner: str | None) -> None:
        try:
            self._create(session, definition, owner, None)
        except FlinkError as failure:
            if "Default location is not available" not in str(failure):
                raise
            # Hive 4 takes a folder that is there, such as that of a dropped generic table, only if it is named.
            self._create(session, definition, owner, self.default_folder(definition.name))

    def _create(self, session: Session, definition: Definition, owner: str | None, folder: str | None) -> None:
        if isinstance(definition, Table) and not definition.generic:
            added = {key: value for key, value in ((OWNER, owner), (LOCATION, folder)) if value}
            marked = replace(definition, options={**definition.options, **added})
            # No two keys in a whole metastore may have one name, and Flink names a key after its columns.
            session.execute(create_sql(marked, key_name=f"pk_{uuid.uuid4().hex}"))
            self._spell_delimiter_for_hive_3(definition)
        elif isinstance(definition, Table | View):
            # Flink would take a mark among the options for one of the connector's.
            described = self._described(session, definition, owner)
            with flink_errors():
                described.getSd().setLocation(folder)
                self._client.createTable(described)
        else:
            super().create(session, definition, owner)

    def _spell_delimiter_for_hive_3(self, table: Table) -> None:
        """Flink stores it under Hive 2's misspelt key, which Hive 3's code for the files passes over."""
        if (delimiter := table.options.get(SERDE_PROPERTY + _ITEM_DELIMITER)) is not None:
            raw = self._existing(table.name)
            raw.getSd().getSerdeInfo().getParameters().put(_ITEM_DELIMITER, delimiter)
            self._save(table.name, raw)

    def alter(self, session: Session, old: Definition, new: Definition, owner: str | None) -> None:
        if isinstance(old, Database) and isinstance(new, Database):
            tables.alter_database(self._client, old, new)
        elif isinstance(old, Table) and isinstance(new, Table) and not new.generic:
            self._alter_own_table(session, old, new)
        elif isinstance(new, Table | View):
            raw, described = self._existing(new.name), self._described(session, new, owner)
            others = {
                k: v for k, v in dict(raw.getParameters()).items() if not k.startswith("flink.") and k != "is_generic"
            }
            raw.setParameters(java("java.util.HashMap")(others | dict(described.getParameters())))
            raw.setViewOriginalText(described.getViewOriginalText())
            raw.setViewExpandedText(described.getViewExpandedText())
            self._save(new.name, raw)
        else:
            super().alter(session, old, new, owner)

    def mark(self, session: Session, relation: Table | View, owner: str) -> None:
        tables.set_parameter(self._client, relation.name, OWNER, owner)

    def prepare_rename(self, old: Name, new: Name) -> tuple[str, str] | None:
        if folders := moves.folders_of_rename(self._client, old, new):
            with suppress(FlinkError):  # only the metastore may reach that file system
                self._files(folders[1]).make_way(folders[1])
        return folders

    def rename(self, old: Name, new: Name) -> None:
        moves.rename(self._client, old, new)

    def is_halfway(self, move: Move) -> bool:
        try:
            return moves.is_halfway(self._client, self._files(move.source_folder), move)
        except FlinkError as failure:
            if tables.folder_of(self._client, move.target):
                return False  # the metastore has seen it through
            message = f"{move.table.name} may be halfway to {move.target_folder}, which can't be looked at: {failure}"
            fix = "let this machine reach that file system, with its jars under `jars`, and apply again."
            raise error("move", message, fix) from failure

    def finish(self, move: Move) -> None:
        moves.finish(self._client, self._files(move.source_folder), move)

    def _files(self, folder: str) -> Files:
        return Files.of_hadoop(folder, self.flink.getHiveConf())

    def drop(self, definition: Definition) -> None:
        if isinstance(definition, Table | View):
            # A generic table has no files, but may have been given a folder that others have put theirs in.
            with_files = isinstance(definition, Table) and not (
                definition.generic or is_declared_external(definition.options)
            )
            with flink_errors():
                self._client.dropTable(definition.name.database, definition.name.object, with_files, True)
        elif isinstance(definition, Database):
            tables.drop_database_if_empty(self._client, definition.name)
        else:
            super().drop(definition)

    def _alter_own_table(self, session: Session, old: Table, new: Table) -> None:
        raw, columns = self._existing(new.name), self._described(session, new, None).getSd().getCols()
        comments = {column.getName(): column.getComment() for column in raw.getSd().getCols()}
        for column in columns:  # Flink can't see those that Hive's users wrote
            column.setComment(comments.get(column.getName()))
        raw.getSd().setCols(columns)
        parameters = raw.getParameters()
        for key in (*old.options, "comment"):
            parameters.remove(key)
        parameters.putAll({k: v for k, v in new.options.items() if k != "connector" and not is_storage_option(k)})
        if (dropped := ColumnEdits.between(old, new).still_in_files(old)) or old.dropped_columns:
            parameters.put(_DROPPED, json.dumps([(column.name, column.type) for column in dropped]))
        if new.comment:
            parameters.put("comment", new.comment)
        self._save(new.name, raw, partitions_too=True)

    def _described(self, session: Session, relation: Table | View, owner: str | None) -> Java:
        """The metastore's record of it, as Flink would write it."""
        parsed = self._parsed(session, relation)
        with session.acting():
            resolved = session.catalog_manager.resolveCatalogBaseTable(parsed)  # Flink 1.17's parser leaves that undone
            raw = opening.record_of(object_path(relation.name), resolved, self.flink.getHiveConf())
            if owner:
                raw.getParameters().put(OWNER, owner)
            return raw

    def _existing(self, name: Name) -> Java:
        with flink_errors():
            return self._client.getTable(name.database, name.object)

    def _save(self, name: Name, raw: Java, partitions_too: bool = False) -> None:
        with flink_errors():
            self._client.alter_table(name.database, name.object, raw, partitions_too)
