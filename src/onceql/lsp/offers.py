"""The items of a completion."""

from collections.abc import Iterable
from typing import NamedTuple

from lsprotocol.types import CompletionItemKind

_MOST = 100  # more would take longer to send than to find. The editor asks again as the user types on.


class Offer(NamedTuple):
    label: str
    kind: CompletionItemKind
    detail: str = ""
    parts: tuple[str, ...] = ()  # of a name, which may need quotes
    documentation: str = ""
    text: str = ""  # to insert
    matches: str = ""  # what the editor compares the typed text with, if not the label


def best_of(offers: Iterable[Offer], typed: str) -> tuple[list[Offer], bool]:
    """Those that start with what is typed, and then those that hold it. Also returns whether there are more."""
    typed = typed.lower()
    fitting = [offer for offer in offers if typed in offer.label.lower()]
    fitting.sort(key=lambda offer: (offer.label.lower() != typed, not offer.label.lower().startswith(typed)))
    return fitting[:_MOST], len(fitting) > _MOST
