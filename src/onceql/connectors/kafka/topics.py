"""How far a Kafka table's topics reach, and how far a consumer group has come."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial

from onceql.flink.errors import FlinkError, flink_errors
from onceql.flink.jvm import Java, java
from onceql.model.findings import Finding, OnceqlError, error
from onceql.model.objects import Options

_ADMIN = "org.apache.kafka.clients.admin"
_PARTITION = "org.apache.kafka.common.TopicPartition"
_SECONDS = 60


def offsets(options: Options, end: bool, stable: bool = False) -> dict[str, int]:
    """The first or the next offset of each partition. With `stable`, its end is where a transaction is still open."""
    with _admin(options) as admin:
        topics = [name for name in admin.listTopics().names().get() if _is_read(options, name)]
        spec = java(f"{_ADMIN}.OffsetSpec").latest() if end else java(f"{_ADMIN}.OffsetSpec").earliest()
        partition = java(_PARTITION)
        described = dict(admin.describeTopics(java("java.util.ArrayList")(topics)).allTopicNames().get())
        wanted = {
            partition(name, info.partition()): spec for name, topic in described.items() for info in topic.partitions()
        }
        level = java("org.apache.kafka.common.IsolationLevel")
        asked = java(f"{_ADMIN}.ListOffsetsOptions")(level.READ_COMMITTED if stable else level.READ_UNCOMMITTED)
        found = dict(admin.listOffsets(wanted, asked).all().get())
        return {str(key): int(value.offset()) for key, value in found.items()}


def has_rows(options: Options) -> bool:
    """Whether it holds any record but those of aborted transactions."""
    ends = offsets(options, end=True)
    if ends == offsets(options, end=False):
        return False
    with suppress(OnceqlError):  # a writer's login may not be allowed to read
        if ends == offsets(options, end=True, stable=True):
            return bool(readable_ends({**options, "properties.isolation.level": "read_committed"}))
    return True


def readable_ends(options: Options) -> dict[str, int]:
    """The offset after the last record that a job would get, in each partition that has one.

    A reader's position never passes that. A transaction's marker, or one that was aborted, may put the end further on.
    """
    firsts, found = offsets(options, end=False), dict[str, int]()
    deserializer = java("org.apache.kafka.common.serialization.ByteArrayDeserializer")
    settings = {
        key: value for key, value in client_settings(options).items() if not key.startswith(("group.", "enable.auto"))
    }
    consumer = partial(
        java("org.apache.kafka.clients.consumer.KafkaConsumer"), settings, deserializer(), deserializer()
    )
    with _explained(options), closing(consumer()) as reader:
        by_name = {name: java(_PARTITION)(name.rpartition("-")[0], int(name.rpartition("-")[2])) for name in firsts}
        ends = {str(key): int(end) for key, end in dict(reader.endOffsets(_list(by_name.values()))).items()}
        length = 2  # a record and its marker, as a rule
        while left := {name: end for name, end in ends.items() if end > firsts[name] and name not in found}:
            starts = {name: max(end - length, firsts[name]) for name, end in left.items()}
            found |= _last_records(reader, {by_name[name]: range(starts[name], left[name]) for name in left})
            ends, length = starts, length * 8
    return found


def _last_records(reader: Java, stretches: dict[Java, range]) -> dict[str, int]:
    """The offset after the last in each stretch."""
    reader.assign(_list(stretches))
    for partition, stretch in stretches.items():
        reader.seek(partition, stretch.start)
    found, deadline = {}, time.monotonic() + _SECONDS
    while any(reader.position(partition) < stretch.stop for partition, stretch in stretches.items()):
        if time.monotonic() > deadline:
            raise FlinkError(Finding("service", f"it gave no records in {_SECONDS} s"))
        records = reader.poll(java("java.time.Duration").ofMillis(200))
        for partition in records.partitions():
            found[str(partition)] = int(list(records.records(partition))[-1].offset()) + 1
    return found


def _list(items: Iterable[Java]) -> Java:
    return java("java.util.ArrayList")(list(items))


def missing(options: Options, written: bool) -> list[str]:
    """The table's topics that Kafka lacks, and won't create for it."""
    with _admin(options) as admin:
        present = set(admin.listTopics().names().get())
        absent = [
            name for listed in options.get("topic", "").split(";") if (name := listed.strip()) and name not in present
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


def is_compacted(options: Options) -> bool:
    """Whether any of its topics keeps only the last record of each key."""
    resource = java("org.apache.kafka.common.config.ConfigResource")
    with _admin(options) as admin:
        names = (name for name in admin.listTopics().names().get() if _is_read(options, name))
        described = admin.describeConfigs(_list(resource(resource.Type.TOPIC, name) for name in names)).all().get()
        return any("compact" in settings.get("cleanup.policy").value() for settings in described.values())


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
    with _explained(options), java(f"{_ADMIN}.Admin").create(client_settings(options)) as admin:
        yield admin


def unshaded(value: str) -> str:
    """With Kafka's classes under their own names. Flink's manual has those of its shaded jar, and ours is not."""
    return value.replace("org.apache.flink.kafka.shaded.org.apache.kafka.", "org.apache.kafka.")


def client_settings(options: Options) -> dict[str, str]:
    """For a client of our own, from a table's options."""
    given = (key for key in options if key.startswith("properties."))
    return {
        "isolation.level": "read_committed",
        **{key.removeprefix("properties."): unshaded(options[key]) for key in given},
        "default.api.timeout.ms": "15000",
        "request.timeout.ms": "10000",
    }


@contextmanager
def _explained(options: Options) -> Iterator[None]:
    try:
        with flink_errors():
            yield
    except FlinkError as failure:
        message = f"Kafka at {options.get('properties.bootstrap.servers')} can't be used: {failure}"
        fix = failure.finding.fix or "see that it runs, and that this machine may reach it."
        raise error("service", message, fix) from failure
