package onceql;

import java.io.DataInputStream;
import java.io.IOException;
import java.util.UUID;
import org.apache.flink.api.common.accumulators.ListAccumulator;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.java.ExecutionEnvironment;
import org.apache.flink.api.java.io.DiscardingOutputFormat;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;

/** A small job that looks at the cluster's file systems, which the machine that deploys may not see. */
public abstract class Errand extends RichMapFunction<String, String> {
    public static final String ANSWERS = "answers";

    /** Its answers, if any, are in the job's accumulator. */
    public JobClient submit(Configuration settings, String name, String[] folders) throws Exception {
        ExecutionEnvironment env = new ExecutionEnvironment(settings);
        env.setParallelism(1);
        env.fromElements(folders).map(this).output(new DiscardingOutputFormat<>());
        return env.executeAsync(name);
    }

    @Override
    public void open(Configuration ignored) {
        getRuntimeContext().addAccumulator(ANSWERS, new ListAccumulator<String>());
    }

    /** Answers with the id and the path of each complete checkpoint or savepoint in a folder. */
    public static final class FindCheckpoints extends Errand {
        @Override
        public String map(String folder) throws IOException {
            Path path = new Path(folder);
            FileSystem files = path.getFileSystem();
            for (FileStatus each : files.exists(path) ? files.listStatus(path) : new FileStatus[0]) {
                Path metadata = new Path(each.getPath(), "_metadata");
                if (each.isDir() && files.exists(metadata)) { // Flink writes it last, and whole
                    try (DataInputStream in = new DataInputStream(files.open(metadata))) {
                        in.readLong(); // a magic number, and the format's version
                        getRuntimeContext().<String, java.util.ArrayList<String>>getAccumulator(ANSWERS).add(in.readLong() + " " + each.getPath());
                    }
                }
            }
            return folder;
        }
    }

    /** Fails unless it can write there. */
    public static final class TryFolder extends Errand {
        @Override
        public String map(String folder) throws IOException {
            Path probe = new Path(folder, ".onceql-" + UUID.randomUUID());
            probe.getFileSystem().create(probe, FileSystem.WriteMode.NO_OVERWRITE).close();
            probe.getFileSystem().delete(probe, false);
            return folder;
        }
    }
}
