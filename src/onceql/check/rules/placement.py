"""The project's own policy on which connectors may live in which catalog."""

from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.model.findings import Finding, Place, did_you_mean
from onceql.project.source import SETTINGS_FILE


def check(subject: Subject) -> Iterator[Finding]:
    for policy in subject.project.settings.policy.placement:
        if subject.file == SETTINGS_FILE and policy.catalog not in subject.project.start.catalogs:
            message = f"The placement policy names a catalog `{policy.catalog}` that no file declares."
            fix = did_you_mean(policy.catalog, subject.project.start.catalogs) or "declare it, or remove the policy."
            yield Finding("placement", message, fix, Place(SETTINGS_FILE))
        for table in subject.definitions.tables:
            connector = table.connector or table.traits.family
            if table.name.catalog == policy.catalog and connector not in policy.allow:
                message = (
                    f"{policy.catalog} may hold only {', '.join(policy.allow)} tables, and this is a {connector} table."
                )
                fix = (
                    f"declare it in default_catalog, and write `default_catalog.default_database.{table.name.object}`."
                )
                yield Finding("placement", message, fix, subject.resolution.place_of(table))
