"""A job's record: all that `flink/java/cluster/Application.java` needs to run it, but for the files on the shelf."""

import gzip
import json
from collections.abc import Callable, Iterable
from pathlib import Path

from onceql.disk import sha256_of
from onceql.flink.probes import Probes
from onceql.model.jobs import stop_folder_in
from onceql.runners.application.orders import Orders
from onceql.seams.runner import Submission


class Shelf:
    """A folder beside the savepoints, which holds the jars of applications, each under its SHA-256."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._held: set[str] | None = None
        self._digests: dict[Path, str] = {}

    def look(self, probes: Probes) -> set[str]:
        """Return the names of those that it holds."""
        self._held = set(probes.names_in(self.folder))
        return self._held

    def put(self, files: Iterable[Path], probes: Callable[[], Probes]) -> list[str]:
        """Return their names there. Only those that it lacks are sent, and only that takes a cluster."""
        by_name = {self._digest_of(file): file for file in files}
        held = self.look(probes()) if self._held is None else self._held
        if lacking := {name: file for name, file in by_name.items() if name not in held}:
            probes().shelve(self.folder, lacking)
            held.update(lacking)
        return list(by_name)

    def _digest_of(self, file: Path) -> str:
        if file not in self._digests:
            self._digests[file] = sha256_of(file)
        return self._digests[file]


def record_of(submission: Submission, orders: Orders, shelf: Shelf, probes: Callable[[], Probes]) -> bytes:
    """Two sections, each after its length: facts as JSON, and the graph."""
    packed = submission.packed()
    facts = {
        "job_id": submission.job_id,
        "flink": orders.flink,
        "state": submission.state,
        "checkpoints": f"{submission.checkpoint_folder}/{submission.job_id}",
        "savepoints": stop_folder_in(orders.savepoints, submission.job_id),
        "shelf": shelf.folder,
        "jars": shelf.put(packed.jars, probes),
        "files": {name: shelf.put([file], probes)[0] for name, file in packed.files.items()},
    }
    sections = (json.dumps(facts).encode(), packed.graph)
    return gzip.compress(b"".join(len(section).to_bytes(4) + section for section in sections))
