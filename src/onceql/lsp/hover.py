"""What is shown of a symbol and of a verdict, in Markdown."""

import re

from onceql.lsp.questions.verdicts import Verdict
from onceql.lsp.symbols import Symbol

_MOST_COLUMNS = 60


def about_symbol(symbol: Symbol) -> str:
    """A table's options are left out, since they may hold secrets."""
    if symbol.kind == "column":
        owner = f"Column of {symbol.owner}" if symbol.owner else ""
        return _paragraphs(_code(f"{symbol.name} {symbol.type}".strip()), _plain(symbol.comment), _plain(owner))
    heading = f"{symbol.kind} {symbol.owner or symbol.name}" + (f" ({symbol.connector})" if symbol.connector else "")
    lines = [f"temporary {heading}" if symbol.temporary else heading]
    for name, column in list(symbol.columns.items())[:_MOST_COLUMNS]:
        comment = f"  -- {' '.join(column.comment.split())}" if column.comment else ""
        lines.append(f"  {name} {column.type}".rstrip() + comment)
    if (more := len(symbol.columns) - _MOST_COLUMNS) > 0:
        lines.append(f"  … and {more} more")
    return _paragraphs(_code("\n".join(lines)), _plain(symbol.comment))


def about_verdict(verdict: Verdict) -> str:
    return _paragraphs(_plain(verdict.title), _code("\n".join(verdict.reasons), "text") if verdict.reasons else "")


def _paragraphs(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))


def _plain(text: str) -> str:
    """With no sign left that Markdown would obey."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", " ".join(text.split()))


def _code(text: str, language: str = "sql") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
