"""How far a Kafka table's topics reach, and how far a consumer group has come."""

from collections.abc import Iterator
from contextlib import contextmanager

from onceql.flink.errors import FlinkError, flink_errors
from onceql.flink.jvm import Java, java
from onceql.model.findings import error
from onceql.model.objects import Options

_ADMIN = "org.apache.kafka.clients.admin"


def offsets(options: Options, end: bool) -> dict[str, int]:
    """The first or the next offset of each partition."""
    with _admin(options) as admin:
        topics = [name for name in admin.listTopics().names().get() if _is_read(options, name)]
        spec = java(f"{_ADMIN}.OffsetSpec").latest() if end else java(f"{_ADMIN}.OffsetSpec").earliest()
        partition = java("org.apache.kafka.common.TopicPartition")
        described = dict(admin.describeTopics(java("java.util.ArrayList")(topics)).allTopicNames().get())
        wanted = {
            partition(name, each.partition()): spec for name, topic in described.items() for each in topic.partitions()
        }
        return {str(key): int(value.offset()) for key, value in dict(admin.listOffsets(wanted).all().get()).items()}


def missing(options: Options, written: bool) -> list[str]:
    """The table's topics that Kafka lacks, and won't create for it."""
    with _admin(options) as admin:
        present = set(admin.listTopics().names().get())
        absent = [
            name for each in options.get("topic", "").split(";") if (name := each.strip()) and name not in present
        ]
        return [] if absent and written and _creates_topics(admin) else absent


def _creates_topics(admin: Java) -> bool:
    resource = java("org.apache.kafka.common.config.ConfigResource")
    try:
        broker = resource(resource.Type.BROKER, next(iter(admin.describeCluster().nodes().get())).idString())
        settings = admin.describeConfigs(java("java.util.List").of(broker)).all().get().get(broker)
        return bool(settings.get("auto.create.topics.enable").value() == "true")
    except java("java.util.concurrent.ExecutionException"):
        return True  # we may not be allowed to know


def committed(options: Options, group: str) -> dict[str, int]:
    with _admin(options) as admin:
        found = dict(admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get())
        return {str(key): int(value.offset()) for key, value in found.items() if value}


def _is_read(options: Options, topic: str) -> bool:
    if "topic-pattern" in options:
        return bool(java("java.util.regex.Pattern").matches(options["topic-pattern"], topic))
    return topic in map(str.strip, options.get("topic", "").split(";"))


@contextmanager
def _admin(options: Options) -> Iterator[Java]:
    given = {key.removeprefix("properties."): value for key, value in options.items() if key.startswith("properties.")}
    patience = {"default.api.timeout.ms": "15000", "request.timeout.ms": "10000"}
    try:
        with flink_errors(), java(f"{_ADMIN}.Admin").create(given | patience) as admin:
            yield admin
    except FlinkError as failure:
        message = f"Kafka at {given.get('bootstrap.servers')} can't be used: {failure}"
        raise error("service", message, "see that it runs, and that this machine may reach it.") from failure
