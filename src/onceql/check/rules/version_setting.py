"""A setting of another version of Flink. This one takes any key, and ignores those that it doesn't know."""

from collections.abc import Iterator

from onceql.check.rules.subject import Subject
from onceql.flink.settings import current_key
from onceql.flink.versions.changes import bringing_setting, dropping_setting, successor_of
from onceql.jars.choice import chosen_flink
from onceql.model.findings import Finding

_RULE = "version-setting"
_ELSEWHERE = "If an environment on an older version needs it, put it into that one's `set` in onceql.toml."


def check(subject: Subject) -> Iterator[Finding]:
    settings = list(subject.settings)
    keys = {key for key, _ in settings}
    for key, setting in settings:
        if newer := bringing_setting(key):
            message = f"`{key}` needs Flink {newer.version} or newer, and {chosen_flink()} ignores it."
            yield Finding(_RULE, message, "remove it.", setting.place, "warning")
        elif (changes := dropping_setting(key)) and (new := changes.renamed.get(key)):
            message = f"Flink {chosen_flink()} ignores `{key}`, and knows it only by its new name."
            patches = () if new in keys else subject.renaming(key, setting, new)  # else one would outrank the other
            yield Finding(_RULE, message, f"write `{new}`.", setting.place, patches=patches)
        elif changes:
            message = f"Flink {chosen_flink()} no longer has `{key}`, and would ignore it."
            yield Finding(_RULE, message, f"{changes.removed[key] or 'remove it'}. {_ELSEWHERE}", setting.place)
        elif successor := successor_of(current_key(key), setting.value):
            message = f"Flink {chosen_flink()} no longer takes '{setting.value}' for `{key}`."
            yield Finding(_RULE, message, f"write '{successor}'.", setting.place)
