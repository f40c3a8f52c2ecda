package onceql;

import org.apache.flink.api.common.ExecutionConfig;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.streaming.api.environment.CheckpointConfig;
import org.apache.flink.streaming.api.graph.StreamGraph;

/** A graph with no operators, to be subclassed. */
class EmptyGraph extends StreamGraph {
    EmptyGraph() {
        super(new ExecutionConfig(), new CheckpointConfig(), SavepointRestoreSettings.none());
    }
}
