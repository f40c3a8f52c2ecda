"""The findings, and what completion and hovers draw on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from onceql.check.checking import checked
from onceql.check.discovery import locked_project
from onceql.check.needs import kinds_of_options
from onceql.environment.environment import Environment
from onceql.flink.session import Session
from onceql.flink.vocabulary import vocabulary_of
from onceql.lsp.questions.view import EditorView, fit_to_show, hiding_secrets
from onceql.model.findings import Finding, OnceqlError
from onceql.model.names import Name
from onceql.model.objects import Column, Options, Table, View
from onceql.model.vocabulary import Vocabulary

Fingerprinted = tuple[int, Table | View]


def findings_in(view: EditorView) -> Sequence[Finding]:
    try:
        findings = view.workspace.check().findings
    except OnceqlError as failure:
        findings = failure.findings
    return view.workspace.answer(partial(fit_to_show, findings=findings)) if findings else ()


def changed_relations(view: EditorView, known: Mapping[Name, int]) -> dict[Name, Fingerprinted | None]:
    """The tables and views whose fingerprint is not the known one, and None for each that is gone or broken."""

    def changes(environment: Environment) -> dict[Name, Fingerprinted | None]:
        with checked(environment, locked_project(environment), remembering=True) as check:
            relations = {relation.name: relation for relation in check.resolution.definitions.relations}
        hide = hiding_secrets(environment)
        changed: dict[Name, Fingerprinted | None] = dict.fromkeys(known.keys() - relations.keys())
        for name, relation in relations.items():
            fingerprint = hash((relation.columns, relation.comment, isinstance(relation, Table) and relation.connector))
            if fingerprint != known.get(name):
                changed[name] = fingerprint, _to_show(relation, hide)
        return changed

    return view.workspace.answer(changes)


def vocabulary_for(view: EditorView, options: Options) -> Vocabulary:
    """With the jars of the project, and of these options, which are still being typed."""

    def vocabulary(environment: Environment) -> Vocabulary:
        environment.job_jars.load(kinds_of_options(locked_project(environment)), stand_in=True)
        return vocabulary_of(Session({}), environment.job_jars.connectors_for([options]))

    return view.workspace.answer(vocabulary)


def _to_show(relation: Table | View, hide: Callable[[str], str]) -> Table | View:
    """With no options, expressions or query. Those, and comments, may have a variable's value in them."""
    comment = relation.comment and hide(relation.comment)
    columns = tuple(
        Column(
            column.name,
            hide(column.type) if "'" in column.type else column.type,
            column.comment and hide(column.comment),
        )
        for column in relation.columns
    )
    if isinstance(relation, View):
        return replace(relation, columns=columns, expanded_query="", comment=comment, query="")
    return Table(relation.name, columns, {"connector": relation.connector}, comment)
