"""Reads a whole project."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from onceql.model.findings import Finding, OnceqlError, Place, collected
from onceql.model.names import Name, literal
from onceql.model.objects import DEFAULT_CATALOG, Catalog, Options
from onceql.model.python_code import CodeByModule, PythonCode, module_in
from onceql.project.declarations import Declaration, gather, suggest
from onceql.project.dialects import in_flinks_dialect
from onceql.project.jar_paths import jar_path, jars_in
from onceql.project.lexer import lex, lex_one, split
from onceql.project.options import as_dict, option_lists
from onceql.project.oversized import leave_out_oversized
from onceql.project.python_modules import PythonModules, python_function_in
from onceql.project.script import Context, Script, Setting
from onceql.project.settings import LOCAL, Settings
from onceql.project.source import SETTINGS_FILE, Source, project_files, read_source, require_portable_name
from onceql.project.statement import Statement
from onceql.project.syntax import creates_catalog, ddl_of, in_quoted_form, module_of, unwrap_statement_sets
from onceql.project.variables import Variables, variable_values


@dataclass(frozen=True)
class Project:
    root: Path
    settings: Settings
    start: Context  # in which each file begins
    declarations: list[Declaration]
    left_out: set[Name]  # of `declarations`, for being in a cycle or too large
    scripts: list[Script]
    findings: list[Finding]
    sources: Mapping[str, Source]  # of the files that hold statements
    secrets: Collection[str]  # their names
    recorded_python: CodeByModule = field(default_factory=dict)  # of its declarations, if they are a snapshot's

    @property
    def jobs(self) -> list[Script]:
        return [script for script in self.scripts if script.writes]

    @property
    def statements(self) -> Iterator[Statement]:
        return (scoped.statement for script in self.scripts for scoped in (*script.objects, *script.steps))

    @property
    def names(self) -> Iterator[Name]:
        """All that it declares or uses."""
        for script in self.scripts:
            yield from (name for name, _ in script.uses)
            yield from (scoped.name for scoped in script.objects)
            yield from (name for scoped in (*script.objects, *script.steps) for name in scoped.references)

    @property
    def undeclared_catalogs(self) -> set[str]:
        return {name.catalog for name in self.names} - self.start.catalogs.keys()

    @property
    def jars(self) -> dict[Path, Place]:
        """Those that statements name, and that are there."""
        found: dict[Path, Place] = {}
        for statement in self.statements:
            for at in jars_in(statement):
                with suppress(OnceqlError):  # reported where the statement is resolved
                    found.setdefault(jar_path(statement.tokens[at].value, self.root), statement.place(at))
        return found

    @cached_property
    def python_modules(self) -> PythonModules:
        return PythonModules(self.root, self.settings.exclude)

    @cached_property
    def python(self) -> CodeByModule:
        """Of the Python functions that statements name, as far as it can be read."""
        found: dict[str, PythonCode] = dict(self.recorded_python)
        for function in filter(None, map(python_function_in, self.statements)):
            with suppress(OnceqlError):  # reported where the statement is resolved
                if module_in(function) not in found:
                    found[module_in(function)] = self.python_modules.code_of(function)
        return found

    @cached_property
    def option_lists(self) -> list[Options]:
        sound = (statement for statement in self.statements if not statement.broken)
        return [
            options
            for statement in sound
            for options in (*map(as_dict, option_lists(statement)), *module_of(statement))
        ]


def variables_of(root: Path, settings: Settings, environment: str, given: Mapping[str, str]) -> Variables:
    values = variable_values(root, environment, {**settings.environment(environment).vars, **given})
    return Variables(values, settings.secrets, sandboxed=environment == LOCAL)


def start_context(settings: Settings, environment: str, variables: Variables, catalogs: Iterable[Catalog]) -> Context:
    """Each `set` of onceql.toml is read as SET statements, with their variables and secrets."""
    defaults, findings = {}, list[Finding]()
    for key, value in (settings.set | settings.environment(environment).set).items():
        filled = variables.fill(lex_one(f"SET {literal(key)} = {literal(value)}"), findings)
        defaults[key] = Setting(filled.tokens[-1].value, Place(SETTINGS_FILE))
    if findings:
        raise OnceqlError(*(replace(finding, place=Place(SETTINGS_FILE)) for finding in findings))
    return Context({catalog.name.catalog: catalog for catalog in (*catalogs, DEFAULT_CATALOG)}, defaults)


def load(
    root: Path,
    settings: Settings,
    environment: str,
    variables: Variables,
    more: Iterable[Source] = (),
    unsaved: Mapping[str, str] | None = None,
) -> Project:
    """Reads on past errors, and lists them in `findings`."""
    findings: list[Finding] = []
    sources = list(more)
    for file in project_files(root, settings.exclude):
        with collected(findings):
            require_portable_name(file)
            is_unsaved = unsaved and file in unsaved
            sources.append(
                Source(file, unsaved[file]) if unsaved and is_unsaved else read_source(root, file, settings.encoding)
            )
    return load_sources(root, settings, environment, variables, sources, findings)


def load_sources(
    root: Path,
    settings: Settings,
    environment: str,
    variables: Variables,
    sources: Iterable[Source],
    findings: list[Finding],
) -> Project:
    files = {
        source.file: [prepared(statement, variables, findings) for statement in split(source, findings)]
        for source in sources
    }
    project = _assemble(root, settings, environment, variables, files, findings)
    oversized = leave_out_oversized(project.declarations, project.scripts, project.findings)
    declarations = [declaration for declaration in project.declarations if declaration.name not in oversized]
    return replace(project, declarations=declarations, left_out=project.left_out | oversized)


def load_as_is(
    root: Path, settings: Settings, environment: str, variables: Variables, texts: Mapping[str, str]
) -> Project:
    """From SQL that we wrote ourselves, whose variables are filled in already."""
    return _assemble(
        root, settings, environment, variables, {file: lex(text, file) for file, text in texts.items()}, []
    )


def _assemble(
    root: Path,
    settings: Settings,
    environment: str,
    variables: Variables,
    files: Mapping[str, list[Statement]],
    findings: list[Finding],
) -> Project:
    # USE CATALOG needs to know the default database of a catalog that a later file may declare.
    start = start_context(
        settings, environment, variables, catalogs_in(file_script for file in files.values() for file_script in file)
    )
    scripts = [Script(file, start) for file in files]
    for script in scripts:
        for statement, joins_previous in unwrap_statement_sets(files[script.file], findings):
            with collected(findings):
                script.read(statement, joins_previous)

    declarations, in_cycles = gather([scoped for script in scripts for scoped in script.objects], findings)
    databases = {declaration.name for declaration in declarations if declaration.kind == "database"}
    databases |= {catalog.default_database for catalog in start.catalogs.values()}
    databases |= {Name(name, "default") for name, catalog in start.catalogs.items() if catalog.on_metastore}
    findings.extend(_unknown_parents(scripts, start.catalogs, databases))
    findings.extend(_clashing_jobs([script for script in scripts if script.writes]))
    findings = _defer_run_variables(scripts, findings)
    findings = list(dict.fromkeys(findings))
    sources = {file: statements[0].source for file, statements in files.items() if statements}
    return Project(
        root, settings, start, declarations, in_cycles, scripts, findings, sources, {*variables.secrets.values}
    )


def prepared(statement: Statement, variables: Variables, findings: list[Finding]) -> Statement:
    statement = in_flinks_dialect(statement, findings)
    if not statement.broken:
        with collected(findings):
            list(option_lists(statement))  # reports a list that can't be read, once
            return variables.fill(in_quoted_form(statement), findings)
    return replace(statement, broken=True)


def catalogs_in(statements: Iterable[Statement]) -> Iterator[Catalog]:
    for statement in statements:
        with suppress(OnceqlError):  # reported where the statement is read
            if creates_catalog(statement) and (ddl := ddl_of(statement)):
                yield Catalog(Name(*ddl.parts), as_dict(next(option_lists(statement), [])))


def _unknown_parents(scripts: list[Script], catalogs: Mapping[str, Catalog], databases: set[Name]) -> Iterator[Finding]:
    for script in scripts:
        parents = [
            (scoped.name.parent, scoped.place)
            for scoped in script.objects
            if scoped.ddl.verb == "CREATE" and scoped.name.database
        ]
        reported = set()
        for name, place in sorted(script.uses + parents, key=lambda pair: pair[1]):
            if name.catalog not in catalogs:
                kind, name, known = "catalog", Name(name.catalog), [Name(catalog) for catalog in catalogs]
            elif name.database and name not in databases:
                kind, known = "database", sorted(databases)
            else:
                continue
            if name not in reported:
                reported.add(name)
                message = f"No file declares a {kind} {name}."
                yield Finding(f"unknown-{kind}", message, suggest(name, known), place, sought_in=name.catalog)


def _clashing_jobs(jobs: list[Script]) -> Iterator[Finding]:
    files: dict[str, str] = {}
    for job in jobs:
        first = job.writes[0]
        if (other := files.setdefault(job.job_name, job.file)) != job.file:
            message = f"{other} and {job.file} are both the job `{job.job_name}`."
            yield Finding("job-name", message, "SET 'pipeline.name' to something else in one.", first.statement.place())
        for write in job.writes[1:]:
            if write.context.options != first.context.options and not (first.context.batch and write.context.batch):
                message = "A file's INSERTs run as one job, but its settings change between them."
                fix = "move the SETs above the first INSERT, or this INSERT to a file of its own."
                if any(scoped.ddl.materialized for scoped in job.objects):
                    fix = "give each materialized table a file of its own, since its FRESHNESS is a setting of the job."
                yield Finding("job-settings", message, fix, write.statement.place())
                break


def _defer_run_variables(scripts: list[Script], findings: list[Finding]) -> list[Finding]:
    """A batch job may get a variable from `run --var`, so until then the lack of it stops nothing else."""
    batch_jobs = {script.file: script for script in scripts if script.batch}

    def deferred(finding: Finding) -> Finding:
        job = batch_jobs.get(finding.place.file) if finding.place and finding.rule == "missing-variable" else None
        if not job or any(scoped.statement.broken for scoped in job.objects):
            return finding
        fix = f"pass it to `onceql run {job.job_name}` with --var. To have the statement checked, set it in .env too."
        return replace(finding, fix=fix, severity="warning")

    return list(map(deferred, findings))
