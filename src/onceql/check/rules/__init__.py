"""What Flink would accept, and a user would regret. One file a rule."""

from functools import cache
from types import ModuleType

from onceql.check.rules import (
    checkpoints_off,
    correlated_subquery,
    crossed_columns,
    date_pattern,
    duration_unit,
    expiring_state,
    idle_partitions,
    idle_setting,
    jar_changed,
    jar_clash,
    late_first_rows,
    letter_case,
    manual_refresh,
    materializer_off,
    name_pattern,
    narrowing,
    nested_namesake,
    non_deterministic,
    null_key,
    null_rowtime,
    option_value,
    overwritten_rows,
    partition_time_zone,
    placement,
    qualified_names,
    ranking,
    repeated_events,
    required_comment,
    secret_in_expression,
    shadowed_column,
    shared_identity,
    time_zone,
    unbounded_state,
    unknown_option,
    unknown_setting,
    version_setting,
    view_star,
)
from onceql.check.rules.severity import as_configured
from onceql.check.rules.subject import Subject
from onceql.model.findings import Finding
from onceql.seams.registry import connector_rules

# No job that breaks one of these can run, so they have no severity to choose.
_FATAL = (checkpoints_off, shared_identity)
# Nor have these. But a snapshot may be older than they are, and must stay usable.
_FATAL_IN_FILES = (time_zone, secret_in_expression)
ONLY_FOR_FILES = tuple(rule.RULE for rule in _FATAL_IN_FILES)
_ADVISORY = (
    *(unknown_setting, version_setting, idle_setting, unknown_option, option_value),
    *(letter_case, view_star, shadowed_column, manual_refresh),
    *(idle_partitions, late_first_rows, null_rowtime, partition_time_zone),
    *(expiring_state, duration_unit, date_pattern, narrowing),
    *(unbounded_state, non_deterministic, crossed_columns, correlated_subquery),
    *(materializer_off, overwritten_rows, null_key, ranking, repeated_events, nested_namesake),
    *(jar_clash, jar_changed),
    *(placement, qualified_names, required_comment, name_pattern),
)
# These are shown the whole project. The others are shown one file at a time, and again only if an edit reaches it.
_ACROSS_FILES = (shared_identity, version_setting, jar_clash, jar_changed)


def configurable() -> list[str]:
    """Name the rules whose severity a project may choose. The stand-in reports the last, as it reads a table back."""
    rules = (*_ADVISORY, *_of_connectors(fatal=False))
    return [*dict.fromkeys(rule.__name__.rpartition(".")[2].replace("_", "-") for rule in rules), "comment-lost"]


def findings_in(subject: Subject, advice: bool = True) -> list[Finding]:
    """All of them, with those of loading and resolving. Without `advice`, only what keeps the project from running."""
    by_file = _all_about_a_file if advice else _fatal_in_a_file
    found = [*subject.project.findings, *subject.resolution.findings]
    found += [*by_file(subject.settings_file()), *subject.in_each_file(by_file)]
    found += [finding for rule in _rules(advice, by_file=False) for finding in rule.check(subject)]
    return as_configured(found, subject.project, configurable())


def _fatal_in_a_file(file: Subject) -> list[Finding]:
    return [finding for rule in _rules(advice=False, by_file=True) for finding in rule.check(file)]


def _all_about_a_file(file: Subject) -> list[Finding]:
    return [finding for rule in _rules(advice=True, by_file=True) for finding in rule.check(file)]


@cache
def _rules(advice: bool, by_file: bool) -> list[ModuleType]:
    ours = [*_FATAL, *_FATAL_IN_FILES, *(_ADVISORY if advice else ())]
    theirs = [*_of_connectors(fatal=True), *(_of_connectors(fatal=False) if advice else ())]
    return [
        *(rule for rule in ours if (rule not in _ACROSS_FILES) == by_file),
        *(rule for rule in theirs if getattr(rule, "IS_BY_FILE", False) == by_file),
    ]


def _of_connectors(fatal: bool) -> list[ModuleType]:
    return [rule for rule in connector_rules() if getattr(rule, "IS_FATAL", False) == fatal]
