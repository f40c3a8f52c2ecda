"""What a name in a statement stands for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from onceql.lsp.outline import Span
from onceql.model.names import Name

SymbolKind: TypeAlias = Literal["table", "view", "function", "column", "alias"]


@dataclass(frozen=True)
class Symbol:
    """A column stays the same symbol through a `*`, and through a subquery that selects it under its own name."""

    kind: SymbolKind
    name: str
    declared: Span | None = None  # None if no file names it, as with `window_start`
    owner: Name | None = None  # the full name of a table, a view or a function, or that of a column's table or view
    temporary: bool = field(default=False, compare=False)
    type: str = field(default="", compare=False)  # of a column
    comment: str = field(default="", compare=False)
    connector: str = field(default="", compare=False)
    columns: "Columns" = field(default_factory=dict, compare=False, repr=False)


Columns: TypeAlias = Mapping[str, Symbol]
