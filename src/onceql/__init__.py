"""Flink SQL catalogs and jobs as code."""

from typing import TYPE_CHECKING, Any

from onceql.model.findings import Finding, OnceqlError

if TYPE_CHECKING:
    from onceql.workspace import Consent, Workspace

__all__ = ["Consent", "Finding", "OnceqlError", "Workspace"]


def __getattr__(name: str) -> Any:
    """On first use, since these take half a second that `--help` can do without."""
    if name not in __all__:
        raise AttributeError(name)
    from onceql import workspace

    return getattr(workspace, name)
