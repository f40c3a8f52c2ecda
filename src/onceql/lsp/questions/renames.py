"""Has Flink confirm that the edits of a rename change a name, and nothing else."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace

from onceql.check.checking import Checked, checked, declared
from onceql.check.discovery import locked_project
from onceql.check.needs import kinds_of_options
from onceql.deploy.planning.planning import plan_against_revision
from onceql.environment.environment import Environment
from onceql.flink.settings import for_planning
from onceql.flink.shapes import shape_of
from onceql.lsp.questions.checking import findings_in
from onceql.lsp.questions.view import EditorView, fit_to_show, hiding_secrets
from onceql.model.findings import OnceqlError, error, errors_in
from onceql.model.names import Name
from onceql.model.objects import Definitions, Table
from onceql.model.plan import Plan
from onceql.model.resolution import Resolution
from onceql.plan.ledger.flows import ledger_key
from onceql.plan.planner import plan_between
from onceql.project.loader import Project
from onceql.project.parts import Part, named_in, sinks_of, without_suffix
from onceql.project.script import RUN_LATER, Script


@dataclass(frozen=True)
class Renaming:
    table: Name
    column: str  # empty if the table itself is renamed
    new: str  # as its catalog keeps it

    @property
    def old(self) -> str:
        return self.column or self.table.object

    @property
    def table_after(self) -> Name:
        return self.table if self.column else replace(self.table, object=self.new)


@dataclass(frozen=True)
class Confirmed:
    risks: tuple[str, ...]  # that `plan` will name
    jobs: Mapping[str, bool]  # those that use the table, and whether each writes it


@dataclass(frozen=True)
class _Reading:
    """What Flink makes of all that uses a table."""

    resolution: Resolution
    shapes: Mapping[str, list[str]]  # by file or view
    jobs: Mapping[str, bool]


def confirmed(view: EditorView, edited: Mapping[str, str], renaming: Renaming) -> Confirmed:
    """Raises with the reason if it can't be."""
    after = replace(view, unsaved={**view.unsaved, **edited})
    for version, complaint in ((view, "The project has an error to mend first"), (after, "Flink would refuse it")):
        for found in errors_in(findings_in(version)):
            raise error("rename", f"{complaint}{f', in {found.place.file}' if found.place else ''}: {found.message}")

    def read_before(environment: Environment) -> tuple[Resolution, _Reading]:
        with checked(environment, locked_project(environment), remembering=True) as whole:
            _require_own_rows(whole.resolution, renaming)
            _require_no_temporary_copy(whole.project, renaming)
        with _read(environment, renaming.table, renaming) as (_, reading):
            return whole.resolution, reading

    def compare(environment: Environment) -> Confirmed:
        with _read(environment, renaming.table_after, renaming) as (check, reading):
            _require_same(before, reading, renaming)
            plan = plan_against_revision(check, before.resolution)
        if plan.refusals:
            raise OnceqlError(*fit_to_show(environment, plan.refusals))
        risks = [f"{hazard}: {why}" for change in plan.changes for hazard, why in change.risks]
        with checked(environment, locked_project(environment), remembering=True) as whole:
            risks += _risks_to_jobs(plan_between(whole_before, whole.resolution))
        return Confirmed(tuple(map(hiding_secrets(environment), risks)), before.jobs)

    whole_before, before = view.workspace.answer(read_before)
    return after.workspace.answer(compare)


def _risks_to_jobs(plan: Plan) -> Iterator[str]:
    for job in plan.jobs:
        if job.is_refused:
            yield f"the job {job.name} needs a rebuild"
        yield from (f"{hazard}: the job {job.name} is `{job.verdict}`" for hazard in job.hazards)


@contextmanager
def _read(environment: Environment, table: Name, renaming: Renaming) -> Iterator[tuple[Checked, _Reading]]:
    project = locked_project(environment)
    environment.job_jars.load(kinds_of_options(project), stand_in=True)
    reached = _made_from(table, project)
    scripts = [script for script in project.scripts if reached & set(map(without_suffix, named_in(script)))]
    part = Part(relations=frozenset(reached.union(*map(named_in, scripts))))
    # What is left of a tree without these is positions. Flink numbers a name that a row has twice.
    either_name = re.compile(rf"(?i)(?<!\w)({re.escape(renaming.old)}|{re.escape(renaming.new)})\d*(?!\w)")
    with declared(environment, part.of(project)) as check:
        shapes = {script.file: list(_shapes_in(check, script)) for script in scripts}
        for view in check.resolution.definitions.views:
            (session := check.stand_in.session()).use(view.scope)
            shapes[f"the view {view.name}"] = [shape_of(session.parse(check.stand_in.actual(view).query))]
        shapes = {
            user: [either_name.sub("_", shape) for shape in check.stand_in.as_declared(own)]
            for user, own in shapes.items()
        }
        jobs = {script.job_name: table in sinks_of(script) for script in scripts if script.writes}
        yield check, _Reading(check.resolution, shapes, jobs)


def _made_from(table: Name, project: Project) -> set[Name]:
    """It, and the views and tables that are made from it. Declarations come after those that they need."""
    reached = {table}
    for declaration in project.declarations:
        if reached & set(map(without_suffix, declaration.needs)):
            reached.add(declaration.name)
    return reached


def _shapes_in(check: Checked, script: Script) -> Iterator[str]:
    session = check.stand_in.session(for_planning((script.writes or script.steps)[0].context.options))
    for step in script.steps:
        if step.statement.broken:
            message = f"Flink can't check {script.file}, since a variable of it has no value."
            raise error("rename", message, "give it one in .env.")
        if step.kind == "query" and step.context.batch != (script.writes or script.steps)[0].context.batch:
            raise error("rename", f"Flink can't check {script.file}, which has queries of both runtime modes.")
        operation = check.stand_in.play(session, step)
        if step.kind in RUN_LATER:
            yield shape_of(operation)


def _require_own_rows(resolution: Resolution, renaming: Renaming) -> None:
    """Two tables on one topic or folder agree on a column by its name, which no query shows."""
    table = resolution.definitions.by_key.get(("table", renaming.table))
    if not (renaming.column and isinstance(table, Table) and table.generic) or table.by_position:
        return
    temporary = (use.table for job in resolution.jobs for use in job.uses if use.temporary)
    for other in (*resolution.definitions.tables, *temporary):
        has_it = any(column.name == renaming.column for column in other.physical_columns)
        if has_it and other.name != table.name and ledger_key(other) == ledger_key(table):
            message = f"{other.name} has the same rows as {table.name}, and would still call it `{renaming.column}`."
            raise error("rename", message, "rename it in both by hand.")


def _require_no_temporary_copy(project: Project, renaming: Renaming) -> None:
    """Its column would get the new name too, while its own rows keep the old one."""
    for step in (step for script in project.scripts for step in script.steps) if renaming.column else ():
        if step.kind == "table" and renaming.table in step.references:
            message = f"In {step.place.file}, a temporary table is made from {renaming.table}, and would change too."
            raise error("rename", message, "rename it by hand.")


def _require_same(before: _Reading, after: _Reading, renaming: Renaming) -> None:
    expected = {table.name: table for table in _renamed(before.resolution.definitions, renaming)}
    for table in after.resolution.definitions.tables:
        wanted = expected.get(table.name)
        if not wanted or (wanted.columns, wanted.options) != (table.columns, table.options):
            raise error("rename", f"That would also change {table.name}, beyond what its own statements say.")
    for user in sorted(before.shapes.keys() | after.shapes.keys()):
        if before.shapes.get(user) != after.shapes.get(user):
            raise error("rename", f"That would change what {user} computes: a name there would mean something else.")


def _renamed(definitions: Definitions, renaming: Renaming) -> Iterator[Table]:
    for table in definitions.tables:
        if table.name == renaming.table:
            columns = (replace(c, name=renaming.new) if c.name == renaming.column else c for c in table.columns)
            table = replace(table, name=renaming.table_after, columns=tuple(columns))
        yield table
