"""Flink sessions that submit jobs to a runner."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from onceql.catalogs.connection import Connection
from onceql.environment.target import Target
from onceql.flink import s3
from onceql.flink import settings as flink_settings
from onceql.flink.kryo import jars_for_kryo
from onceql.flink.managed_memory import require_managed_memory
from onceql.flink.probes import cluster_jar
from onceql.flink.python.cluster import python_of
from onceql.flink.session import Session
from onceql.jars.cache import JarCache
from onceql.model.objects import Options
from onceql.project.variables import Variables
from onceql.seams.registry import all_connectors
from onceql.seams.runner import Runner


class JobSessions:
    def __init__(self, target: Target, variables: Variables, jars: JarCache, defaults: Callable[[], Options]) -> None:
        """`defaults` are the settings of onceql.toml."""
        self._target, self._variables, self._jars, self._defaults = target, variables, jars, defaults

    def open(
        self, connection: Connection, settings: Options, jars: list[Path], cluster: Runner, deploys: bool = False
    ) -> Session:
        """Return one that submits to the cluster, with the secrets in its settings filled in.

        Unless it `deploys` a streaming job, its jobs end with the command.
        """
        s3.use_here(self._target.s3_settings(self._revealed({**self._defaults(), **settings}), cluster), self._jars)
        # A cluster would ignore those of S3, and keep their secrets with the job.
        revealed = self._revealed({key: value for key, value in settings.items() if not s3.is_s3_setting(key)})
        ours = {
            key: revealed.pop(key) for key in (flink_settings.JOB_ID, flink_settings.RESTORE_PATH) if key in revealed
        }
        actual = self._target.job_settings(flink_settings.with_current_keys(revealed))
        jars = list(dict.fromkeys([*jars, *self._jars_for_holds(jars), *jars_for_kryo()]))
        cleanup_jars = [cluster_jar(self._jars)] if cluster.lacking(jars) else []
        settings_for = cluster.deployment_settings if deploys else cluster.submission_settings
        session = connection.session({**actual, **ours, **settings_for([*jars, *cleanup_jars])})
        if not self._target.redirects:
            session.python.cluster_python = partial(python_of, cluster, actual)
        session.plans_for(cluster.time_zone())
        session.admit = partial(require_managed_memory, cluster)
        session.submits(hiding_descriptions=bool(self._variables.secrets.values), cleans_up_classes=bool(cleanup_jars))
        return session

    def _revealed(self, settings: Options) -> dict[str, str]:
        return {key: self._variables.secrets.reveal(value) for key, value in settings.items()}

    def _jars_for_holds(self, jars: list[Path]) -> Iterator[Path]:
        for connector in all_connectors():
            if connector.holds and any(f"connector-{connector.traits.artifact}" in jar.name for jar in jars):
                yield connector.holds.jar(self._jars)
