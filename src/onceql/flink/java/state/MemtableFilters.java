package onceql;

import java.util.Collection;
import org.apache.flink.contrib.streaming.state.EmbeddedRocksDBStateBackend;
import org.apache.flink.contrib.streaming.state.RocksDBOptionsFactory;
import org.apache.flink.runtime.state.StateBackend;
import org.rocksdb.ColumnFamilyOptions;
import org.rocksdb.DBOptions;
import org.rocksdb.TableFormatConfig;

/** A Bloom filter for each of RocksDB's write buffers. Most keys that the cache lacks are new, and in none of those. */
final class MemtableFilters implements RocksDBOptionsFactory {
    private static final long serialVersionUID = 1L;
    private static final double SHARE_OF_THE_BUFFER = 0.01;

    /** Unless the job or the cluster names options of its own. */
    static StateBackend addedTo(StateBackend backend) {
        EmbeddedRocksDBStateBackend rocksDb = (EmbeddedRocksDBStateBackend) backend;
        if (rocksDb.getRocksDBOptions() == null) {
            rocksDb.setRocksDBOptions(new MemtableFilters());
        }
        return backend;
    }

    @Override
    public DBOptions createDBOptions(DBOptions options, Collection<AutoCloseable> toClose) {
        return options;
    }

    /** Java has no setter for a filter of whole keys. This preset turns one on, and also replaces the files' format. */
    @Override
    public ColumnFamilyOptions createColumnOptions(ColumnFamilyOptions options, Collection<AutoCloseable> toClose) {
        TableFormatConfig files = options.tableFormatConfig();
        return files == null ? options : options.optimizeForPointLookup(1)
                .setTableFormatConfig(files)
                .setMemtablePrefixBloomSizeRatio(SHARE_OF_THE_BUFFER);
    }
}
