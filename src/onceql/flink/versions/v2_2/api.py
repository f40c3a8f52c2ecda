"""The calls that Flink 2.2 spells otherwise than 1.20."""

import re
from collections.abc import Callable, Mapping

from onceql.flink.evaluation import PlannerClasses
from onceql.flink.jvm import Java, java
from onceql.flink.versions.v1_20 import api

_CLASS_MARKS = re.compile(r"STRUCTURED|[*<>', ]")


class Api(api.Api):
    def fixed_settings(self) -> Mapping[str, str]:
        """The ledger follows each INSERT by a sink of its own, and Flink would merge those into one table."""
        return {"table.optimizer.reuse-sink-enabled": "false"}

    def are_same_types(self, one: str, other: str) -> bool:
        """It prints `STRUCTURED<'Class', fields>` for what was `*Class<fields>*`."""
        return _CLASS_MARKS.sub("", one) == _CLASS_MARKS.sub("", other)

    def _plan_writer(self, classes: PlannerClasses) -> Java:
        return classes.flink("plan.nodes.exec.serde.CompiledPlanSerdeUtil").createJsonObjectWriter

    def _plan_texts(self, text: str) -> tuple[Callable[[], object], ...]:
        return lambda: text, lambda: None  # nobody asks for the second, which is binary

    def graph_to_send(self, stream_graph: Java, loader: Java, job_id: Java) -> Java:
        stream_graph.setJobId(job_id)
        stream_graph.serializeUserDefinedInstances()
        return stream_graph

    def shown_plan(self, job_graph: Java) -> str:
        plan = java("org.apache.flink.runtime.jobgraph.jsonplan.JsonPlanGenerator").generatePlan(job_graph)
        mapper = java("org.apache.flink.runtime.rest.util.RestMapperUtils").getStrictObjectMapper()
        return str(mapper.writeValueAsString(plan))

    def set_state_backend(self, graph: Java, backend: Java) -> None:
        """The graph travels with a copy of it, which is made by now."""
        super().set_state_backend(graph, backend)
        graph.createJobCheckpointingSettings()

    def open_function(self, function: Java, settings: Java) -> None:
        function.open(java("org.apache.flink.api.common.functions.WithConfigurationOpenContext")(settings))

    def _guava(self) -> str:
        return "guava33"
