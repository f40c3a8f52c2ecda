"""YARN as a `Platform`, which says what each method is for."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

from onceql.flink.errors import FlinkError, flink_errors
from onceql.flink.jvm import Java, java
from onceql.flink.session import configuration_of
from onceql.jars.cache import JarCache
from onceql.model.findings import Finding, OnceqlError, did_you_mean, error
from onceql.model.objects import Options
from onceql.model.profiles import Obstacle
from onceql.runners.application.platform import LEASE_SECONDS, MAIN_CLASS, Application, Order
from onceql.runners.yarn.configuration import HOLDER, JOB_ID, NAME, configuration_for
from onceql.service import Service, UnreachableError

_ALIVE = ("NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING")
_SECONDS_BETWEEN_LOOKS = 0.5
_SECONDS_TO_SHUT_DOWN = 5  # after that it mostly waits for someone to fetch the outcome of a checkpoint
# Hadoop would try for a quarter of an hour.
_PATIENCE = {
    "yarn.resourcemanager.connect.max-wait.ms": "30000",
    "yarn.resourcemanager.connect.retry-interval.ms": "2000",
    "ipc.client.connect.max.retries": "2",
}


class Yarn:
    def __init__(self, log_in: Callable[[], Options], jars: JarCache, patience: float) -> None:
        """`log_in` loads Hadoop and logs this process in. It returns the Flink settings by which a cluster does so."""
        self._log_in, self._jars, self.patience = log_in, jars, patience

    @cached_property
    def address(self) -> str:
        name = self._settings.get("yarn.resourcemanager.cluster-id") or self._settings.get(
            "yarn.resourcemanager.address"
        )
        return f"yarn://{name}"

    def manifest(self, order: Order) -> None:
        return None

    def refusals(self, order: Order) -> Iterator[Finding]:
        profile = order.profile
        with self._asking() as client:
            queues = [str(queue.getQueueName()) for queue in client.getAllQueues()]
            largest = client.createApplication().getNewApplicationResponse().getMaximumResourceCapability()
        if profile.queue and profile.queue.rpartition(".")[2] not in {name.rpartition(".")[2] for name in queues}:
            fix = did_you_mean(profile.queue, queues) or f"set `queue` to one of {', '.join(queues)}."
            yield Finding("preflight", f"{self.address} has no queue `{profile.queue}`.", fix)
        for key, asked in (("job_manager", profile.job_manager), ("task_manager", profile.task_manager)):
            megabytes = java("org.apache.flink.configuration.MemorySize").parse(asked.memory).getMebiBytes()
            if megabytes > largest.getMemorySize() or asked.cpu > largest.getVirtualCores():
                limit = f"{largest.getMemorySize()}m and {largest.getVirtualCores()} CPUs"
                yield Finding(
                    "preflight", f"A container on {self.address} has at most {limit}.", f"ask for less in `{key}`."
                )

    def start(self, order: Order) -> None:
        """Flink's client takes the application back if this process ends before it runs, so this waits for that."""
        with TemporaryDirectory() as folder:
            record = Path(folder, "onceql-record") if order.job else None
            if record and order.job:
                record.write_bytes(order.job.record)
            settings = configuration_for(order, self._login, self._jars.flink_jars(), record)
            outcome = Future[None]()
            Thread(target=self._deploy, args=(order, settings, record, outcome), daemon=True).start()
            try:
                self._await_start(order, outcome)
            except OnceqlError:
                for application in (listed for listed in self.applications() if listed.name == order.name):
                    self.remove(application)
                raise

    def applications(self) -> list[Application]:
        """Of others, those of this login. It could stop no other user's."""
        with self._asking() as client:
            user = java("org.apache.hadoop.security.UserGroupInformation").getCurrentUser().getShortUserName()
            reports = client.getApplications(_set_of("Apache Flink"), _states(*_ALIVE))
            mine = [report for report in reports if report.getUser() == user or _tag(report, NAME)]
            return list(map(_application, mine))

    def find(self, job_id: str) -> Application | None:
        with self._asking() as client:
            reports = client.getApplications(None, _states(*_ALIVE, "FAILED"), _set_of(JOB_ID + job_id))
            return next(map(_application, reports), None)

    def rest_api(self, application: Application) -> Service:
        return Service("Flink", application.url)

    def obstacle(self, application: Application) -> Obstacle | None:
        with self._asking() as client:
            report = client.getApplicationReport(_id_of(application))
            queue, state = str(report.getQueue()), str(report.getYarnApplicationState())
            said = " ".join(str(report.getDiagnostics() or "").split()).rstrip(".")
            pending = state == "RUNNING" and client.getQueueInfo(queue).getQueueStatistics().getPendingContainers()
        fix = "free resources there, ask for less in `job_manager` and `task_manager`, or choose another `queue`."
        if state == "ACCEPTED" and "AM container is launched" not in said:
            return Obstacle(f"the queue {queue} has no room for its JobManager: {said}", fix, self.patience)
        if pending:
            return Obstacle(f"the queue {queue} is full: {pending} containers wait there", fix, self.patience)
        return None

    def renew(self, application: Application) -> None:
        """YARN itself ends the application when that time is up."""
        end = (datetime.now(UTC) + timedelta(seconds=LEASE_SECONDS)).strftime("%Y-%m-%dT%H:%M:%S.000%z")
        request = java("org.apache.hadoop.yarn.api.protocolrecords.UpdateApplicationTimeoutsRequest")
        with self._asking() as client:
            lifetime = {_record("ApplicationTimeoutType").LIFETIME: end}
            client.updateApplicationTimeouts(request.newInstance(_id_of(application), lifetime))

    def has_settled(self, application: Application) -> bool:
        """A new JobManager here knows of no job that has ended, so it always starts one."""
        return False

    def remove(self, application: Application, waits: bool = True) -> None:
        """Flink first gets the chance to end its own containers, and to delete its files."""
        if application.url:
            with suppress(UnreachableError):
                self.rest_api(application).send("DELETE", "/cluster")
                deadline = time.monotonic() + _SECONDS_TO_SHUT_DOWN
                while time.monotonic() < deadline and any(it.id == application.id for it in self.applications()):
                    time.sleep(_SECONDS_BETWEEN_LOOKS)
        with self._asking():
            self._descriptor({}).killCluster(_id_of(application))

    def retire(self, application: Application) -> None:
        """An application ends with its job, and a session cluster runs on."""

    def _deploy(self, order: Order, settings: Options, record: Path | None, outcome: Future[None]) -> None:
        try:
            with flink_errors():
                descriptor = self._descriptor(settings)
                factory = java("org.apache.flink.yarn.YarnClusterClientFactory")()
                sizes = factory.getClusterSpecification(descriptor.getFlinkConfiguration())
                if order.job and record:
                    program = java("org.apache.flink.client.deployment.application.ApplicationConfiguration")
                    descriptor.deployApplicationCluster(sizes, program([order.job.digest, record.name], MAIN_CLASS))
                else:
                    descriptor.deploySessionCluster(sizes)
            outcome.set_result(None)
        except Exception as failure:
            outcome.set_exception(failure)

    def _await_start(self, order: Order, outcome: Future[None]) -> None:
        since = None  # from when YARN has it: the upload before that takes as long as it takes
        while not wait([outcome], _SECONDS_BETWEEN_LOOKS).done:
            for application in (listed for listed in self.applications() if listed.name == order.name):
                if since is None and order.holder:
                    self.renew(application)
                since = since or time.monotonic()
                if time.monotonic() - since > self.patience:
                    obstacle = self.obstacle(application)
                    cause = obstacle.cause if obstacle else "its JobManager has not started"
                    fix = obstacle.fix if obstacle else f"read `yarn logs -applicationId {application.id}`."
                    raise error("preflight", f"No cluster starts on {self.address}: {cause}.", fix)
        try:
            outcome.result()
        except FlinkError as failure:
            message = f"No cluster starts on {self.address}: {failure}"
            raise error("preflight", message, failure.finding.fix or "mend that, and try again.") from failure

    def _descriptor(self, settings: Options) -> Java:
        about = java("org.apache.flink.yarn.YarnClientYarnClusterInformationRetriever").create(self._client)
        return java("org.apache.flink.yarn.YarnClusterDescriptor")(
            configuration_of(settings), self._settings, self._client, about, True
        )

    @contextmanager
    def _asking(self) -> Iterator[Java]:
        client = self._client
        try:
            with flink_errors():
                yield client
        except FlinkError as failure:
            fix = failure.finding.fix or "see that its ResourceManager runs, and that `hadoop_conf_dir` names it."
            raise UnreachableError(Finding("service", f"{self.address} doesn't answer: {failure}", fix)) from failure

    @cached_property
    def _login(self) -> Options:
        return self._log_in()

    @cached_property
    def _settings(self) -> Java:
        _ = self._login
        settings = java("org.apache.hadoop.yarn.conf.YarnConfiguration")()
        for key, value in _PATIENCE.items():
            settings.set(key, value)
        return settings

    @cached_property
    def _client(self) -> Java:
        settings = self._settings
        with flink_errors():
            client = java("org.apache.hadoop.yarn.client.api.YarnClient").createYarnClient()
            client.init(settings)
            client.start()
        return client


def _application(report: Java) -> Application:
    state, said = str(report.getYarnApplicationState()), str(report.getDiagnostics()).strip().partition("\n")[0]
    return Application(
        str(report.getApplicationId()),
        str(report.getName()),
        name=_tag(report, NAME),
        job_id=_tag(report, JOB_ID),
        holder=_tag(report, HOLDER),
        has_ended=state not in _ALIVE,
        failure=(said or "its application failed") if state == "FAILED" else None,
        url=f"http://{report.getHost()}:{report.getRpcPort()}"
        if state == "RUNNING" and report.getRpcPort() > 0
        else "",
    )


def _tag(report: Java, prefix: str) -> str:
    tags = map(str, report.getApplicationTags())
    return next((tag.removeprefix(prefix) for tag in tags if tag.startswith(prefix)), "")


def _record(name: str) -> Java:
    return java(f"org.apache.hadoop.yarn.api.records.{name}")


def _id_of(application: Application) -> Java:
    return _record("ApplicationId").fromString(application.id)


def _set_of(*items: object) -> Java:
    return java("java.util.HashSet")(list(items))


def _states(*names: str) -> Java:
    return java("java.util.EnumSet").copyOf(_set_of(*map(_record("YarnApplicationState").valueOf, names)))
