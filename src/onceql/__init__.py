"""Flink SQL catalogs and jobs as code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onceql.model.findings import Finding, OnceqlError
    from onceql.workspace import Consent, Workspace

__all__ = ["Consent", "Finding", "OnceqlError", "Workspace"]


def __getattr__(name: str) -> Any:
    """On first use, since every command imports this module, and most need none of them."""
    if name not in __all__:
        raise AttributeError(name)
    is_finding = name in ("Finding", "OnceqlError")
    return getattr(import_module("onceql.model.findings" if is_finding else "onceql.workspace"), name)
