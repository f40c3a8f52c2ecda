"""Object reuse, for a job in which no step holds on to a row that the step before it goes on to change."""

import json
import re

from onceql.flink.tuning.common import PASSING, STATELESS, Tuning, has_version
from onceql.model.calls import USERS_CODE
from onceql.model.jobs import Job
from onceql.model.plan_graph import PlanGraph, PlanNode

_COPYING = re.compile(r"(local-|global-)?(group|window)-aggregate|deduplicate|rank|join")
# Behind an exchange each row is a new object, which these may keep.
_KEEPING = {"group-window-aggregate", "window-join"}
# These turn a row into bytes at once, and leave it as it is.
_SERIALISING = {"exchange", "local-window-aggregate"}
_ORDERING = re.compile(r"\$(<|>|<=|>=|SEARCH|GREATEST|LEAST|.*BETWEEN.*)\$\d+")


def object_reuse(job: Job) -> Tuning | None:
    if job.own_jars or USERS_CODE.search(json.dumps(job.plan)):
        return None
    if not all(("sink" if use.writes else "source") in use.table.traits.allows_object_reuse for use in job.uses):
        return None
    if has_version(job, 4):
        is_safe = all(_takes_reused_rows(node, job.graph) and _may_share_rows(node, job.graph) for node in job.graph)
    else:
        is_safe = _is_safe_by_version_3(job)
    why = "rows are not copied between steps, since none holds on to one"
    return Tuning({"pipeline.object-reuse": "true"}, why) if is_safe else None


def _is_safe_by_version_3(job: Job) -> bool:
    inputs = [node_id for node in job.graph for node_id in node.inputs]
    one_reader_each = len(set(inputs)) == len(inputs)
    sinks_hold_rows = all(use.table.traits.holds_rows for use in job.sinks)
    return one_reader_each and sinks_hold_rows and all(map(_keeps_no_row, job.graph))


def _keeps_no_row(node: PlanNode) -> bool:
    return node.kind in STATELESS or bool(_COPYING.fullmatch(node.kind))


def _takes_reused_rows(node: PlanNode, graph: PlanGraph) -> bool:
    is_behind_exchanges = all(before.kind == "exchange" for before in graph.inputs_of(node))
    return _keeps_no_row(node) or (node.kind in _KEEPING and is_behind_exchanges)


def _may_share_rows(node: PlanNode, graph: PlanGraph) -> bool:
    """Its readers get one object in turn, so none may change it, as one does that sets a row's kind."""
    has_one_reader = sum(reader.inputs.count(node.id) for reader in graph) <= 1
    return has_one_reader or node.kind == "exchange" or _is_only_read(node, graph)


def _is_only_read(node: PlanNode, graph: PlanGraph) -> bool:
    """A filter hands on the very row that it was given, so it is followed further."""
    return all(
        reader.kind in _SERIALISING
        or (reader.kind in ("calc", *PASSING) and not _orders_texts(reader.spec) and _is_only_read(reader, graph))
        for reader in graph.readers_of(node)
    )


def _orders_texts(part: object) -> bool:
    """Flink orders a text by its bytes, but by UTF-16 once any reader has turned it into a Java string."""
    if isinstance(part, list):
        return any(map(_orders_texts, part))
    if not isinstance(part, dict):
        return False
    is_ordering = _ORDERING.fullmatch(str(part.get("internalName")))
    if is_ordering and any("CHAR" in str(operand.get("type")) for operand in part.get("operands", ())):
        return True
    return any(map(_orders_texts, part.values()))
