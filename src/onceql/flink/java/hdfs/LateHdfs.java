package onceql;

import org.apache.flink.runtime.fs.hdfs.HadoopFsFactory;

/** Flink looks for Hadoop only once, at the first path that it opens, and this process may load Hadoop after that. */
public abstract class LateHdfs extends HadoopFsFactory {
    public static final class Hdfs extends LateHdfs {
        @Override
        public String getScheme() {
            return "hdfs";
        }
    }

    public static final class ViewFs extends LateHdfs {
        @Override
        public String getScheme() {
            return "viewfs";
        }
    }
}
