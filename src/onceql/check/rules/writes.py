"""Each INSERT of a streaming job, as the changes that reach its sink and the key by which that takes them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from onceql.check.rules.subject import Subject
from onceql.model.findings import Place
from onceql.model.jobs import Job
from onceql.model.objects import Table
from onceql.model.plan_graph import PlanNode
from onceql.model.traits import settings_prefixes
from onceql.plan.changelog import Changelog, Changes, Columns, name_of, node_of
from onceql.seams.registry import connector_of

MATERIALIZE = "table.exec.sink.upsert-materialize"


@dataclass(frozen=True)
class Write:
    job: Job
    place: Place
    table: Table
    node: PlanNode
    rows: Changelog

    @property
    def engine(self) -> str:
        """How a table with a key merges its rows. Most can only keep the last."""
        return self.option("merge-engine") or "deduplicate"

    def option(self, key: str) -> str:
        return self.table.options.get(key, "").strip().lower()

    @property
    def ignores_deletes(self) -> bool:
        """Under any of that option's names, or by a SET."""
        options = {
            **self.table.options,
            **{k: v for k, v in self.job.settings.items() if k.startswith(settings_prefixes())},
        }
        return any(key.endswith("ignore-delete") and value.lower() == "true" for key, value in options.items())

    @cached_property
    def columns(self) -> dict[str, str]:
        """What the query gives for each of the table's."""
        return dict(zip((column.name for column in self.table.physical_columns), self.rows.columns, strict=False))

    @property
    def key_names(self) -> tuple[str, ...]:
        return connector_of(self.table).key_of(self.table)

    @property
    def key(self) -> Columns:
        return frozenset(self.columns[name] for name in self.key_names)

    @property
    def changes(self) -> Changes:
        """Those that both we and Flink expect."""
        kinds, found = self.node.spec["inputChangelogMode"], self.rows.changes
        if list(kinds) == ["INSERT"]:
            return Changes()
        old_rows = found.old_rows and "UPDATE_BEFORE" in kinds
        changes_key = bool(self.key & self.rows.changing) and not self.has_key_of_result
        return replace(found, old_rows=old_rows, lone_old_rows=old_rows and (found.lone_old_rows or changes_key))

    @property
    def has_key_of_result(self) -> bool:
        """Whether Flink itself knows that the table's key tells the rows apart, and that their changes keep order."""
        known = self.node.spec.get("inputUpsertKey")
        return bool(known) and self.rows.picked(known or ()) <= self.key

    @property
    def missing_from_key(self) -> Columns | None:
        """The fewest columns with which the table's key would tell the rows apart. None if the result has no key."""
        if self.has_key_of_result:
            return frozenset()
        decided = self.rows.decided_by(self.key)
        return min((key - decided for key in self.rows.keys), key=len, default=None)

    @property
    def is_unmaterialized(self) -> bool:
        """Whether Flink was kept from putting its updates in order, by a setting or for want of a declared key."""
        is_off = self.job.settings.get(MATERIALIZE, "").upper() == "NONE" or not self.table.primary_key
        return is_off and bool(self.key) and self.changes.any and not self.has_key_of_result

    def named(self, columns: Iterable[str]) -> str:
        """For a message: as the table calls them if it has them, or else with their source if the name is taken."""
        names = {column: name for name, column in self.columns.items()}
        sources = {use.node: use.table.name.object for use in self.job.sources}

        def called(column: str) -> str:
            name, source = name_of(column), sources.get(node_of(column))
            return names.get(column) or (f"{source}.{name}" if source and name in self.columns else name)

        return quoted(sorted(map(called, columns)))


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def writes_in(subject: Subject) -> Iterator[Write]:
    for job, changelogs in subject.changelogs:
        graph, places = job.graph, subject.inserts_of(job)
        yield from (Write(job, places[use.node], use.table, graph[use.node], changelogs[use.node]) for use in job.sinks)


def fix_for_key(write: Write) -> str:
    """How to make the table's key that of the result. Flink would drop a GROUP BY of a column that is unique."""
    key, missing = quoted(write.key_names), write.missing_from_key
    more = write.named(missing) if missing else "the columns that tell its rows apart"
    widen = (
        f"put {more} into the row key" if write.table.traits.has_row_key else f"add {more} to the table's primary key"
    )
    if missing:
        return f"{widen}, or aggregate the result by {key} alone."
    return (
        f"if the result has one row for each {key}, end the query with a deduplication: keep the rows where "
        f"ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY a column that is no time attribute) is 1. Otherwise {widen}."
    )
