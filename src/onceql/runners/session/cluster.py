"""A Flink session cluster, through its REST API."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PurePath

from onceql.jars.bundles import needing
from onceql.model.findings import Finding
from onceql.model.jobs import Deployment, Job
from onceql.model.objects import Options
from onceql.model.plan import Plan
from onceql.model.profiles import Obstacle
from onceql.runners.rest.cluster import RestCluster, is_batch, poll
from onceql.runners.session.preflight import about_jars, about_metaspace, about_slots
from onceql.runners.session.relay import Relay
from onceql.seams.runner import Placement, StandingCluster, Submission
from onceql.service import Service

_ARRIVAL_SECONDS = 15


class SessionCluster(RestCluster):
    """A `StandingCluster`, and so a `Runner`. The seam says what each method is for."""

    profile = None

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self._relay: Relay | None = None

    @classmethod
    def at(cls, url: str) -> "SessionCluster":
        return cls(Service("Flink", url))

    @property
    def standing(self) -> StandingCluster:
        return self

    def close(self) -> None:
        if self._relay:
            self._relay.close()

    def submission_settings(self, jars: Sequence[Path], is_ours: bool = False) -> Options:
        self.require_our_version()
        url = self._service.url
        if not (self._service.is_plain or self._relay):
            self._relay = Relay(self._service)
        return {
            "execution.target": "remote",
            "execution.attached": "false",
            "rest.retry.max-attempts": "3",
            "pipeline.jars": ";".join(f"'{jar.as_uri()}'" for jar in self.lacking(jars)),
            **(self._relay.settings if self._relay else {"rest.address": url.host, "rest.port": str(url.port or 80)}),
        }

    def try_out(self) -> None:
        pass

    def deployment_settings(self, jars: Sequence[Path]) -> Options:
        return self.submission_settings(jars)

    def submit(self, submission: Submission) -> None:
        submission.send()

    def edits_of(self, job_id: str) -> tuple[str, ...]:
        return ()

    def obstacle_to_slots(self) -> Obstacle | None:
        return None

    def dismiss(self, job_ids: Collection[str]) -> None:
        pass

    def preflight(
        self, plan: Plan, jobs: list[Job], deployments: Iterable[Deployment], placement: Placement
    ) -> Iterator[Finding]:
        yield from about_slots(self, plan, jobs, deployments, placement)
        yield from self.jar_clashes(jar for job in jobs for jar in job.jars)
        yield from about_metaspace(self, plan, placement)

    def jar_clashes(self, jars: Iterable[str]) -> Iterator[Finding]:
        return about_jars(self, jars)

    def lacking(self, jars: Sequence[Path]) -> list[Path]:
        """Also one that it has, if its copy could not see the others."""
        missing = {jar.name for jar in jars} - self.own_jars
        missing |= needing(missing)
        return [jar for jar in jars if jar.name in missing]

    @cached_property
    def own_jars(self) -> set[str]:
        environment = self._request("GET", "/jobmanager/environment") or {}
        return {PurePath(jar).name for jar in environment.get("classpath", ())}

    def free_slots(self) -> int | None:
        """None on a cluster that starts TaskManagers as they are needed."""
        if self.setting("yarn.application.id", "kubernetes.internal.jobmanager.entrypoint.class") or (
            (self.setting("execution.target") or "").startswith(("yarn", "kubernetes"))
        ):
            return None
        return int((self._request("GET", "/overview") or {}).get("slots-available", 0))

    def is_full_for_good(self, waiting_id: str) -> bool:
        if self.free_slots() != 0 or not self.get("/overview").get("slots-total"):
            return False
        others = (job.id for job in self.jobs() if job.active and job.id != waiting_id)
        return not any(is_batch(self.get(f"/jobs/{other}")) for other in others)

    def metaspace_limits(self) -> Iterator[tuple[int | None, int]]:
        """Of each process that has one: its slots, or None for the JobManager, and its megabytes."""
        managers = (self._request("GET", "/taskmanagers") or {}).get("taskmanagers", ())
        slots = max((int(manager["slotsNumber"]) for manager in managers), default=0)
        for path, count in [("/jobmanager", None), *((f"/taskmanagers/{m['id']}", slots) for m in managers[:1])]:
            limits = self.fetched_metrics(path, get="Status.JVM.Memory.Metaspace.Max")
            yield from ((count, most >> 20) for limit in limits if (most := int(limit["value"])) > 0)

    def slots_of(self, job_id: str) -> int:
        """A job that keeps restarting keeps them too."""
        job = self._request("GET", f"/jobs/{job_id}") or {"vertices": ()}
        unfinished = (vertex for vertex in job["vertices"] if vertex["status"] != "FINISHED")
        return max((int(vertex["parallelism"]) for vertex in unfinished), default=0)

    @property
    def life(self) -> str:
        """It stays the same for as long as the cluster keeps its running jobs. A JobManager draws its web folder."""
        if self.is_highly_available:
            return self.setting("high-availability.cluster-id", "kubernetes.cluster-id") or "/default"
        return self.setting("web.tmpdir") or ""

    def has_arrived(self, job_id: str) -> bool:
        """After a submission that got no answer, and so may still be on its way."""
        return bool(poll(lambda: self.job(job_id), _ARRIVAL_SECONDS))
