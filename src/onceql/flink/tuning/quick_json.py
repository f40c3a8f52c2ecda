"""The quicker JSON decoder in `java/json/`, and the fields that it passes over."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from onceql.flink.tuning.common import QUICK_JSON, SKIP_FIELDS, SKIP_NESTED_FIELDS, Tuning, has_version, is_on
from onceql.flink.tuning.unread_fields import unread_columns, unread_nested_fields
from onceql.flink.versions import flink_version
from onceql.model.jobs import Job, TableUse
from onceql.model.names import Name
from onceql.model.objects import Definitions, Table
from onceql.model.plan_graph import PlanGraph

_Field = TypeVar("_Field", int, tuple[int, int])
# A hint may give the format other options, and LIKE would copy ours.
_SHARES_OPTIONS = re.compile(r"(?is)/\*\+.*OPTIONS|\bTABLE\b.*\bLIKE\b")


def quick_json(job: Job) -> Tuning | None:
    why = "plain JSON records take a quicker decoder, and any other takes Flink's"
    return Tuning({QUICK_JSON: "true"}, why) if _json_sources(job) else None


def fewer_columns(job: Job) -> Tuning | None:
    """Only the quick decoder can pass over a field and still tell that Flink would have made the same row."""
    if _is_turned_off(job, QUICK_JSON) or not (counts := _counted(_unread(job, unread_columns))):
        return None
    return Tuning({SKIP_FIELDS: "true"}, f"JSON fields that it doesn't read are not decoded: {counts}")


def fewer_nested_fields(job: Job) -> Tuning | None:
    if not has_version(job, 4) or _is_turned_off(job, QUICK_JSON) or _is_turned_off(job, SKIP_FIELDS):
        return None
    if not (counts := _counted(_unread_in_read_columns(job))):
        return None
    return Tuning({SKIP_NESTED_FIELDS: "true"}, f"nested fields that it doesn't read are not decoded: {counts}")


def with_tuned_formats(job: Job, definitions: Definitions) -> Definitions:
    """With `java/json/` as the format of the job's own copies. They keep every column, and so the plan stays."""
    sources = _json_sources(job) if is_on(job, QUICK_JSON) else {}
    columns = _unread(job, unread_columns) if is_on(job, SKIP_FIELDS) else {}
    nested = _unread_in_read_columns(job) if is_on(job, SKIP_NESTED_FIELDS) else {}

    def tuned(table: Table) -> Table:
        if table.name not in sources or any(use.table.options != table.options for use in sources[table.name]):
            return table
        prefix = "value." if "value.format" in table.options else ""
        options = {re.sub(rf"^{prefix}json\.", f"{prefix}onceql-json.", k): v for k, v in table.options.items()}
        paths = (f"{column}.{field}" for column, field in nested.get(table.name, ()))
        if skipped := [*map(str, columns.get(table.name, ())), *paths]:
            options[f"{prefix}onceql-json.skip"] = ";".join(skipped)
        return replace(table, options=options | {f"{prefix}format": "onceql-json"})

    return replace(definitions, tables=tuple(map(tuned, definitions.tables)))


def _is_turned_off(job: Job, setting: str) -> bool:
    return setting in job.settings and not is_on(job, setting)


def _counted(unread: dict[Name, list[_Field]]) -> str:
    return ", ".join(f"{len(fields)} of {name.object}" for name, fields in unread.items() if fields)


def _unread(job: Job, unread_by: Callable[[TableUse, PlanGraph], set[_Field]]) -> dict[Name, list[_Field]]:
    """The fields that no scan of each table reads. No state holds one, since a projection leaves it out first."""
    return {
        name: sorted(set.intersection(*(unread_by(scan, job.graph) for scan in scans)))
        for name, scans in _json_sources(job).items()
    }


def _unread_in_read_columns(job: Job) -> dict[Name, list[tuple[int, int]]]:
    columns = _unread(job, unread_columns)
    return {
        name: [(column, field) for column, field in paths if column not in columns[name]]
        for name, paths in _unread(job, unread_nested_fields).items()
    }


def _json_sources(job: Job) -> dict[Name, list[TableUse]]:
    """The tables whose format we may replace, each with its scans."""
    if not flink_version().takes_quick_json or any(_SHARES_OPTIONS.search(step.sql) for step in job.script):
        return {}
    others = {use.table.name for use in job.uses if use.writes or use.temporary or not _is_plain_json(use.table)}
    scans: dict[Name, list[TableUse]] = {}
    for use in job.uses:
        if use.table.name not in others:
            scans.setdefault(use.table.name, []).append(use)
    return scans


def _is_plain_json(table: Table) -> bool:
    """With any of these options, what is in a field that nobody reads decides whether there is a row."""
    telling = ("ignore-parse-errors", "fail-on-missing-field", "json-parser.enabled", "key.fields")
    is_json = table.options.get("value.format", table.options.get("format")) == "json"
    return table.traits.takes_quick_json and is_json and not any(key.endswith(telling) for key in table.options)
