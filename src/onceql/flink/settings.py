"""The keys that SET takes, read from Flink's own classes."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cache

from onceql.flink.connector_options import holds_duration
from onceql.flink.errors import flink_errors
from onceql.flink.jvm import Java, java
from onceql.flink.mends import MENDS, UNMENDED, mends_named
from onceql.flink.session import configuration_of
from onceql.flink.tuning import common as tunings
from onceql.flink.versions import flink_version
from onceql.model.findings import error
from onceql.model.jobs import TableUse
from onceql.model.objects import Options
from onceql.model.traits import known_traits, sets_a_path
from onceql.seams.registry import connector_of

# The planner's experimental keys are in classes that its loader hides.
_HIDDEN = (
    *(f"table.exec.emit.{when}-fire.{what}" for when in ("early", "late") for what in ("enabled", "delay")),
    "table.exec.emit.allow-lateness",
)

CHECKPOINT_INTERVAL = "execution.checkpointing.interval"
CHECKPOINT_FOLDER = "execution.checkpointing.dir"
SAVEPOINT_FOLDER = "execution.checkpointing.savepoint-dir"
RESTORE_PATH = "execution.state-recovery.path"
JOB_ID = "$internal.pipeline.job-id"
RETENTION = "execution.checkpointing.externalized-checkpoint-retention"
RETAINED_CHECKPOINTS = "execution.checkpointing.num-retained"
STATE_BACKEND = tunings.STATE_BACKEND
UNALIGNED = "execution.checkpointing.unaligned.enabled"
RUNTIME_MODE = "execution.runtime-mode"
RESTART_STRATEGY = "restart-strategy.type"

# What we set for every job, by version. A lock file names one, so a version that is released never changes.
# Flink's own defaults are to keep no checkpoint, and not to restart.
_DURABLE = {
    RETENTION: "RETAIN_ON_CANCELLATION",
    RESTART_STRATEGY: "exponential-delay",
}
_EACH_ROW_ONCE = {"onceql.kafka.delivery-guarantee": "exactly-once", "onceql.kafka.isolation-level": "read_committed"}
_TUNINGS = {
    2: {**_DURABLE, RETAINED_CHECKPOINTS: "3"},  # the count does nothing: the JobManager reads its own
    3: {**_DURABLE, **_EACH_ROW_ONCE},
    4: {**_DURABLE, **_EACH_ROW_ONCE, tunings.VERSION: "4"},
}
NEWEST_TUNING = max(_TUNINGS)
# Values of Flink 2's, each with what to do instead.
_NO_CANONICAL_SAVEPOINT = {
    STATE_BACKEND: ("forst", "write 'rocksdb'."),
    "table.exec.async-state.enabled": ("true", "remove the setting."),
}


def job_defaults(checkpoint_interval: str, tuning: int | None) -> Options:
    """What every job gets unless it sets otherwise, in the version that the lock names, or else the newest."""
    if tuning == 1:
        fix = (
            "run `onceql lock --upgrade`. To keep your jobs as they are instead, write tuning = 2 there, "
            f'and "{tunings.SWITCH}" = "off" under `set` in onceql.toml.'
        )
        raise error("settings", "onceql.lock asks for tuning 1, which this onceql no longer has.", fix)
    if (settings := _TUNINGS.get(tuning or NEWEST_TUNING)) is None:
        raise error("settings", f"onceql.lock asks for tuning {tuning}, from a newer onceql.", "upgrade onceql.")
    return {CHECKPOINT_INTERVAL: checkpoint_interval, **settings}


def untuned(defaults: Options) -> Options:
    """The defaults with which a job runs as Flink's own client would run it."""
    flinks = {key: value for key, value in defaults.items() if key not in _EACH_ROW_ONCE}
    return flinks | {tunings.SWITCH: "off", **UNMENDED}


def for_planning(settings: Options) -> Options:
    """The settings less those that make a mere session reach out: a catalog store, Hadoop's hosts, a table's path."""
    return {
        key: value
        for key, value in settings.items()
        if not re.match(r"table\.catalog-|flink\.hadoop\.", key)
        and not sets_a_path(key)
        and not (current_key(key) == CHECKPOINT_INTERVAL and not seconds(value))  # a rule says why that won't do
    }


def known_keys() -> list[str]:
    return [*_options(), *_HIDDEN, *tunings.SWITCHES, MENDS, *_of_connectors()]


def option_for(key: str) -> Java:
    """Its ConfigOption, or None for a key that is not Flink's own."""
    return _options().get(key)


def without_unused(settings: Options, uses: Iterable[TableUse]) -> dict[str, str]:
    """Lest they restart a job, leave out the tunings' version, and the settings of connectors that it doesn't use."""
    used = {key for use in uses for key in connector_of(use.table).settings_used_by(use)}
    unused = {tunings.VERSION, *_of_connectors()} - used
    return {key: value for key, value in settings.items() if key not in unused}


def _of_connectors() -> dict[str, Sequence[str]]:
    """Return their settings, each with its choices."""
    return {key: choices for traits in known_traits().values() for key, choices in traits.settings.items()}


def current_key(key: str) -> str:
    """The one spelling that we give a key. The newest would otherwise outrank an older one that the user set."""
    option = _options().get(key)
    return flink_version().settings.ours(str(option.key())) if option else key


def with_current_keys(settings: Options) -> dict[str, str]:
    return {current_key(key): value for key, value in settings.items()}


def validate(key: str, value: str) -> None:
    if (choices := _of_connectors().get(key)) and value not in choices:
        raise error("setting", f"{key} can't be '{value}'.", f"write {' or '.join(map(repr, choices))}.")
    if key == MENDS:
        mends_named(value)
    if key in _options() and (refused := _NO_CANONICAL_SAVEPOINT.get(current_key(key))) and refused[0] in value.lower():
        message = f"With {key} = '{value}', Flink can't take the kind of savepoint that an upgrade needs."
        raise error("setting", message, refused[1])
    if option := _options().get(key):
        with flink_errors():
            configuration_of({key: value}).get(option)
            if key == "table.local-time-zone" and value != "default":
                java("java.time.ZoneId").of(value)


def parallelism_in(settings: Options) -> int:
    return max(int(settings.get("parallelism.default", "1")), 1)


def is_duration(key: str) -> bool:
    return key in _options() and holds_duration(_options()[key])


def instant_at(local: datetime, zone: str) -> datetime:
    """The moment at which a zone's clocks show this time. It asks Java, which also knows such zones as GMT+08:00."""
    zoned = java("java.time.LocalDateTime").parse(local.isoformat()).atZone(java("java.time.ZoneId").of(zone))
    return datetime.fromtimestamp(zoned.toInstant().toEpochMilli() / 1000, UTC)


def seconds(duration: str) -> float:
    with flink_errors():
        return float(java("org.apache.flink.util.TimeUtils").parseDuration(duration).toMillis()) / 1000


@cache
def _options() -> dict[str, Java]:
    keys, deprecated = flink_version().settings, java("java.lang.Deprecated").class_
    fields = [
        field
        for name in keys.classes
        for field in java(f"org.apache.flink.{name}").class_.getFields()
        if field.getType().getSimpleName() == "ConfigOption"
    ]
    options: dict[str, Java] = {}
    for field in sorted(fields, key=lambda field: not field.isAnnotationPresent(deprecated)):
        option = field.get(None)
        options |= {str(older.getKey()): option for older in option.fallbackKeys()} | {str(option.key()): option}
    return options | {ours: options[own] for ours, own in keys.renamed.items() if own in options}
