package onceql;

import java.io.FileInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.IOUtils;

/** Copies files of the machine that deploys into a folder, where each is whole or absent. */
public final class Shelve extends Probe {
    private final String folder;
    private final TreeMap<String, String> files;

    /** `files` are URIs, by the names that they get. */
    public Shelve(String folder, Map<String, String> files) {
        this.folder = folder;
        this.files = new TreeMap<>(files);
    }

    @Override
    public void define(StreamExecutionEnvironment env) {
        files.forEach((name, file) -> env.registerCachedFile(file, name));
        super.define(env);
    }

    @Override
    public List<String> answers() throws IOException {
        FileSystem system = new Path(folder).getFileSystem();
        for (String name : files.keySet()) {
            Path whole = new Path(folder, name);
            Path partial = new Path(folder, "." + UUID.randomUUID());
            FileInputStream in = new FileInputStream(getRuntimeContext().getDistributedCache().getFile(name));
            IOUtils.copyBytes(in, system.create(partial, FileSystem.WriteMode.NO_OVERWRITE), 1 << 16, true);
            if (system.exists(whole)) { // another command was quicker
                system.delete(partial, false);
            } else if (!system.rename(partial, whole)) {
                throw new IOException("Could not rename " + partial + " to " + whole);
            }
        }
        return new ArrayList<>();
    }

    /** Answers with the names of the files in a folder. */
    public static final class Names extends Probe {
        private final String folder;

        public Names(String folder) {
            this.folder = folder;
        }

        @Override
        public List<String> answers() throws IOException {
            List<String> names = new ArrayList<>();
            for (FileStatus file : contents(new Path(folder))) {
                names.add(file.getPath().getName());
            }
            return names;
        }
    }
}
