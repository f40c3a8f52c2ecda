"""The commands that need no server."""

import sys
from enum import StrEnum, auto
from json import dumps
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Context, Option

from onceql.cli.invocation import Debug, Json, invoked
from onceql.cli.output import annotations, documents, graphs, outcomes, render
from onceql.cli.output.terminal import print_json, text
from onceql.deploy.history.revisions import git
from onceql.model.findings import Finding, OnceqlError, errors_in
from onceql.model.reports import HISTORIES

app = typer.Typer()


def _known_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise typer.BadParameter(f"there is no text encoding called {name}.") from None
    return name


class CheckFormat(StrEnum):
    TEXT = auto()
    JSON = auto()
    SARIF = auto()
    GITHUB = auto()


class LineageFormat(StrEnum):
    TREE = auto()
    MERMAID = auto()
    OPENLINEAGE = auto()


@app.command()
def check(
    context: Context,
    paths: Annotated[list[Path] | None, Argument(help="Report only on these files and folders.")] = None,
    fix: Annotated[bool, Option("--fix", help="Apply the fixes that take no judgement.")] = False,
    output: Annotated[CheckFormat, Option("--format")] = CheckFormat.TEXT,
    watch: Annotated[bool, Option("--watch", help="Check again at each save, until Ctrl-C.")] = False,
    flink_version: Annotated[
        str | None, Option(metavar="VERSION", help="Check for this version of Flink, and not for the project's own.")
    ] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Find all that can be known offline."""
    with invoked(context, json or output == CheckFormat.JSON, debug) as invocation:
        wanted, annotated = (
            [invocation.folder / path for path in paths or ()],
            output in (CheckFormat.SARIF, CheckFormat.GITHUB),
        )
        if watch and (fix or annotated or invocation.json):
            raise typer.BadParameter("it goes with neither --fix, --json nor --format.", param_hint="--watch")
        if watch:
            from onceql.cli.commands.watch import check_at_each_save

            return check_at_each_save(invocation, wanted, flink_version)
        try:
            report = invocation.workspace().check(wanted, fix, flink_version)
        except OnceqlError as failure:
            if not annotated:
                raise
            findings = failure.findings
        else:
            findings = report.findings
            if not annotated:
                invocation.show(documents.check(report), render.check(report))
        if annotated:
            _annotate(findings, output, invocation.folder)
        raise typer.Exit(1 if errors_in(findings) else 0)


@app.command("test")
def run_tests(
    context: Context,
    paths: Annotated[list[Path] | None, Argument(help="Only the tests or jobs in these files and folders.")] = None,
    generate: Annotated[
        bool, Option("--generate", help="Compare jobs with their batch answers on made-up rows.")
    ] = False,
    seed: Annotated[int, Option(help="With --generate: another gives other rows.")] = 0,
    histories: Annotated[int, Option(min=1, help="With --generate: how many sets of rows each job gets.")] = HISTORIES,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Also write the outcomes as JUnit XML.")] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Run jobs on given rows, and compare what they write."""
    with invoked(context, json, debug) as invocation:
        workspace, chosen = invocation.workspace(), [invocation.folder / path for path in paths or ()]
        results = workspace.test_generated(chosen, seed, histories) if generate else workspace.test(chosen)
        if junit:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(outcomes.junit(results))
        invocation.show(documents.tests(results), outcomes.lines(results))
        raise typer.Exit(0 if all(result.passed for result in results) else 1)


@app.command()
def lineage(
    context: Context,
    name: Annotated[str | None, Argument(metavar="[TABLE[.COLUMN]]", help="Only what is downstream of this.")] = None,
    upstream: Annotated[bool, Option("--upstream", help="Where it comes from instead.")] = False,
    columns: Annotated[bool, Option("--columns", help="Column by column.")] = False,
    output: Annotated[LineageFormat, Option("--format", help="How to print it.")] = LineageFormat.TREE,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Show where rows and values come from, and where they go."""
    from onceql.lineage.flows import nodes_called

    with invoked(context, json, debug) as invocation:
        workspace = invocation.workspace()
        graph = workspace.lineage()
        starts = nodes_called(name, graph, columns) if name else []
        edges = graph.around(starts, upstream) if starts else graph.edges(columns)
        if output == LineageFormat.OPENLINEAGE:
            from onceql.lineage.events import events

            found = list(events(graph, edges, workspace.root.name))
            invocation.show(found, [text(dumps(event)) for event in found])
        elif output == LineageFormat.MERMAID:
            invocation.show({"mermaid": (chart := graphs.mermaid(edges, starts))}, [text(chart)])
        else:
            invocation.show(documents.lineage(edges), graphs.tree(edges, starts, upstream))


@app.command("import")
def import_(
    context: Context,
    sources: Annotated[list[Path], Argument(help="SQL, Java or Python files, or folders of them.")],
    to: Annotated[Path, Option(metavar="DIR", help="The new project's folder.")],
    live: Annotated[bool, Option("--live", help="Take what the catalogs that they create hold now.")] = False,
    encoding: Annotated[str, Option(callback=_known_encoding, help="Of files with no byte order mark.")] = "utf-8",
    jar: Annotated[list[Path] | None, Option(exists=True, dir_okay=False, help="One that the scripts need.")] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Make a project of existing scripts, or of a live catalog."""
    with invoked(context, json, debug) as invocation:
        workspace, sources, to = (
            invocation.workspace(),
            [invocation.folder / source for source in sources],
            invocation.folder / to,
        )
        report = (
            workspace.import_live(sources, to, encoding)
            if live
            else workspace.import_scripts(sources, to, encoding, jar or ())
        )
        invocation.show(documents.imported(report), render.imported(report, to))
        raise typer.Exit(1 if errors_in(report.findings) else 0)


@app.command()
def lock(
    context: Context,
    upgrade: Annotated[bool, Option("--upgrade", help="Move to this release's connectors and tuning.")] = False,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Also copy the connectors, for a cluster's lib/.")
    ] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Pin the project's jars. Upgrading onceql then restarts no job."""
    with invoked(context, json, debug) as invocation:
        pinned = invocation.workspace().lock(upgrade)
        others = [f"{name} for Flink {version}" for version, pins in pinned.flink.items() for name in sorted(pins)]
        names = ", ".join(
            [*sorted(pinned.connectors), *others, *pinned.maven, *pinned.files, f"tuning {pinned.tuning}"]
        )
        lines = [text(f"onceql.lock pins {names}. Commit it.")]
        if export:
            lines.append(text(f"{export} has {len(invocation.workspace().export_jars(export))} jars."))
        invocation.show(pinned.model_dump(), lines)


def _annotate(findings: tuple[Finding, ...], output: CheckFormat, folder: Path) -> None:
    prefix = git(folder, "rev-parse", "--show-prefix") or ""
    if output == CheckFormat.SARIF:
        print_json(annotations.sarif(findings, prefix))
    else:
        sys.stdout.writelines(f"{line}\n" for line in annotations.github(findings, prefix))
