package onceql;

import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.jobgraph.SavepointRestoreSettings;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Runs one job from its record, in Flink's application mode. Its arguments are the record's SHA-256 and its files.
 *
 * <p>Flink runs it again in each new JobManager, and an operator or a person may start it again at any time, with any
 * savepoint or with none. So it takes no savepoint from them, and finds the job's newest state itself.
 */
public final class Application {
    private static final String STARTED = "onceql-started";

    private Application() {}

    public static void main(String[] arguments) throws Exception {
        JobRecord record = JobRecord.read(arguments[0], Arrays.asList(arguments).subList(1, arguments.length));
        List<String> own = new Probe.FindCheckpoint(record.stateFolders()).answers();
        String state = own.isEmpty() ? record.firstState() : own.get(0);

        Configuration settings = new Configuration();
        settings.setString("$internal.pipeline.job-id", record.jobId());
        if (state != null) {
            SavepointRestoreSettings.toConfiguration(SavepointRestoreSettings.forPath(state, false), settings);
        }
        StreamExecutionEnvironment.getExecutionEnvironment(settings).executeAsync(Graphs.of(record, () -> {
            List<File> jars = record.fetchJars();
            if (own.isEmpty()) {
                noteFirstStart(record);
            }
            return jars;
        }));
    }

    /** A job that ends deletes its checkpoints, and would write its rows again if it went back to its first state. */
    private static void noteFirstStart(JobRecord record) throws IOException {
        Path note = new Path(record.stateFolders()[0], STARTED);
        if (note.getFileSystem().exists(note)) {
            throw new IllegalStateException(
                    "onceql won't start the job again: it has run before, and " + note.getParent() + " holds no checkpoint");
        }
        note.getFileSystem().create(note, FileSystem.WriteMode.OVERWRITE).close();
    }
}
