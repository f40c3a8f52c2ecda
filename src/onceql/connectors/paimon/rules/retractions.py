"""Paimon tells Flink that any table takes rows back. Many can't, and show it only once one comes."""

from collections import Counter
from collections.abc import Iterator

from onceql.catalogs.paimon.release import is_paimon_1_2
from onceql.check.rules.subject import Subject
from onceql.check.rules.writes import Write, quoted, writes_in
from onceql.model.findings import Finding, Place
from onceql.model.names import Name

_NOT_RETRACTING = (
    *("min", "max", "listagg", "bool_and", "bool_or", "first_value", "first_non_null_value", "first_not_null_value"),
    *("rbm32", "rbm64", "hll_sketch", "theta_sketch"),
)
_PLAIN = "remove 'merge-engine' and its options"
_IN_THE_QUERY = f"aggregate in the query, with GROUP BY the table's key, and {_PLAIN} from the table."
_BY_GROUP = (
    f"if this INSERT alone fills the table, {_PLAIN}. Otherwise merge its columns by a sequence group alone, as in "
    "'fields.VERSION.sequence-group' = 'A,B': they then become NULL when their row goes."
)


def check(subject: Subject) -> Iterator[Finding]:
    faults = subject.in_each_job(_faults)
    writers = Counter(insert.sink.name for insert in subject.resolution.inserts if faults)
    for table, place, if_alone, if_shared in faults:
        if fault := if_shared if writers[table] > 1 else if_alone:
            message = f"The query takes rows back when they change or go, and {table} {fault[0]}."
            yield Finding("retractions", message, fault[1], place)


def _faults(file: Subject) -> Iterator[tuple[Name, Place, tuple[str, str] | None, tuple[str, str] | None]]:
    """Those of each INSERT, if it alone writes its table and if it doesn't."""
    for write in writes_in(file):
        if write.table.traits.family != "paimon" or write.ignores_deletes or write.option("rowkind.field"):
            continue
        if write.node.spec.get("requireUpsertMaterialize") or not (write.changes.old_rows or write.changes.deletes):
            continue
        if_alone, if_shared = _fault(write, is_shared=False), _fault(write, is_shared=True)
        if if_alone or if_shared:
            yield write.table.name, write.place, if_alone, if_shared


def _fault(write: Write, is_shared: bool) -> tuple[str, str] | None:
    """What the table then does, and the fix."""
    if not write.key:
        key = min(write.rows.keys, key=len, default=None)
        is_selected = key and key <= set(write.rows.columns)
        named = write.named(key) if key and is_selected else "the columns that tell the result's rows apart"
        return "has no primary key, so the job fails at the first", f"give the table a primary key of {named}."
    if _ignores_old_rows(write) and not write.changes.deletes:
        return None
    if write.engine == "first-row":
        return "keeps first rows, so it fails at the first", f"{_PLAIN}, so that it keeps each key's current row."
    if write.engine == "aggregation":
        option = "aggregation.remove-record-on-delete"
        return _of_functions(write) or _of_removal(write, option, is_shared) or _of_required_columns(write, option)
    return _of_partial_update(write, is_shared) if write.engine == "partial-update" else None


def _of_partial_update(write: Write, is_shared: bool) -> tuple[str, str] | None:
    grouped = {
        name.strip()
        for key, value in write.table.options.items()
        if key.startswith("fields.") and key.endswith(".sequence-group")
        for name in f"{key.removeprefix('fields.').removesuffix('.sequence-group')},{value}".split(",")
    }
    if not grouped:
        if write.option(option := "partial-update.remove-record-on-delete") == "true":
            return _of_removal(write, option, is_shared)
        return "merges partial updates, so it can't be read or compacted after the first", _BY_GROUP
    if fault := _of_functions(write):
        return fault
    if write.option(option := "partial-update.remove-record-on-sequence-group"):
        removing = {name.strip() for name in write.table.options[option].split(",")}
        if removing & set(_written(write)):
            return _of_removal(write, option, is_shared)
    stale = [name for name in _written(write) if name not in grouped]
    if stale and (write.changes.deletes or write.changes.lone_old_rows):
        return (
            f"keeps their {quoted(stale)}, which no sequence group holds",
            f"add {quoted(stale)} to a sequence group.",
        )
    return None


def _of_functions(write: Write) -> tuple[str, str] | None:
    """Paimon asks each column's function to retract, also that of a column which the INSERT leaves NULL."""
    default, exempt = write.option("fields.default-aggregate-function"), _unaggregated(write)
    removes = write.engine == "aggregation" and write.option("aggregation.remove-record-on-delete") == "true"
    if removes and not write.changes.old_rows:
        return None
    for name in (name for name in write.columns if name not in exempt):
        function = write.option(f"fields.{name}.aggregate-function") or default
        if write.option(f"fields.{name}.ignore-retract") != "true":
            if function in _NOT_RETRACTING and (write.engine == "aggregation" or name in _written(write)):
                return (
                    f"can't do that for the {function} of `{name}`, so it can't be read after the first",
                    _IN_THE_QUERY,
                )
        elif function in ("sum", "product") and write.changes.old_rows and name in _written(write):
            fault = f"ignores that for the {function} of `{name}`, so an updated row counts again each time"
            return fault, f"remove 'fields.{name}.ignore-retract'."
    return None


def _of_required_columns(write: Write, option: str) -> tuple[str, str] | None:
    """A deleted row keeps the values of its NOT NULL columns, and the key's next row is aggregated with those."""
    required = [
        column.name
        for column in write.table.physical_columns
        if column.type.endswith("NOT NULL") and write.option(f"fields.{column.name}.aggregate-function")
    ]
    if required and write.option(option) == "true" and write.changes.deletes:
        return (
            f"counts the deleted {quoted(required)} again when the key comes back",
            f"let {quoted(required)} be NULL.",
        )
    return None


def _of_removal(write: Write, option: str, is_shared: bool) -> tuple[str, str] | None:
    """These options act on a DELETE alone, and then on the whole row."""
    if write.option(option) in ("", "false"):
        return None
    fix = _IN_THE_QUERY if write.engine == "aggregation" else f"remove '{option}'. Then, {_BY_GROUP}"
    if write.changes.lone_old_rows and not _ignores_old_rows(write):
        return "removes one only for a delete, so a row stays when an update takes it out of the result", fix
    if write.changes.passing_deletes and is_shared:
        return "gets some updates as a delete and an insert, which wipes what other INSERTs have written", fix
    return None


def _ignores_old_rows(write: Write) -> bool:
    """Paimon 1.2 takes this option, and does nothing with it."""
    return write.option("ignore-update-before") == "true" and not is_paimon_1_2()


def _unaggregated(write: Write) -> set[str]:
    sequences = [key.split(".")[1] for key in write.table.options if key.endswith(".sequence-group")]
    sequences.append(write.table.options.get("sequence.field", ""))
    return {*write.key_names, *(name.strip() for names in sequences for name in names.split(","))}


def _written(write: Write) -> list[str]:
    unwritten = write.rows.unwritten
    return [name for name, column in write.columns.items() if name not in write.key_names and column not in unwritten]
