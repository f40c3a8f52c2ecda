"""As little of a project as it takes to plan some of its jobs and tables."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from onceql.model.names import Name
from onceql.project.declarations import Declaration, Declarations
from onceql.project.loader import Project
from onceql.project.script import Script


@dataclass(frozen=True)
class Part:
    """It goes by names, so that it can be cut out of any revision."""

    jobs: frozenset[str] = frozenset()
    sinks: frozenset[Name] = frozenset()  # with every job that writes one
    relations: frozenset[Name] = frozenset()

    def of(self, project: Project) -> Project:
        """With all that these need, and with the findings about their files alone."""
        scripts = [job for job in project.jobs if job.job_name in self.jobs or self.sinks & sinks_of(job)]
        declarations = _needed(project, {*self.relations, *(name for job in scripts for name in named_in(job))})
        files = {job.file for job in scripts} | {
            scoped.statement.source.file for needed in declarations for scoped in (*needed.creates, *needed.alters)
        }
        findings = [finding for finding in project.findings if finding.place and finding.place.file in files]
        return replace(project, declarations=declarations, scripts=scripts, findings=findings)


def sinks_of(job: Script) -> set[Name]:
    return {step.target for step in job.writes if step.references}


def named_in(script: Script) -> set[Name]:
    return {name for step in script.steps for name in step.references}


def names_of(declaration: Declaration) -> Iterator[Name]:
    """Its name, and those that it had before."""
    yield declaration.name
    yield from (replace(declaration.name, object=rename.old) for rename in declaration.renames if rename.of == "table")


def without_suffix(name: Name) -> Name:
    """The table that a system table such as `t$files` is about."""
    return replace(name, object=name.object.partition("$")[0]) if "$" in name.object else name


def _needed(project: Project, wanted: Iterable[Name]) -> Declarations:
    reached, waiting = set(), list(wanted)
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            declaration = project.declarations.by_key.get(("table", name))
            waiting += declaration.needs if declaration else [without_suffix(name)]
    return Declarations(
        declaration
        for declaration in project.declarations
        if declaration.kind not in ("table", "view") or declaration.name in reached
    )
