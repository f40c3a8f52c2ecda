"""What live catalogs hold, into a project whose first plan is empty. It only reads them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import tomli_w

from onceql.catalogs.connection import Connection
from onceql.check.checking import checked
from onceql.check.rules import configurable
from onceql.deploy.access.commands import readable_listing
from onceql.deploy.history.snapshots import record_snapshot
from onceql.deploy.planning.planning import connected_for, plan_against_environment
from onceql.environment.environment import Environment
from onceql.flink.ddl import create_sql
from onceql.importing.folder import Folder, require_room, write_project
from onceql.importing.secrets import Vault
from onceql.importing.sources import read_scripts
from onceql.model.findings import Finding, OnceqlError, Patch, collected, error, errors_in
from onceql.model.names import Name
from onceql.model.objects import Catalog, Definition, Key, View, key_for
from onceql.model.plan import Request, as_text
from onceql.model.reports import ImportReport
from onceql.model.traits import titles_of
from onceql.project.lexer import split
from onceql.project.preparing import catalogs_in, prepared
from onceql.project.settings import LOCAL
from onceql.project.source import SETTINGS_FILE, Source, patch_file, read_source
from onceql.project.syntax import creates_catalog
from onceql.project.time_zone import machine_zone, with_zone
from onceql.project.variables import VARIABLE

_USUAL_NAME = "prod"


def import_live(here: Environment, paths: Sequence[Path], target: Path, encoding: str) -> ImportReport:
    """Writes a project for the catalogs that `paths` create. It takes the variables and settings of `here`."""
    require_room(target, list(paths))
    findings: list[Finding] = []
    found = read_scripts(paths, encoding, findings)
    in_use = {match[2] for script in found for match in VARIABLE.finditer(script.source.text)}
    vault, name = Vault(in_use), _USUAL_NAME if here.name == LOCAL else here.name
    statements = [statement for script in found for statement in split(vault.lifted(script.source), [])]
    typed = [statement for statement in statements if creates_catalog(statement)]
    as_typed = {catalog.name: catalog for catalog in catalogs_in(typed) if not catalog.in_memory}
    if not as_typed:
        raise error(
            "import",
            f"These files create no {titles_of(lambda traits: traits.held_by_catalog)} catalog.",
            "name one with its CREATE CATALOG.",
        )

    settings = here.settings.model_copy(
        update={"env": {name: here.settings.environment(here.name)} | here.settings.env}
    )
    reading = Environment(here.root, name, here.progress, vault.values, settings)
    filled = [prepared(statement, reading.variables, findings) for statement in typed]
    if errors := errors_in(findings):
        raise OnceqlError(*errors)
    catalogs = {catalog.name: catalog for catalog in catalogs_in(filled) if catalog.name in as_typed}
    reading.job_jars.load(catalog.options for catalog in catalogs.values())
    reading.log_in()
    definitions: list[Definition] = list(as_typed.values())
    for catalog in catalogs.values():
        with here.progress.step(f"Reading {catalog.name}"):
            definitions += _contents(reading, catalog, findings)

    folder, lifted_before = Folder(), len(vault.values)
    files = {
        key_for(definition): folder.declare(definition.kind, definition.name, _text_of(definition, vault))
        for definition in definitions
    }
    toml = _settings_text(here, name, stores_secrets=len(vault.values) > lifted_before)
    used = {match[2] for statement in typed for match in VARIABLE.finditer(statement.sql)} & in_use
    vault.values |= {variable: value for variable in sorted(used) if (value := reading.variables.value_of(variable))}
    own_jars = {
        jar: (here.root / jar).read_bytes()
        for jar in (*here.own_jars.paths, "onceql.lock")
        if _is_inside(here.root, jar)
    }
    written = write_project(target, {SETTINGS_FILE: toml, **folder.files, **own_jars}, vault.dotenv())
    while left_out := _settle(Environment(target, name, here.progress, {}), files, findings):
        for key in left_out:
            (target / files.pop(key)).unlink()
    hidden = (replace(finding, message=vault.starred(finding.message)) for finding in findings)
    return ImportReport(
        tuple(file for file in written if (target / file).exists()), tuple(hidden), len(files), {}, tuple(vault.values)
    )


def _contents(environment: Environment, catalog: Catalog, findings: list[Finding]) -> Iterator[Definition]:
    with closing(Connection(environment.root, dict, environment.variables.secrets)) as connection:
        connection.open(catalog)
        for listed in readable_listing(environment, connection, catalog, findings):
            problems: list[Finding] = []
            with collected(problems):
                if described := connection[catalog.name].describe(connection.ddl_session, listed):
                    yield described
            findings += [_left_out(listed.name, problem.message) for problem in problems]


def _text_of(definition: Definition, vault: Vault) -> str:
    use = f"USE {definition.scope.sql};\n\n" if isinstance(definition, View) else ""
    sql = create_sql(definition)
    # What a catalog holds is no variable of ours.
    sql = sql if isinstance(definition, Catalog) else VARIABLE.sub(lambda match: f"${match[0]}", sql)
    return vault.with_comments_starred(vault.lifted(Source("", f"{use}{sql};\n"))).text


def _settle(environment: Environment, files: Mapping[Key, str], findings: list[Finding]) -> list[Key]:
    """The objects that can't be declared as they are. Once there are none, it records the rest as applied."""
    keys = {file: key for key, file in files.items() if key[0] not in ("catalog", "database")}
    with checked(environment) as check:
        errors = errors_in(check.findings)
        faults = {
            keys[finding.place.file]: finding.message
            for finding in errors
            if finding.place and finding.place.file in keys and finding.rule not in configurable()
        }
        if not faults:
            if fatal := [finding for finding in errors if finding.rule not in configurable()]:
                raise OnceqlError(*fatal)
            with connected_for(environment, check) as connection:
                plan = plan_against_environment(environment, check, connection, Request())
            altered = (change for change in plan.changes if change.action == "alter")
            faults = {
                key_for(change.definition): "; ".join(as_text(change.details))
                for change in altered
                if key_for(change.definition) in keys.values()
            }
            faults |= {
                keys[refusal.place.file]: refusal.message
                for refusal in plan.refusals
                if refusal.place and refusal.place.file in keys
            }
    findings += [_left_out(key[1], why) for key, why in faults.items()]
    if not faults:
        _silence(environment.root, errors)
        findings += [
            replace(finding, fix="it is silenced by a comment; mend it when you can.", severity="warning")
            for finding in errors
        ]
        if environment.store.latest_snapshot() is None:
            environment.tenancy()
            record_snapshot(environment, plan.goal, plan.borrowed, "import")
    return list(faults)


def _silence(root: Path, breaches: list[Finding]) -> None:
    """Adds a comment that ignores each finding: what is already there must not keep the project from being applied."""
    rules: dict[tuple[str, int], set[str]] = {}
    for breach in breaches:
        if breach.place and breach.place.file != SETTINGS_FILE:
            rules.setdefault((breach.place.file, breach.place.line), set()).add(breach.rule)
    for (file, line), names in sorted(rules.items(), reverse=True):
        start = read_source(root, file).offset(line)
        patch_file(root, file, "utf-8", [Patch(start, start, f"-- onceql: ignore {', '.join(sorted(names))}\n")])


def _left_out(name: Name, why: str) -> Finding:
    fix = "it stays as it is in the catalog. Declare it by hand if a job needs it."
    return Finding("not-imported", f"{name} is left out: {why}", fix, severity="warning")


def _settings_text(here: Environment, name: str, stores_secrets: bool) -> str:
    """The new project's onceql.toml: the text of the one in `here`, with its comments, and what the import adds."""
    text = read_source(here.root, SETTINGS_FILE).text if (here.root / SETTINGS_FILE).exists() else ""
    text = re.sub(r"(?m)^encoding\s*=.*\n", "", text)  # the new files are UTF-8
    if name not in here.settings.env:
        text += "\n" + tomli_w.dumps({"env": {name: {}}}) + "# To run jobs here, add `flink` and `savepoints`.\n"
    if stores_secrets and not (name in here.settings.env and here.settings.env[name].store_secrets):
        note = "store_secrets = true  # its tables hold passwords in clear, and other clients count on that"
        text, found = re.subn(rf"(?m)^\[env\.{re.escape(name)}].*", lambda header: f"{header[0]}\n{note}", text)
        if not found:
            raise error(
                "import", "The catalogs hold passwords in clear.", f"set store_secrets = true under [env.{name}]."
            )
    return with_zone(text.lstrip(), machine_zone())


def _is_inside(root: Path, file: str) -> bool:
    return (root / file).is_file() and not Path(file).is_absolute() and ".." not in Path(file).parts
