"""Scripts and programs into a project."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import tomli_w

from onceql.check.checking import Checked, declared
from onceql.environment.environment import Environment
from onceql.importing.conflicts import conflict
from onceql.importing.connector_jars import lock_for
from onceql.importing.folder import require_room, write_project
from onceql.importing.folding import folded
from onceql.importing.layout import Layout
from onceql.importing.parts import Part, named_apart, parts_of
from onceql.importing.proof import Fingerprint, fingerprint
from onceql.importing.secrets import Vault
from onceql.importing.sources import Found, read_scripts
from onceql.jars.cache import JarCache
from onceql.jars.lock import LOCK_FILE, write_lock
from onceql.model.findings import Finding, OnceqlError, Place, collected, error, errors_in
from onceql.model.names import Name
from onceql.model.objects import DEFAULT_CATALOG, Options
from onceql.model.progress import Progress
from onceql.model.reports import ImportReport
from onceql.project.jar_paths import jars_in
from onceql.project.lexer import split
from onceql.project.loader import load_sources
from onceql.project.preparing import catalogs_in
from onceql.project.script import Context
from onceql.project.settings import LOCAL, Settings
from onceql.project.source import SETTINGS_FILE, Source
from onceql.project.time_zone import machine_zone, with_zone
from onceql.project.variables import VARIABLE

# What a script may do and a project may not. Any of these that is left must fail the import, as it will fail `check`.
_NOT_FOR_A_PROJECT = ("statement", "job-name", "job-settings", "conflict", "cycle")


def import_scripts(
    paths: Sequence[Path], target: Path, encoding: str, jars: Sequence[Path], progress: Progress
) -> ImportReport:
    require_room(target, list(paths))
    findings: list[Finding] = []
    found = read_scripts(paths, encoding, findings)
    in_use = sorted({match[2] for script in found for match in VARIABLE.finditer(script.source.text)})
    vault = Vault(in_use)
    layout = laid_out([script.source for script in found], vault, findings)
    copied = {f"lib/{jar.name}": jar.read_bytes() for jar in jars}
    settings = Settings(jars=list(copied))
    copied |= dict(_relative_jars(found))
    # The proof needs a value for each variable. Any will do that tells them apart.
    variables = {name: str(1000 + number) for number, name in enumerate(in_use)} | vault.values

    with TemporaryDirectory(prefix="onceql-") as scratch:
        write_project(Path(scratch), copied, "")

        @contextmanager
        def resolved(files: Mapping[str, str], shared: Options) -> Iterator[Checked]:
            own = settings.model_copy(update={"set": dict(shared)})
            environment = Environment(Path(scratch), LOCAL, progress, variables, own)
            sources = (Source(file, text) for file, text in sorted(files.items()))
            with declared(
                environment, load_sources(environment.root, own, LOCAL, environment.variables, sources, [])
            ) as check:
                yield check

        with resolved(declarations := layout.declarations(every_wording=True).files, {}) as check:
            sound, lock = check.resolution.definitions, lock_for(check.findings, JarCache.of_user(progress=progress))
        if lock.maven:
            write_lock(Path(scratch), lock)
            copied[LOCK_FILE] = Path(scratch, LOCK_FILE).read_bytes()
            settings = Settings(jars=[*settings.jars, *lock.maven])
            message = f"The scripts need connectors that onceql doesn't bring, so `jars` lists {', '.join(lock.maven)}."
            fix = "if your servers need other versions, change them there, and run `onceql lock`."
            findings.append(Finding("jar", message, fix, Place(SETTINGS_FILE), "warning"))
            with resolved(declarations, {}) as check:
                sound = check.resolution.definitions
        layout.settle(sound.by_key.keys())
        (old_files, old_jobs), (folder, new_jobs) = layout.as_written(), layout.project()
        with resolved(old_files, {}) as check, progress.step("Planning the scripts as they are"):
            before = [
                _tried(check, file, layout.moved_in(job)) for file, job in zip(old_jobs, layout.jobs, strict=True)
            ]
        with resolved(folder.files, layout.shared_settings) as check, progress.step("Planning the new project's jobs"):
            after = [_tried(check, file, {}) for file in new_jobs]
            refused = [finding for finding in errors_in(check.project.findings) if finding.rule in _NOT_FOR_A_PROJECT]

    for key in sorted(layout.local | layout.disputed):
        findings += conflict(key[1], layout.variants(key), kept_apart=key in layout.local)
    findings += [*layout.alters.stranded(layout.local), *refused]
    proved, faulty = {}, {finding.place.file for finding in refused if finding.place}
    for job, file, old, new in zip(layout.jobs, new_jobs, before, after, strict=True):
        doubts = list(_doubts(file, old, new, vault))
        if isinstance(old, Fingerprint):
            doubts += layout.alters.doubts(job, file, old.tables, layout.local)
        findings += doubts
        proved[file] = not doubts and file not in faulty
    toml = _settings_text(settings.jars, layout.shared_settings)
    files = write_project(target, {SETTINGS_FILE: toml, **folder.files, **copied}, vault.dotenv())
    return ImportReport(files, tuple(dict.fromkeys(findings)), len(layout.declared), proved, tuple(vault.values))


def laid_out(scripts: list[Source], vault: Vault, findings: list[Finding]) -> Layout:
    sources, parts, problems = [], list[Part](), list[Finding]()
    for script in scripts:
        with collected(problems):
            sources.append(vault.lifted(script))
    sources = list(map(vault.with_comments_starred, sources))
    catalogs = catalogs_in(statement for source in sources for statement in split(source, []))
    start = Context({catalog.name.catalog: catalog for catalog in (*catalogs, DEFAULT_CATALOG)}, {})
    for source in sources:
        with collected(problems):
            parts += list(parts_of(source, start, findings))
    findings += [
        replace(problem, message=f"{vault.starred(problem.message)} The file is left out.") for problem in problems
    ]
    if not any(part.pieces for part in parts):
        raise (
            OnceqlError(*findings)
            if findings
            else error("import", "There is no Flink SQL in these files.", "name .sql, .java or .py files.")
        )
    return Layout(folded(named_apart(parts, findings)), start)


def _settings_text(jars: Sequence[str], shared_settings: Options) -> str:
    """The new project's onceql.toml."""
    text = "# Every job has these, unless its file sets another value.\n" + tomli_w.dumps({"set": shared_settings})
    if jars:
        text = tomli_w.dumps({"jars": jars}) + "\n" + text
    return with_zone(text, machine_zone())


def _relative_jars(found: list[Found]) -> Iterator[tuple[str, bytes]]:
    """The jars that scripts name by a relative path, with their content. Such a path now starts at the project."""
    for script in found:
        for statement in split(script.source, []):
            for written in (PurePosixPath(statement.tokens[at].value) for at in jars_in(statement)):
                nearby = (
                    folder / written for folder in (*script.path.parents[: script.source.file.count("/") + 1], Path())
                )
                if (
                    not written.is_absolute()
                    and ".." not in written.parts
                    and (jar := next(filter(Path.is_file, nearby), None))
                ):
                    yield str(written), jar.read_bytes()


def _tried(check: Checked, file: str, moved: Mapping[Name, Name]) -> Fingerprint | Finding:
    try:
        return fingerprint(check, file, moved)
    except OnceqlError as failure:
        return failure.findings[0]


def _doubts(file: str, old: Fingerprint | Finding, new: Fingerprint | Finding, vault: Vault) -> Iterator[Finding]:
    if isinstance(old, Finding):
        message = f"Flink can't plan the script, so this job is not proved to be the same: {vault.starred(old.message)}"
        yield Finding("not-proved", message, "run `onceql check --fix` in the project.", Place(file), "warning")
    elif old != new:
        parts = ("plan", "tables", "settings")
        how = (
            vault.starred(new.message)
            if isinstance(new, Finding)
            else f"its {next(part for part in parts if getattr(old, part) != getattr(new, part))} differ."
        )
        yield Finding(
            "not-proved", f"This job is not as the script had it: {how}", "compare the two by hand.", Place(file)
        )
