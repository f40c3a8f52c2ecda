package onceql;

import java.io.File;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.flink.api.common.JobID;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.jobgraph.JobGraph;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.util.FlinkRuntimeException;

/** Gives a record's graph the form that an application can execute. */
final class Graphs {
    private Graphs() {}

    /** `start` returns the job's jars. It is not called for a job that Flink has recovered by itself. */
    static StreamGraph of(JobRecord record, Callable<List<File>> start) {
        return new EmptyGraph() {
            @Override
            public JobGraph getJobGraph(ClassLoader loader, JobID ignored) {
                try {
                    JobGraph graph = record.graph(loader);
                    record.fetchFiles(graph.getUserArtifacts());
                    start.call().forEach(jar -> graph.addJar(Path.fromLocalFile(jar)));
                    return graph;
                } catch (Exception failure) {
                    throw new FlinkRuntimeException(failure);
                }
            }
        };
    }
}
