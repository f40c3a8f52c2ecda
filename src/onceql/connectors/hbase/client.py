"""What an HBase table's server holds."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from onceql.flink.errors import FlinkError, flink_errors
from onceql.flink.jvm import Java, java
from onceql.model.findings import error
from onceql.model.objects import Options, Table

_AUTHENTICATION = "hbase.security.authentication"
_PATIENCE = {
    "hbase.client.retries.number": "2",
    "zookeeper.recovery.retry": "1",
    "hbase.rpc.timeout": "10000",
    "hbase.client.operation.timeout": "15000",
}


def families_of(table: Table) -> list[str]:
    return [column.name for column in table.physical_columns if column.type.startswith("ROW")]


def families_in(options: Options) -> set[str] | None:
    """None if it has no such table."""
    with _connected(options) as (connection, name), closing(connection.getAdmin()) as admin:
        if not admin.tableExists(name):
            return None
        return {str(family.getNameAsString()) for family in admin.getDescriptor(name).getColumnFamilies()}


def has_rows(table: Table) -> bool:
    """In the families that it declares."""
    families = set(families_of(table)) & (families_in(table.options) or set())
    if not families:
        return False
    with _connected(table.options) as (connection, name), closing(connection.getTable(name)) as opened:
        scan = java("org.apache.hadoop.hbase.client.Scan")().setOneRowLimit()
        for family in families:
            scan.addFamily(family.encode())
        with closing(opened.getScanner(scan)) as rows:
            return rows.next() is not None


@contextmanager
def _connected(options: Options) -> Iterator[tuple[Java, Java]]:
    """Also gives the table's name."""
    given = {key.removeprefix("properties."): value for key, value in options.items() if key.startswith("properties.")}
    short = {"zookeeper.quorum": "hbase.zookeeper.quorum", "zookeeper.znode.parent": "zookeeper.znode.parent"}
    given |= {full: options[key] for key, full in short.items() if key in options}
    try:
        with flink_errors():
            settings = java("org.apache.hadoop.hbase.HBaseConfiguration").create()
            for key, value in (given | _PATIENCE).items():
                settings.set(key, value)
            name = java("org.apache.hadoop.hbase.TableName").valueOf(options["table-name"])
            with closing(
                java("org.apache.hadoop.hbase.client.ConnectionFactory").createConnection(settings)
            ) as connection:
                yield connection, name
    except FlinkError as failure:
        message = f"HBase at {given.get('hbase.zookeeper.quorum', 'localhost')} can't be used: {str(failure)[-300:]}"
        fix = failure.finding.fix or "see that it runs, and that this machine may reach it."
        if "ConnectionClosed" in str(failure) and settings.get(_AUTHENTICATION) != "kerberos":
            fix = (
                f"if it asks for Kerberos, give the table 'properties.{_AUTHENTICATION}' = 'kerberos' and the servers' "
                "principals, and the environment `kerberos`."
            )
        raise error("service", message, fix) from failure
