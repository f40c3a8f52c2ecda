"""What a project uses and doesn't declare: the catalogs of its metalake, and the tables of its databases' catalogs.

They become declarations like any other. `lock` keeps a copy, for the commands that connect to nothing.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from onceql.catalogs.connection import Connection
from onceql.catalogs.gravitino.properties import as_catalog, is_usable
from onceql.environment.access import Access, require_not_hidden, to_read
from onceql.environment.environment import Environment
from onceql.flink.ddl import create_sql
from onceql.jars.lock import LOCK_FILE, Lock
from onceql.model.findings import Finding, errors_in
from onceql.model.names import Name
from onceql.model.objects import Database, Definition, Table
from onceql.project.loader import Project, load
from onceql.project.source import Source
from onceql.project.variables import VARIABLE

DISCOVERED = "<discovered>"


def live_project(environment: Environment) -> Project:
    """The sandbox has neither a metalake nor the team's tables."""
    if environment.target.redirects:
        return locked_project(environment)
    project = environment.project()
    return _with(discover(environment, project), project, environment)


def locked_project(environment: Environment, lock: Lock | None = None, project: Project | None = None) -> Project:
    """`project` is another revision, with its `lock`."""
    own = project or environment.project()
    found = (lock or environment.own_jars.lock).discovered
    declared = {str(declaration.name) for declaration in own.declarations} if found else ()
    statements = {name: sql for name, sql in found.items() if name not in declared}
    for name in (match[2] for sql in statements.values() for match in VARIABLE.finditer(sql)):
        environment.variables.fallbacks.setdefault(name, "unknown")  # nothing connects with it
    return _with(statements, own, environment)


def discover(environment: Environment, project: Project) -> dict[str, str]:
    """The statement of each, by its name."""
    found: dict[str, str] = {}
    if environment.gravitino.metalake and (wanted := project.undeclared_catalogs):
        for registered in (environment.gravitino.metalake.catalogs() or {}).values():
            if registered.name in wanted and is_usable(registered):
                catalog, secrets = as_catalog(registered)
                environment.variables.fallbacks |= secrets
                found[registered.name] = create_sql(catalog)
        require_not_hidden(environment.gravitino, wanted - found.keys())
        project = _with(found, project, environment)
    return found | {str(table.name): create_sql(table) for table in _tables_of_databases(environment, project)}


def as_not_yet_locked(finding: Finding, project: Project) -> Finding:
    """For `check`, which can't tell a slip from what only a server knows."""
    if finding.rule not in ("unknown-catalog", "unknown-database", "unknown-table"):
        return finding
    has_metalake = any(env_settings.gravitino for env_settings in project.settings.env.values())
    read_only = [name for name, catalog in project.start.catalogs.items() if catalog.is_read_only]
    names = [*read_only, *(project.undeclared_catalogs if has_metalake else ())]
    if finding.sought_in not in names:
        return finding
    fix = f"if only Gravitino or the database knows it, note it in {LOCK_FILE} with `onceql --env NAME lock`."
    return replace(finding, fix=fix, severity="warning")


def _with(statements: dict[str, str], project: Project, environment: Environment) -> Project:
    if not statements:
        return project
    sources = [Source(DISCOVERED, "".join(f"{sql};\n" for sql in statements.values()))]
    if project.root == environment.root:
        return environment.project(sources)
    return load(project.root, project.settings, environment.name, environment.variables, sources)


def _tables_of_databases(environment: Environment, project: Project) -> Iterator[Definition]:
    read_only = [catalog for catalog in project.start.catalogs.values() if catalog.is_read_only]
    if not read_only:
        return
    known = {declaration.name for declaration in project.declarations}
    known |= {part.name for declaration in project.declarations for part in (*declaration.creates, *declaration.alters)}
    known |= {step.defines for script in project.scripts for step in script.steps if step.defines}
    for catalog in read_only:
        wanted = {name for name in project.names if name.catalog == catalog.name.catalog and name.database}
        wanted = (wanted | {Name(name.catalog, name.database) for name in wanted}) - known - {catalog.default_database}
        if not wanted or any(error.rule == "missing-variable" for error in errors_in(project.findings)):
            continue
        environment.job_jars.load([catalog.options])
        with closing(Connection(environment.root, dict, environment.variables.secrets)) as connection:
            connection.open(catalog)
            read = (connection.read(Table(name, ()) if name.object else Database(name)) for name in sorted(wanted))
            found = [held.definition for held in read if held]
            Access(environment, connection).require(to_read([catalog, *found]))
        yield from (replace(table, options={}) if isinstance(table, Table) else table for table in found)
