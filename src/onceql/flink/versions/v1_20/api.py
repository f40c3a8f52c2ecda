"""The calls into Flink that some version spells otherwise. That version overrides them."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from onceql.disk import write_whole
from onceql.flink.evaluation import PlannerClasses
from onceql.flink.jvm import Java, java
from onceql.flink.versions.reflection import private_static_field
from onceql.model.plan_graph import Json

_FILE_SYSTEM = "org.apache.flink.core.fs.FileSystem"


class Api:
    # Catalogs

    def leave_catalog(self, table_environment: Java) -> None:
        """Make no catalog the current one."""
        table_environment.useCatalog(None)

    def catalog_table(self, schema: Java, comment: str | None, partition_keys: Java, options: Java) -> Java:
        builder = java("org.apache.flink.table.catalog.CatalogTable").newBuilder().schema(schema)
        return builder.comment(comment).partitionKeys(partition_keys).options(options).build()

    def distribution_of(self, table: Java) -> str:
        """Return its DISTRIBUTED BY clause, if it has one."""
        distribution = table.getDistribution().orElse(None)
        return str(distribution.toString().strip()) if distribution else ""

    # Plans

    def fixed_settings(self) -> Mapping[str, str]:
        """Return those that every session has, whatever a job sets."""
        return {}

    def plan_of(self, planner: Java, graph: Java) -> Java:
        """Return Flink's InternalPlan. Its text shows the graph as it is now."""
        classes = PlannerClasses(planner)
        text = self._plan_writer(classes)(planner.createSerdeContext()).writeValueAsString(graph)
        return classes.flink("plan.ExecNodeGraphInternalPlan")(*self._plan_texts(text), graph)

    def plan_as_json(self, plan: Java, table_config: Java) -> Json:
        """Each node with keyed state that can expire has its TTLs under `state`."""
        read: Json = json.loads(plan.asJsonString())
        return read

    def are_same_types(self, one: str, other: str) -> bool:
        """Either may be as an earlier version printed it."""
        return one == other

    def _plan_writer(self, classes: PlannerClasses) -> Java:
        return classes.flink("plan.nodes.exec.serde.JsonSerdeUtil").createObjectWriter

    def _plan_texts(self, text: str) -> tuple[str | Callable[[], object], ...]:
        return (lambda: text,)

    # Clusters

    def write_configuration(self, folder: Path, settings: Mapping[str, object]) -> None:
        write_whole(folder / "config.yaml", json.dumps(settings, indent=2, ensure_ascii=False).encode())

    # File systems

    def has_given_up_on_hadoop(self) -> bool:
        """It looks for Hadoop's classes only once."""
        fallback = private_static_field(java(_FILE_SYSTEM).class_, "FALLBACK_FACTORY")
        return "Unsupported" in fallback.getClass().getName()

    def add_file_system(self, factory: Java) -> None:
        """Unless it has one for that scheme."""
        java(_FILE_SYSTEM).get(java("java.net.URI")("file:///"))  # has it list its own first
        factory.configure(java("org.apache.flink.configuration.Configuration")())
        private_static_field(java(_FILE_SYSTEM).class_, "FS_FACTORIES").putIfAbsent(factory.getScheme(), factory)

    # Jobs

    def pass_settings(self, streams: Java, table_config: Java) -> None:
        """Give a session's stream environment the settings that Flink itself would not hand on."""

    def execution_config(self, settings: Java) -> Java:
        return java("org.apache.flink.api.common.ExecutionConfig")(settings)

    def graph_to_send(self, stream_graph: Java, loader: Java, job_id: Java) -> Java:
        """Return what its client would serialise for a cluster."""
        return stream_graph.getJobGraph(loader, job_id)

    def shown_plan(self, job_graph: Java) -> str:
        """Return the JSON that a cluster would show for it."""
        return str(java("org.apache.flink.runtime.jobgraph.jsonplan.JsonPlanGenerator").generatePlan(job_graph))

    def set_state_backend(self, graph: Java, backend: Java) -> None:
        graph.setStateBackend(backend)

    def stream_of(self, environment: Java, rows: Java, row_type: Java) -> Java:
        return environment.fromData(rows, row_type)

    def any_jobs_quietly(self) -> tuple[object, ...]:
        """Return the last arguments of `StreamContextEnvironment.setAsContext`."""
        return False, True

    def open_function(self, function: Java, settings: Java) -> None:
        function.open(settings)

    def task_info(self) -> Java:
        """Of a task that is the only one of its job."""
        return java("org.apache.flink.api.common.TaskInfoImpl")("onceql", 1, 0, 1, 0)

    def hash_of_uid(self, uid: str) -> Java:
        """Return the bytes of the id that an operator with this uid gets."""
        hashing = java(f"org.apache.flink.shaded.{self._guava()}.com.google.common.hash.Hashing")
        return hashing.murmur3_128(0).hashBytes(uid.encode()).asBytes()

    def _guava(self) -> str:
        return "guava31"
