"""What an HBase table's server holds."""

from contextlib import closing

from onceql.flink.errors import FlinkError, flink_errors
from onceql.flink.jvm import java
from onceql.model.findings import error
from onceql.model.objects import Options, Table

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
    given = {key.removeprefix("properties."): value for key, value in options.items() if key.startswith("properties.")}
    short = {"zookeeper.quorum": "hbase.zookeeper.quorum", "zookeeper.znode.parent": "zookeeper.znode.parent"}
    given |= {full: options[key] for key, full in short.items() if key in options}
    try:
        with flink_errors():
            settings = java("org.apache.hadoop.hbase.HBaseConfiguration").create()
            for key, value in (given | _PATIENCE).items():
                settings.set(key, value)
            name = java("org.apache.hadoop.hbase.TableName").valueOf(options["table-name"])
            connect = java("org.apache.hadoop.hbase.client.ConnectionFactory").createConnection
            with closing(connect(settings)) as connection, closing(connection.getAdmin()) as admin:
                if not admin.tableExists(name):
                    return None
                return {str(each.getNameAsString()) for each in admin.getDescriptor(name).getColumnFamilies()}
    except FlinkError as failure:
        message = f"HBase at {given.get('hbase.zookeeper.quorum', 'localhost')} can't be used: {str(failure)[-300:]}"
        raise error("service", message, "see that it runs, and that this machine may reach it.") from failure
