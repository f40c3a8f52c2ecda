package onceql;

import java.io.IOException;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.state.AbstractKeyedStateBackend;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.OperatorStateBackend;
import org.apache.flink.runtime.state.StateBackend;
import org.apache.flink.runtime.state.StateBackendFactory;
import org.apache.flink.runtime.state.StateBackendLoader;
import org.apache.flink.util.DynamicCodeLoadingException;

/** Flink's RocksDB backend behind a {@link StateCache}. Its files, checkpoints and savepoints are Flink's own. */
public final class CachedRocksDb implements StateBackend {
    private static final long serialVersionUID = 1L;
    /** For each task of an operator. A TaskManager may run dozens of those. */
    private static final long MOST_BYTES = 4 << 20, SHARE_OF_THE_HEAP = 256;

    private final StateBackend rocksDb;

    /** What `state.backend.type` names. */
    public static final class Factory implements StateBackendFactory<CachedRocksDb> {
        @Override
        public CachedRocksDb createFromConfig(ReadableConfig given, ClassLoader loader) throws IOException {
            Configuration settings = Configuration.fromMap(given.toMap());
            settings.set(StateBackendOptions.STATE_BACKEND, StateBackendLoader.ROCKSDB_STATE_BACKEND_NAME);
            try {
                StateBackend rocksDb = StateBackendLoader.loadStateBackendFromConfig(settings, loader, null);
                return new CachedRocksDb(MemtableFilters.addedTo(rocksDb));
            } catch (DynamicCodeLoadingException missing) {
                throw new IOException(missing);
            }
        }
    }

    private CachedRocksDb(StateBackend rocksDb) {
        this.rocksDb = rocksDb;
    }

    @Override
    public <K> CheckpointableKeyedStateBackend<K> createKeyedStateBackend(KeyedStateBackendParameters<K> given)
            throws Exception {
        AbstractKeyedStateBackend<K> backend = (AbstractKeyedStateBackend<K>) rocksDb.createKeyedStateBackend(given);
        long bytes = Math.min(MOST_BYTES, Runtime.getRuntime().maxMemory() / SHARE_OF_THE_HEAP);
        try {
            return new CachedKeyedBackend<>(backend, bytes);
        } catch (ReflectiveOperationException unfamiliar) { // a vendor's build of Flink goes without
            return backend;
        }
    }

    @Override
    public OperatorStateBackend createOperatorStateBackend(OperatorStateBackendParameters given) throws Exception {
        return rocksDb.createOperatorStateBackend(given);
    }

    @Override
    public String getName() {
        return rocksDb.getName();
    }

    @Override
    public boolean useManagedMemory() {
        return rocksDb.useManagedMemory();
    }

    @Override
    public boolean supportsNoClaimRestoreMode() {
        return rocksDb.supportsNoClaimRestoreMode();
    }

    @Override
    public boolean supportsSavepointFormat(SavepointFormatType format) {
        return rocksDb.supportsSavepointFormat(format);
    }
}
