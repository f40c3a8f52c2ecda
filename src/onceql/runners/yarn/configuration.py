"""The settings with which Flink's client starts an order on YARN."""

import math
from collections.abc import Sequence
from pathlib import Path

from onceql.model.objects import Options
from onceql.runners.application.platform import Order

# YARN keeps an application's tags in lower case, as all of these are.
NAME, JOB_ID, HOLDER = "onceql-name:", "onceql-job:", "onceql-holder:"


def configuration_for(order: Order, login: Options, flink_jars: Sequence[Path], record: Path | None) -> Options:
    """`record` is a file that holds the job's. YARN keeps such files where only the application's user reads them."""
    profile, job = order.profile, order.job
    [dist] = [jar for jar in flink_jars if jar.name.startswith("flink-dist")]
    shipped = [str(file) for file in (*flink_jars, record) if file and file != dist]
    tags = [NAME + order.name, JOB_ID + job.id if job else HOLDER + order.holder]
    defaults = {
        **login,
        "yarn.application-attempts": "1000" if job else "1",  # YARN lowers it to its own limit
        "$internal.yarn.log-config-file": str(Path(__file__).with_name("log4j.properties")),
    }
    own = {
        "execution.target": "yarn-application" if job else "yarn-session",
        "execution.attached": "false",
        "yarn.application.name": order.title,
        "yarn.flink-dist-jar": str(dist),
        "yarn.ship-files": ";".join([*(f"'{file}'" for file in shipped), *_given(order, "yarn.ship-files")]),
        "yarn.tags": ",".join([*tags, *_given(order, "yarn.tags")]),
        "yarn.appmaster.vcores": str(math.ceil(profile.job_manager.cpu)),
        "yarn.containers.vcores": str(math.ceil(profile.task_manager.cpu)),
        "jobmanager.memory.process.size": profile.job_manager.memory,
        "taskmanager.memory.process.size": profile.task_manager.memory,
        **({"yarn.application.queue": profile.queue} if profile.queue else {}),
        **({"pipeline.jars": f"'{job.main_jar.as_uri()}'"} if job and job.main_jar else {}),
    }
    return {**defaults, **order.config, **own}


def _given(order: Order, key: str) -> list[str]:
    return [order.config[key]] if key in order.config else []
