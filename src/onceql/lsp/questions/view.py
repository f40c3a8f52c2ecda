"""A project as an editor has it, and what may be told to that editor."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from onceql.environment.environment import Environment
from onceql.environment.log_secrets import secrets_for_log
from onceql.model.findings import Finding
from onceql.model.redaction import redacted
from onceql.workspace import Workspace


@dataclass(frozen=True)
class EditorView:
    root: Path
    environment: str
    unsaved: Mapping[str, str]

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.root, self.environment, unsaved=self.unsaved)


def hiding_secrets(environment: Environment) -> Callable[[str], str]:
    """By the rules of the log, since editors keep logs too."""
    return partial(redacted, secrets=secrets_for_log(environment, {})())


def fit_to_show(environment: Environment, findings: Iterable[Finding]) -> list[Finding]:
    hide = hiding_secrets(environment)
    return [replace(found, message=hide(found.message), fix=found.fix and hide(found.fix)) for found in findings]
