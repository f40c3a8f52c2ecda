"""The names and the Flink configuration of the clusters that we order."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass

from onceql.flink.distribution import SAME_EVERYWHERE, add_opens
from onceql.model.jobs import checkpoint_folder_in, stop_folder_in
from onceql.model.objects import Options
from onceql.model.profiles import Profile
from onceql.runners.application.platform import LEASE_SECONDS, JobOrder, Order

_LONGEST_NAME = 45  # the operator's limit
_JAVA_OPTIONS = "env.java.opts.all"
_PLACEHOLDER_ID = "0" * 32


@dataclass(frozen=True)
class Orders:
    """Those of one environment."""

    tenant: str  # the project's name and the environment's
    savepoints: str
    flink: str

    def for_job(self, title: str, profile: Profile, job: JobOrder, checkpoint_folder: str = "") -> Order:
        config = {
            **_config_of(profile),
            "$internal.pipeline.job-id": job.id,
            # The operator knows them by these names, and every Flink does.
            "state.checkpoints.dir": checkpoint_folder or checkpoint_folder_in(self.savepoints),
            "state.savepoints.dir": stop_folder_in(self.savepoints, job.id),
            # So that the JobManager is still there to say how its job ended, or why it never began.
            "execution.shutdown-on-application-finish": "false",
            "execution.submit-failed-job-on-application-error": "true",
        }
        if profile.high_availability:
            config.setdefault("high-availability.storageDir", f"{self.savepoints}/high-availability")
        return Order(self.name_of(title), title, self.flink, profile, config, job)

    def for_show(self, title: str, profile: Profile, parallelism: int) -> Order:
        """With zeros for what only `apply` knows: the job's id, and the digest of its record."""
        return self.for_job(title, profile, JobOrder(_PLACEHOLDER_ID, parallelism, None, b"", "0" * 64, None))

    def for_short_jobs(self, name: str, profile: Profile, holder: str) -> Order:
        own = {key: value for key, value in _config_of(profile).items() if not key.startswith("high-availability")}
        config = {"resourcemanager.taskmanager-timeout": f"{LEASE_SECONDS * 1000}", **own}
        return Order(name, "onceql (short jobs)", self.flink, profile, config, holder=holder)

    def name_of(self, title: str) -> str:
        """A DNS label. Its end tells apart titles that read alike there, and those of other environments."""
        ending = hashlib.sha256(f"{self.tenant}\0{title}".encode()).hexdigest()[:10]
        letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
        start = "-".join(re.findall(r"[a-z0-9]+", letters))
        start = start if start[:1].isalpha() else f"job-{start}"
        return f"{start[: _LONGEST_NAME - len(ending) - 1].rstrip('-')}-{ending}"


def _config_of(profile: Profile) -> dict[str, str]:
    # Ours come last, since jobs are planned for that time zone. Java 8 knows no --add-opens.
    options = [profile.config.get(_JAVA_OPTIONS), "-XX:+IgnoreUnrecognizedVMOptions", *add_opens(), *SAME_EVERYWHERE]
    own: Options = {_JAVA_OPTIONS: " ".join(filter(None, options)), "taskmanager.numberOfTaskSlots": str(profile.slots)}
    return {**profile.config, **own}
