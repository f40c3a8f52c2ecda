"""Which jars tables and jobs need, here and on a cluster."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from onceql.flink.compiler import folders_for, own_jar, sources_for
from onceql.flink.session import load_project_jars
from onceql.jars.bundles import bundles_for, connectors_needed, lacking_for
from onceql.jars.project_jars import ProjectJars
from onceql.model.jobs import Job
from onceql.model.objects import Options
from onceql.model.traits import connector_folders
from onceql.seams.registry import connector_named


class JobJars:
    def __init__(self, own_jars: ProjectJars) -> None:
        self._own_jars, self._cache = own_jars, own_jars.cache

    def load(self, option_lists: Iterable[Options], stand_in: bool = False) -> list[Path]:
        """Put what these options need on our own classpath, and return what a cluster needs of it."""
        option_lists = _available(option_lists)
        self._cache.flink_home()  # here a download shows its progress
        own, bundles = self._own_jars.files, bundles_for(option_lists)
        needed = [traits for options in option_lists for traits in connectors_needed(options)]
        embedded = {bundle for traits in needed for bundle in traits.stand_in_jars if stand_in}
        folders = {connector_folders()[traits.package] / traits.resources for traits in needed if traits.resources}
        resources = [part for folder in sorted(folders) for part in folders_for(self._cache.flink, folder)]
        offline = [own_jar("offline", self._cache)] if stand_in and any(t.connects_to_plan for t in needed) else []
        compiled = self._compiled(option_lists)
        jars = [*self._cache.classpath(bundles | embedded), *compiled, *offline, *own, *resources]
        load_project_jars(jars, own, are_all=stand_in)
        for name in {traits.name for traits in needed}:
            connector_named(name).set_defaults()
        return [*self.connectors_for(option_lists), *own]

    def connectors_for(self, option_lists: Sequence[Options]) -> list[Path]:
        """Return those that we bring."""
        option_lists = _available(option_lists)
        return [*self._cache.classpath(bundles_for(option_lists)), *self._compiled(option_lists)]

    def files_of(self, job: Job) -> list[Path]:
        """Return those that it was planned with: ours, and then the project's."""
        pinned = [self._cache.folder / jar for jar in job.jars if jar not in job.own_jars]
        compiled = self._compiled(use.table.options for use in job.uses)
        return [*pinned, *compiled, *map(self._own_jars.file, job.own_jars)]

    def _compiled(self, option_lists: Iterable[Options]) -> list[Path]:
        """Return those of the connectors that we have as Java sources."""
        needed = {t.family: t for options in option_lists for t in connectors_needed(options) if t.java}
        folders = {name: connector_folders()[t.package] / t.java for name, t in needed.items()}
        return [
            own_jar(name, self._cache, self._cache.classpath(t.jars), folders[name])
            for name, t in sorted(needed.items())
            if sources_for(self._cache.flink, folders[name])
        ]


def _available(option_lists: Iterable[Options]) -> list[Options]:
    """A connector that this version of Flink lacks is reported where a statement needs it."""
    return [options for options in option_lists if not lacking_for(options)]
