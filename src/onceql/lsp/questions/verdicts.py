"""One job's verdict against a commit, with as little planning as that takes."""

from dataclasses import dataclass, replace
from functools import partial

from onceql.check.checking import Checked, checked
from onceql.check.discovery import locked_project
from onceql.deploy.history.revisions import revision_of
from onceql.deploy.planning.old_revision import resolved_revision
from onceql.deploy.planning.planning import plan_against_revision
from onceql.environment.environment import Environment
from onceql.lsp.questions.view import EditorView, hiding_secrets
from onceql.model.findings import OnceqlError, Place
from onceql.model.objects import Definitions
from onceql.model.plan import as_text
from onceql.model.resolution import Resolution
from onceql.plan.ledger.flows import ledger_key
from onceql.project.loader import Project
from onceql.project.parts import Part, names_of, sinks_of
from onceql.project.script import Script


@dataclass(frozen=True)
class Verdict:
    place: Place  # the first word of the job's first INSERT
    title: str
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class Committed:
    """What a commit has of a job. The editor keeps it from one question to the next."""

    commit: str
    part: Part
    resolution: Resolution | None  # None if it has errors


def verdict_on(
    view: EditorView, file: str, commit: str, known: Committed | None
) -> tuple[Verdict | None, Committed | None]:
    """There is none for a file that is no streaming job."""
    return view.workspace.answer(partial(_judged, file=file, commit=commit, old=known))


def _judged(
    environment: Environment, file: str, commit: str, old: Committed | None
) -> tuple[Verdict | None, Committed | None]:
    with checked(environment, locked_project(environment), remembering=True) as check:
        return _judged_in(check, environment, file, commit, old)


def _judged_in(
    check: Checked, environment: Environment, file: str, commit: str, old: Committed | None
) -> tuple[Verdict | None, Committed | None]:
    project, new = check.project, check.resolution
    script = next((job for job in project.jobs if job.file == file and not job.batch), None)
    if not script:
        return None, old
    name, place = script.job_name, script.writes[0].statement.place()
    if all(job.name != name for job in new.jobs):
        return Verdict(place, f"job {name}: no verdict while it has an error"), old
    part = _part_around(script, project, new)
    if not old or (old.commit, old.part) != (commit, part):
        old = Committed(commit, part, _resolved(environment, commit, part))
    if not old.resolution:
        return Verdict(place, f"job {name}: no verdict, since it has an error in the last commit"), old
    counterpart = _counterpart(old.resolution, part, project, new)
    plan = plan_against_revision(replace(check, resolution=counterpart), old.resolution)
    if plan.refusals:
        reasons = tuple(hiding_secrets(environment)(refusal.message) for refusal in plan.refusals)
        return Verdict(place, f"job {name}: refused against the last commit", reasons), old
    [change] = (change for change in plan.jobs if change.name == name)
    hazards = "".join(f" [{hazard}]" for hazard in change.hazards)
    reasons = tuple(map(hiding_secrets(environment), as_text(change.reasons)))
    return Verdict(place, f"job {name}: {change.verdict}{hazards} against the last commit", reasons), old


def _part_around(job: Script, project: Project, new: Resolution) -> Part:
    """The job, its tables under each name that they have had, and the other jobs that write its sinks."""
    own = Part(frozenset({job.job_name}))
    used = [declaration for declaration in own.of(project).declarations if declaration.kind in ("table", "view")]
    written = {ledger_key(use.table) for own in new.jobs if own.name == job.job_name for use in own.sinks}
    tables = (*new.definitions.tables, *(use.table for other in new.jobs for use in other.sinks if use.temporary))
    sinks = sinks_of(job) | {table.name for table in tables if ledger_key(table) in written}  # as on one topic
    sinks |= {name for declaration in used if declaration.name in sinks for name in names_of(declaration)}
    return Part(own.jobs, frozenset(sinks), frozenset(name for declaration in used for name in names_of(declaration)))


def _resolved(environment: Environment, commit: str, part: Part) -> Resolution | None:
    with revision_of(environment.root, commit) as folder:
        try:
            old = resolved_revision(environment, folder, commit, part)
        except OnceqlError as failure:
            if not any(finding.place for finding in failure.findings):  # such as a download, which may work next time
                raise
            return None
    return Resolution(old.definitions, old.jobs, variants=old.variants)


def _counterpart(old: Resolution, part: Part, project: Project, new: Resolution) -> Resolution:
    """With what the old side has, so that nothing seems dropped that is only left out."""
    had = {relation.name for relation in old.definitions.relations}
    kept = {declaration.name for declaration in project.declarations if had.intersection(names_of(declaration))}
    cut = Part(part.jobs | {job.name for job in old.jobs}, part.sinks, part.relations | kept).of(project)
    relations, jobs = {declaration.name for declaration in cut.declarations}, {job.job_name for job in cut.jobs}
    definitions = (found for found in new.definitions if found.kind not in ("table", "view") or found.name in relations)
    return replace(new, definitions=Definitions.of(definitions), jobs=tuple(j for j in new.jobs if j.name in jobs))
