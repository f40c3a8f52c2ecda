"""The options of the connectors that take any key without a word, read from their own classes."""

from functools import cache

from onceql.flink.errors import flink_errors
from onceql.flink.jvm import Java, java

_CLASSES = {
    "paimon": ("paimon.CoreOptions", "paimon.flink.FlinkConnectorOptions", "paimon.iceberg.IcebergOptions"),
    "paimon catalog": (
        *("paimon.options.CatalogOptions", "paimon.flink.FlinkCatalogOptions", "paimon.hive.HiveCatalogOptions"),
    ),
    "hive": ("flink.connector.file.table.FileSystemConnectorOptions", "flink.connectors.hive.HiveOptions"),
}
_KAFKA_CLIENTS = ("consumer.ConsumerConfig", "producer.ProducerConfig")
# These are in no such class.
_OTHERS = {
    "paimon catalog": ("type", "default-database"),
    "hive": ("hive.storage.file-format", "hive.location-uri", "hive.is-external", "hive.serde.lib.class.name"),
    "kafka": ("properties.commit.offsets.on.checkpoint", "properties.partition.discovery.interval.ms"),
}
PAIMON_FIELD_OPTIONS = (
    *("aggregate-function", "ignore-retract", "distinct", "list-agg-delimiter", "nested-key", "count-limit"),
    *("sequence-group", "default-value", "stats-mode"),
)
LENIENT = (*_CLASSES, "kafka")


@cache
def known_options(connector: str) -> frozenset[str]:
    keys = {"connector", *_options(connector), *_OTHERS.get(connector, ())}
    for client in _KAFKA_CLIENTS if connector == "kafka" else ():
        keys |= {f"properties.{name}" for name in java(f"org.apache.kafka.clients.{client}").configNames()}
    return frozenset(keys)


def validate_option(connector: str, key: str, value: str) -> None:
    if option := _options(connector).get(key):
        holder = "flink.configuration.Configuration" if connector == "hive" else "paimon.options.Options"
        with flink_errors():
            java(f"org.apache.{holder}").fromMap({key: value}).get(option)


@cache
def _options(connector: str) -> dict[str, Java]:
    options = (
        field.get(None)
        for name in _CLASSES.get(connector, ())
        for field in java(f"org.apache.{name}").class_.getFields()
        if field.getType().getSimpleName() == "ConfigOption"
    )
    return {
        str(key): option
        for option in options
        for key in (option.key(), *(older.getKey() for older in option.fallbackKeys()))
    }
