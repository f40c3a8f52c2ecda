"""A streaming job's graph on its way to a runner."""

from dataclasses import dataclass
from pathlib import Path

from onceql.flink.jvm import Java, java
from onceql.flink.planner import CompiledJob
from onceql.flink.session import Session
from onceql.flink.settings import RESTORE_PATH
from onceql.flink.versions import flink_version
from onceql.seams.runner import PackedJob


@dataclass
class GraphSubmission:
    """A `Submission`. Either way it is the same graph, with the same operator ids."""

    session: Session
    compiled: CompiledJob
    job_id: str
    title: str
    state: str | None
    parallelism: int
    checkpoint_folder: str

    def send(self) -> None:
        with self.session.acting():
            if self.state:
                self.session.configure({RESTORE_PATH: self.state})
            self.session.executor.executeAsync(self._graph())

    def packed(self) -> PackedJob:
        with self.session.acting():
            job_id = java("org.apache.flink.api.common.JobID").fromHexString(self.job_id)
            graph = flink_version().api.graph_to_send(self._graph(), self.session.class_loader, job_id)
            jars = self.session.env.getConfig().get(java("org.apache.flink.configuration.PipelineOptions").JARS)
            return PackedJob(
                bytes(java("org.apache.flink.util.InstantiationUtil").serializeObject(graph)),
                [_local_file(jar) for jar in jars or ()],
                {str(name): _local_file(entry.filePath) for name, entry in dict(graph.getUserArtifacts()).items()},
            )

    def _graph(self) -> Java:
        env = self.session.env
        flink_version().fields.resource_manager.get(env).addJarConfiguration(env.getConfig())
        return self.compiled.stream_graph()


def _local_file(location: str) -> Path:
    """Flink has some as URLs with escapes, and some as they are typed."""
    typed = Path(java("org.apache.flink.core.fs.Path")(location).toUri().getPath())
    return typed if typed.exists() else Path(java("java.net.URI")(location).getPath())
