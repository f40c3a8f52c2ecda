"""Finds what is deployed and a checkout lacks, which an apply from there would take back without meaning to.

A commit that is not in the checkout's history may still be there as a squash or a rebase, and a shallow clone has
hardly any history. So it goes by what each such commit changed, and whether the files have that change.
"""

import getpass
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path

from onceql.deploy.environment import Environment
from onceql.deploy.revisions import git
from onceql.flink.ddl import create_sql
from onceql.flink.scripts import job_sql
from onceql.model.plan import Plan, Risk
from onceql.model.snapshot import Goal, Revision, Snapshot
from onceql.plan.state.expressions import digest
from onceql.project.lexer import lex

_ANCESTORS_NOTED = 50
_BLOB_LENGTH = 12
_SQL = ":(glob,icase)**/*.sql"


def with_what_the_checkout_lacks(environment: Environment, plan: Plan) -> Plan:
    """As `drift`. One's own sandbox follows one from branch to branch."""
    if (environment.target.redirects and not environment.shares_store) or not (
        checkout := _Checkout.at(environment.root)
    ):
        return plan
    lacking, common = _snapshots_since_common(environment, checkout)
    if not lacking or checkout.has_had(lacking[0], common):
        return replace(plan, revision=checkout.revision)
    texts = [_texts_of(goal) for goal in (*lacking, common or Goal())]
    wanted = _texts_of(plan.goal)

    def risks(name: str) -> Iterator[Risk]:
        if not _has_change(wanted.get(name), texts[-1].get(name), texts[0].get(name)):
            changed_by = (
                each
                for each, (now, was) in zip(lacking, pairwise(texts), strict=True)
                if now.get(name) != was.get(name)
            )
            yield "drift", f"this checkout lacks {_described(next(changed_by))}, which is deployed; this would undo it"

    changes = (
        change.with_risks(risks(f"{change.definition.kind} {(change.live or change.definition).name}"))
        for change in plan.changes
    )
    jobs = (
        job
        if job.verdict == "unchanged" and job.state and job.state.phase != "stopped"
        else job.with_risks(risks(f"job {job.name}"))
        for job in plan.jobs
    )
    # After a part of it, the rest of the checkout is as stale as before.
    return replace(
        plan, changes=tuple(changes), jobs=tuple(jobs), revision=checkout.revision if plan.only is None else None
    )


def revision_of_snapshot(snapshot: Snapshot) -> Revision | None:
    """One that has only a commit tells no more than that."""
    if snapshot.revision or not snapshot.commit:
        return snapshot.revision
    return Revision(snapshot.commit.removesuffix("-dirty"), snapshot.author)


@dataclass(frozen=True)
class _Checkout:
    root: Path
    revision: Revision
    name: str
    history: frozenset[str]
    cut_at: frozenset[str]  # in a shallow clone, the commits whose own ancestors it doesn't know

    @classmethod
    def at(cls, root: Path) -> "_Checkout | None":
        if not (head := git(root, "log", "-1", "--format=%H%n%cI%n%an")):
            return None
        commit, time, author = f"{head}\n".split("\n")[:3]
        history = (git(root, "rev-list", "HEAD") or "").split()
        oldest = (
            git(root, "cat-file", "commit", each) or ""
            for each in (git(root, "rev-list", "--max-parents=0", "HEAD") or "").split()
        )
        cut_at = [
            line.split()[1]
            for text in oldest
            for line in text.partition("\n\n")[0].splitlines()
            if line.startswith("parent ")
        ]
        name = digest(getpass.getuser(), str(root))
        blobs = (line.split()[1] for line in (git(root, "ls-files", "--stage", "--", _SQL) or "").splitlines())
        revision = Revision(
            commit,
            author,
            datetime.fromisoformat(time),
            tuple([*history[1:], *cut_at][:_ANCESTORS_NOTED]),
            tuple(sorted({blob[:_BLOB_LENGTH] for blob in blobs})),
            edited_in=name if git(root, "status", "--porcelain", "--", _SQL) else None,
        )
        return cls(root, revision, name, frozenset((*history, *cut_at)), frozenset(cut_at))

    def descends_from(self, deployed: Revision, deployed_before: Revision | None) -> bool:
        if deployed.edited_in not in (None, self.name):
            return False
        if deployed.commit in self.history:
            return True
        # It may lie beyond where a shallow clone ends, unless that end is known to be older.
        older = {*deployed.ancestors, *([deployed_before.commit] if deployed_before else ())}
        if self.cut_at <= older or self.revision.commit in older:
            return False
        return deployed.time is None or self.revision.time is None or deployed.time <= self.revision.time

    def has_had(self, deployed: Snapshot, common: Snapshot | None) -> bool:
        """Whether its history has each file just as it was deployed. It may then have changed them again."""
        revision, base = deployed.revision, common and common.revision
        if not revision or revision.edited_in:
            return False
        since = [f"^{base.commit}"] if base and git(self.root, "cat-file", "-t", base.commit) else []
        log = git(self.root, "log", "--raw", "--no-abbrev", "--format=", "HEAD", *since, "--", _SQL) or ""
        seen = {line.split()[3][:_BLOB_LENGTH] for line in log.splitlines() if line.startswith(":")}
        new = set(revision.blobs) - set(base.blobs if base else ())
        return bool(new) and new <= seen


def _snapshots_since_common(environment: Environment, checkout: _Checkout) -> tuple[list[Snapshot], Snapshot | None]:
    """Those from commits that the checkout doesn't descend from, newest first; and the one before them."""
    store, lacking = environment.store, list[Snapshot]()
    ids = store.snapshot_ids()
    for index, snapshot in enumerate(map(store.snapshot, ids)):
        revision = revision_of_snapshot(snapshot)
        if revision is None or (revision.commit in checkout.history and checkout.descends_from(revision, None)):
            return lacking, snapshot
        earlier = (revision_of_snapshot(store.snapshot(each)) for each in ids[index + 1 :])
        if checkout.descends_from(
            revision, next((each for each in earlier if each and each.commit != revision.commit), None)
        ):
            return lacking, snapshot
        lacking.append(snapshot)
    return lacking, None


def _texts_of(goal: Goal) -> dict[str, str]:
    texts = {f"{definition.kind} {definition.name}": create_sql(definition) for definition in goal.definitions}
    return texts | {f"job {job.name}": job_sql(job) for job in goal.jobs}


def _has_change(wanted: str | None, before: str | None, deployed: str | None) -> bool:
    """Whether `wanted` has each edit that led from `before` to `deployed`. None is an object that isn't there."""
    if deployed in (before, wanted):
        return True
    if wanted is None or deployed is None or before is None:
        return False
    return set(_edits(before, deployed)) <= set(_edits(before, wanted))


def _edits(old: str, new: str) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """Each as the tokens that it replaces, and those that it puts there."""
    before, after = ([token.text for statement in lex(sql) for token in statement.tokens] for sql in (old, new))
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        if kind != "equal":
            yield start, end, tuple(after[new_start:new_end])


def _described(snapshot: Snapshot) -> str:
    revision = revision_of_snapshot(snapshot)
    assert revision
    if revision.edited_in:
        return f"what {snapshot.author} applied on top of commit {revision.commit[:10]} and had not committed"
    return f"commit {revision.commit[:10]} by {revision.author}"
