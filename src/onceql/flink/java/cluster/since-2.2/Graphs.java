package onceql;

import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.flink.streaming.api.graph.StreamGraph;

/** Gives a record's graph the form that an application can execute. Flink 2 serialises its operators once more. */
final class Graphs {
    private Graphs() {}

    /** `start` returns the job's jars. */
    static StreamGraph of(JobRecord record, Callable<List<File>> start) throws Exception {
        List<URL> jars = new ArrayList<>();
        for (File jar : start.call()) {
            jars.add(jar.toURI().toURL());
        }
        ClassLoader loader = new URLClassLoader(jars.toArray(new URL[0]), StreamGraph.class.getClassLoader());
        StreamGraph graph = record.graph(loader);
        graph.deserializeUserDefinedInstances(loader, Runnable::run);
        record.fetchFiles(graph.getUserArtifacts());
        graph.addJars(jars);
        return graph;
    }
}
