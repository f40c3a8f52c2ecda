"""Session clusters that last for one command, and run its queries, its probes and its rewrites of state."""

import hashlib
import os
import secrets
import socket
import time
from contextlib import suppress
from dataclasses import replace
from threading import Event, Thread

import psutil

from onceql.model.findings import OnceqlError, error
from onceql.model.profiles import Obstacle, Patience, Profile
from onceql.model.progress import Progress
from onceql.runners.application.cluster import unexplained_obstacle
from onceql.runners.application.orders import Orders
from onceql.runners.application.platform import LEASE_SECONDS, Application, Platform
from onceql.runners.session.cluster import SessionCluster

_SECONDS_BETWEEN_LOOKS = 0.5


class ShortJobCluster(SessionCluster):
    def __init__(self, platform: Platform, application: Application) -> None:
        super().__init__(platform.rest_api(application))
        self._platform, self.application, self.address = platform, application, platform.address

    def obstacle_to_slots(self) -> Obstacle | None:
        return self._platform.obstacle(self.application)


class ShortJobClusters:
    """Each is started when it is first needed. If this process is killed, their leases run out."""

    def __init__(self, platform: Platform, progress: Progress) -> None:
        self._platform, self._progress = platform, progress
        self._names: set[str] = set()
        self._started: list[tuple[Profile, ShortJobCluster]] = []
        self._closed = Event()

    @property
    def running(self) -> list[ShortJobCluster]:
        return [cluster for _, cluster in self._started]

    def like(self, profile: Profile, orders: Orders) -> ShortJobCluster:
        profile = replace(profile, high_availability=False, autoscaler={})
        for started_with, cluster in self._started:
            if started_with == profile:
                return cluster
        with self._progress.step("Starting a cluster for short jobs"):
            self.remove_orphans()
            order = orders.for_short_jobs(f"onceql-short-{secrets.token_hex(5)}", profile, _holder(os.getpid()))
            if findings := list(self._platform.refusals(order)):
                raise OnceqlError(*findings)
            self._names.add(order.name)
            self._platform.start(order)
            cluster = self._await_start(order.name)
        self._platform.renew(cluster.application)
        Thread(target=self._keep_renewing, args=(cluster.application,), daemon=True).start()
        self._require_version(cluster, profile, orders.flink)
        self._started.append((profile, cluster))
        return cluster

    def remove_orphans(self) -> None:
        for application in self._platform.applications():
            if application.holder and (application.has_expired or _has_died(application.holder)):
                with suppress(OnceqlError):  # it is in the way of nothing, and the next command tries again
                    self._platform.remove(application, waits=False)

    def close(self) -> None:
        self._closed.set()
        for cluster in self.running:
            cluster.close()
        if not self._names:
            return
        with suppress(OnceqlError), self._progress.step("Removing the cluster for short jobs"):  # or it is an orphan
            for application in self._platform.applications():
                if application.name in self._names:
                    self._platform.remove(application, waits=False)

    def _await_start(self, name: str) -> ShortJobCluster:
        platform, patience = self._platform, Patience()
        while application := next((listed for listed in platform.applications() if listed.name == name), None):
            if application.has_ended:
                break
            if application.url and (cluster := ShortJobCluster(platform, application)).answers():
                return cluster
            obstacle = platform.obstacle(application) or unexplained_obstacle(platform, application)
            if patience.is_spent_on(obstacle):
                message = f"No cluster starts on {platform.address}: {obstacle.cause}."
                raise error("preflight", message, obstacle.fix)
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        why = (application and application.failure) or "someone has removed it"
        raise error("preflight", f"No cluster starts on {platform.address}: {why}", "mend that, and try again.")

    def _keep_renewing(self, application: Application) -> None:
        while not self._closed.wait(LEASE_SECONDS / 5):
            with suppress(OnceqlError):  # there are four more tries
                self._platform.renew(application)

    @staticmethod
    def _require_version(cluster: SessionCluster, profile: Profile, flink: str) -> None:
        if cluster.version != flink:
            message = f"The image {profile.image} has Flink {cluster.version}, and `flink_version` is {flink}."
            raise error("flink-version", message, "change one of the two in onceql.toml.")


def _holder(pid: int) -> str:
    """Containers may share a host's name, and not see each other's processes."""
    machine = socket.gethostname() + os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    return f"{hashlib.sha256(machine.encode()).hexdigest()[:12]}-{pid}"


def _has_died(holder: str) -> bool:
    """As far as this machine can tell."""
    pid = holder.rpartition("-")[2]
    return pid.isdigit() and holder == _holder(int(pid)) and not psutil.pid_exists(int(pid))
