package onceql;

import java.io.IOException;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.ConfigurableStateBackend;
import org.apache.flink.runtime.state.KeyedStateBackendParametersImpl;
import org.apache.flink.runtime.state.OperatorStateBackend;
import org.apache.flink.runtime.state.StateBackend;
import org.apache.flink.runtime.state.StateBackendLoader;
import org.apache.flink.runtime.state.hashmap.HashMapStateBackend;
import org.apache.flink.util.DynamicCodeLoadingException;

/** State whose TTL runs by a test's timeline, which it finds through one of the test's tables. */
public final class TimedBackend implements ConfigurableStateBackend {
    private final StateBackend backend;
    private final String table;

    public TimedBackend(String table) { this(table, new HashMapStateBackend()); }

    private TimedBackend(String table, StateBackend backend) {
        this.table = table;
        this.backend = backend;
    }

    /** The state is in the backend that the test's settings name, which is the heap unless a tuning has its own. */
    @Override
    public StateBackend configure(ReadableConfig settings, ClassLoader loader) {
        try {
            return new TimedBackend(table, StateBackendLoader.loadStateBackendFromConfig(settings, loader, null));
        } catch (DynamicCodeLoadingException | IOException failure) {
            throw new IllegalStateException(failure);
        }
    }

    @Override
    public <K> CheckpointableKeyedStateBackend<K> createKeyedStateBackend(KeyedStateBackendParameters<K> given)
            throws Exception {
        Timeline timeline = TestTable.of(table).timeline;
        return backend.createKeyedStateBackend(
                new KeyedStateBackendParametersImpl<>(given).setTtlTimeProvider(timeline::now));
    }

    @Override
    public OperatorStateBackend createOperatorStateBackend(OperatorStateBackendParameters given) throws Exception {
        return backend.createOperatorStateBackend(given);
    }
}
