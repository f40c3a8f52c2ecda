"""What becomes of a table's physical columns, which are the ones that stored rows have."""

from dataclasses import dataclass, replace

from onceql.model.objects import Column, Table


@dataclass(frozen=True)
class ColumnEdits:
    kept: tuple[tuple[Column, Column], ...]  # as each was and as it will be, in the old order
    dropped: tuple[Column, ...]
    added: tuple[Column, ...]
    moved: bool

    @classmethod
    def between(cls, old: Table, new: Table) -> "ColumnEdits":
        before, after = ({column.id or column.name: column for column in t.physical_columns} for t in (old, new))
        return cls(
            tuple((column, after[key]) for key, column in before.items() if key in after),
            tuple(column for key, column in before.items() if key not in after),
            tuple(column for key, column in after.items() if key not in before),
            [key for key in before if key in after] != [key for key in after if key in before],
        )

    @property
    def renamed(self) -> list[tuple[Column, Column]]:
        return [(old, new) for old, new in self.kept if old.name != new.name]

    @property
    def retyped(self) -> list[tuple[Column, Column]]:
        return [(old, new) for old, new in self.kept if old.type != new.type]

    def still_in_files(self, old: Table) -> tuple[Column, ...]:
        """The dropped columns that a table's files hold after its last, once this is done."""
        return (*self.dropped, *old.dropped_columns)[len(self.added) :]

    def inserted(self, new: Table) -> list[Column]:
        """Those that are added ahead of a column which is there already."""
        stored = [
            column for column in new.physical_columns if column.name not in new.partition_keys or not new.connector
        ]
        last_kept = max((index for index, column in enumerate(stored) if column not in self.added), default=0)
        return [column for column in stored[:last_kept] if column in self.added]


def with_new_names(old: Table, new: Table) -> Table:
    """The old table, once its columns are renamed."""
    names = {column.id: column.name for column in new.columns if column.id}
    if all(names.get(column.id, column.name) == column.name for column in old.columns):
        return old
    columns = tuple(replace(column, name=names.get(column.id, column.name)) for column in old.columns)
    renamed = {before.name: after.name for before, after in zip(old.columns, columns, strict=True)}
    primary_key, partition_keys = (
        tuple(map(renamed.__getitem__, keys)) for keys in (old.primary_key, old.partition_keys)
    )
    return replace(old, columns=columns, primary_key=primary_key, partition_keys=partition_keys)
