"""Keeps what would expand past the limits away from Flink."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from onceql.model.findings import Finding, OnceqlError
from onceql.model.names import Name
from onceql.model.objects import Definitions, View
from onceql.project.declarations import Declaration, Declarations
from onceql.project.expansion import Expansion, expansion_of, first_refusal
from onceql.project.lexer import lex_one
from onceql.project.script import Script, ScriptStep
from onceql.project.usage import used_by


class Sizes:
    """It keeps the sizes that it has worked out, for the next reading of the same project."""

    def __init__(self) -> None:
        self._views = _Views([])
        self._refusals: dict[Script, Finding | None] = {}

    def within_limits(
        self, declarations: Declarations, scripts: Iterable[Script], findings: list[Finding]
    ) -> tuple[list[Script], set[Name]]:
        """Return the scripts with the steps that are too large marked as broken, and the names of such declarations.

        The views that they are made from go with them: just short of a limit, those are slow to plan too.
        """
        if self._views.declared != declarations.views:
            earlier, self._views = self._views, _Views(declarations.views)
            if earlier.sizes != self._views.sizes:
                self._refusals = {}
        views, left_out, known = self._views.sizes, set(self._views.left_out), self._refusals
        findings += self._views.findings
        self._refusals = {
            script: known[script] if script in known else first_refusal(script.steps, views) for script in scripts
        }
        kept = []
        for script, refusal in self._refusals.items():
            if refusal:
                findings.append(refusal)
                left_out |= views.keys() & {name for step in script.steps for name in step.references}
                # CREATE TABLE … AS is a step too, and a declaration that is made from a temporary view would plan that.
                left_out |= {made.name for made in script.objects if made.ddl.kind == "table" and made.references}
                steps = [replace(step, statement=replace(step.statement, broken=True)) for step in script.steps]
                script = replace(script, steps=steps)
            kept.append(script)
        for declaration in reversed(declarations if left_out else ()):
            if declaration.name in left_out:
                left_out |= declaration.needs & views.keys()
        return kept, left_out


class _Views:
    def __init__(self, declared: list[Declaration]) -> None:
        self.declared = declared
        self.sizes: dict[Name, Expansion] = {}
        self.left_out: set[Name] = set()
        self.findings: list[Finding] = []
        for declaration in declared:
            for create in declaration.creates:
                expansion = expansion_of(create.statement, create.context, self.sizes).as_view()
                if refusal := expansion.refusal(create.place):
                    self.findings.append(refusal)
                    self.left_out.add(declaration.name)
            if declaration.name not in self.left_out and declaration.needs.isdisjoint(self.left_out):
                self.sizes[declaration.name] = expansion
            else:
                self.left_out.add(declaration.name)


def require_within_limits(steps: Sequence[ScriptStep], definitions: Definitions) -> None:
    """For the steps of one session, on what is applied."""
    views: dict[Name, Expansion] = {}
    for view in used_by((step.stored for step in steps), definitions):
        if isinstance(view, View):
            context = replace(steps[0].context, scope=view.scope)
            views[view.name] = expansion_of(lex_one(view.query), context, views).as_view()
    if refusal := first_refusal(steps, views):
        raise OnceqlError(refusal)
