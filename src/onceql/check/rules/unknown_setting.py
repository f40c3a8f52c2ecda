"""Flink takes any key in a SET, so a misspelt one does nothing."""

from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.flink.errors import REQUIRE_ON_CONFLICT
from onceql.flink.settings import known_keys
from onceql.flink.versions.changes import bringing_setting, dropping_setting
from onceql.model.findings import Finding, did_you_mean, surely_meant

# Connectors and plug-ins have keys that we can't list, so only a near miss is reported.
_NEAR = 0.92


def check(subject: Subject) -> Iterator[Finding]:
    for key, setting in subject.settings:
        known = known_keys()
        if key in known or key == REQUIRE_ON_CONFLICT or bringing_setting(key) or dropping_setting(key):
            continue
        if fix := did_you_mean(key, known, _NEAR):
            patches = subject.renaming(key, setting, meant) if (meant := surely_meant(key, known)) else ()
            message = f"Flink knows no `{key}`, and ignores it."
            yield Finding("unknown-setting", message, fix, setting.place, "warning", patches)
