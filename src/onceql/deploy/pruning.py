"""Which savepoints are kept."""

from onceql.deploy.environment import Environment
from onceql.model.jobs import is_checkpoint

UPGRADES_KEPT = 3


def prune_savepoints(environment: Environment, job: str) -> None:
    """Call it once an upgrade has a checkpoint of its own. Those that a person asked for are never taken."""
    history = environment.store.history_of(job)
    by_hand = {path for each in history for path in (*each.savepoints, each.stage == "stopped" and each.stopped_at)}
    upgrades = [(each.replaces, each) for each in history if each.replaces and each.stage != "abandoned"]
    for old, new in upgrades[:-UPGRADES_KEPT][-1:]:
        for path in {old.stopped_at, new.restored_from} - by_hand:
            if path and not is_checkpoint(path):
                environment.cluster(job).dispose_of(path)
