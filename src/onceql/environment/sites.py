"""The platforms of an environment whose jobs each get a cluster."""

from collections.abc import Callable
from pathlib import Path

from onceql.environment.hadoop import Hadoop
from onceql.jars.cache import JarCache
from onceql.model.findings import OnceqlError, Place, error
from onceql.model.jobs import Deployment
from onceql.model.objects import Options
from onceql.model.profiles import Profile
from onceql.model.progress import Progress
from onceql.project.profiles import profile_for
from onceql.project.settings import KubernetesSettings, YarnSettings
from onceql.project.source import SETTINGS_FILE
from onceql.project.variables import Variables
from onceql.runners.application.orders import Orders
from onceql.runners.application.platform import Platform
from onceql.runners.application.runner import ApplicationRunner, Site
from onceql.runners.yarn.platform import Yarn
from onceql.service import UnreachableError

PlatformSettings = KubernetesSettings | YarnSettings


class Sites:
    def __init__(
        self,
        root: Path,
        variables: Variables,
        hadoop: Hadoop,
        orders: Callable[[], Orders],
        jars: JarCache,
        progress: Progress,
    ) -> None:
        self._root, self._variables, self._hadoop = root, variables, hadoop
        self._orders, self._jars, self._progress = orders, jars, progress
        self._sites: dict[str, Site] = {}
        self._profiles: dict[tuple[Site, str], Profile] = {}  # by job, since each takes a read of its pod template
        self._former: dict[str, Site | OnceqlError] = {}  # by address

    def runner(self, settings: PlatformSettings, job: str = "") -> ApplicationRunner:
        """Return the one that a job is assigned to."""
        site = self.site(settings)
        if job and (site, job) not in self._profiles:
            self._profiles[site, job] = profile_for(job, settings, self._root, self._variables)
        return site.runner(self._profiles.get((site, job)))

    def site(self, settings: PlatformSettings, profile: Profile | None = None) -> Site:
        if (key := repr(settings)) not in self._sites:
            profile = profile or profile_for("", settings, self._root, self._variables)
            self._sites[key] = Site(self._platform(settings), profile, self._orders, self._jars, self._progress)
        return self._sites[key]

    def former(self, deployment: Deployment) -> Site | None:
        """Return one that onceql.toml no longer lists. None if it doesn't answer, or if that no longer matters."""
        address = deployment.cluster
        if address not in self._former:
            try:
                (site := self._site_at(address, deployment.profile)).platform.applications()
                self._former[address] = site
            except OnceqlError as failure:
                self._former[address] = failure
        if isinstance(found := self._former[address], Site):
            return found
        if isinstance(found, UnreachableError) or deployment.stopped_at or deployment.is_over:
            return None
        fix = "keep the login and the settings that reach it, until its jobs have moved."
        raise error("service", f"{deployment.job} was started on {address}. {found}", fix)

    def _site_at(self, address: str, profile: Profile | None) -> Site:
        kind, _, place = address.partition("://")
        if kind == "yarn":
            site = self.site(YarnSettings(), profile)
            if site.platform.address != address:
                raise error("settings", f"`hadoop_conf_dir` names {site.platform.address}.")
            return site
        context, _, namespace = place.rpartition("/")
        return self.site(KubernetesSettings(namespace=namespace, context=context or None), profile)

    def close(self) -> None:
        for site in self._sites.values():
            site.short_jobs.close()

    def _platform(self, settings: PlatformSettings) -> Platform:
        if isinstance(settings, YarnSettings):
            return Yarn(self._logged_in, self._jars, settings.start_seconds)
        from onceql.runners.kubernetes.platform import Kubernetes  # its client takes a second to import

        value = self._variables.in_setting
        return Kubernetes(
            value(settings.namespace), settings.context and value(settings.context), settings.start_seconds
        )

    def _logged_in(self) -> Options:
        if not self._hadoop.conf_dir:
            fix = "set it to the folder with yarn-site.xml."
            raise error("settings", "YARN is found by `hadoop_conf_dir`, which is not set.", fix, Place(SETTINGS_FILE))
        self._hadoop.log_in()
        return self._hadoop.flink_login
