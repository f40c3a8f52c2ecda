package onceql;

import java.io.IOException;
import java.util.List;
import java.util.concurrent.RunnableFuture;
import java.util.stream.Stream;
import org.apache.flink.api.common.state.State;
import org.apache.flink.api.common.state.StateDescriptor;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.checkpoint.SnapshotType;
import org.apache.flink.runtime.state.AbstractKeyedStateBackend;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.KeyGroupedInternalPriorityQueue;
import org.apache.flink.runtime.state.Keyed;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.PriorityComparable;
import org.apache.flink.runtime.state.SavepointResources;
import org.apache.flink.runtime.state.SnapshotResult;
import org.apache.flink.runtime.state.StateSnapshotTransformer.StateSnapshotTransformFactory;
import org.apache.flink.runtime.state.heap.HeapPriorityQueueElement;
import org.apache.flink.runtime.state.internal.InternalMapState;
import org.apache.flink.runtime.state.internal.InternalValueState;

/** Caches values and maps, and writes them back before anything reads RocksDB as a whole. Lists and timers pass by. */
public final class CachedKeyedBackend<K> extends AbstractKeyedStateBackend<K> {
    private final AbstractKeyedStateBackend<K> rocksDb;
    private final StateCache cache;

    /** The two share the current key. */
    public CachedKeyedBackend(AbstractKeyedStateBackend<K> rocksDb, long bytes) throws ReflectiveOperationException {
        super(rocksDb);
        this.rocksDb = rocksDb;
        this.cache = new StateCache(rocksDb, bytes);
    }

    /** The one moment at which no operator is in the middle of a map. */
    @Override
    public void setCurrentKey(K key) {
        cache.emptyIfFull();
        rocksDb.setCurrentKey(key);
    }

    @Override
    public <N, V, E, S extends State, IS extends S> IS createOrUpdateInternalState(
            TypeSerializer<N> namespaces, StateDescriptor<S, V> descriptor, StateSnapshotTransformFactory<E> transform)
            throws Exception {
        return createOrUpdateInternalState(namespaces, descriptor, transform, false);
    }

    @Override
    @SuppressWarnings("unchecked")
    public <N, V, E, S extends State, IS extends S> IS createOrUpdateInternalState(TypeSerializer<N> namespaces,
            StateDescriptor<S, V> descriptor, StateSnapshotTransformFactory<E> transform, boolean mayChange)
            throws Exception {
        State state = rocksDb.<N, V, E, S, IS>createOrUpdateInternalState(namespaces, descriptor, transform, mayChange);
        if (mayChange) { // Flink's changelog backend registers such a state again, with other serializers
            return (IS) state;
        }
        if (state instanceof InternalValueState) {
            state = new CachedValue<>((InternalValueState<K, N, V>) state, descriptor, cache);
        } else if (state instanceof InternalMapState) {
            state = new CachedMap<>((InternalMapState<K, N, ?, ?>) state, cache);
        }
        return (IS) state;
    }

    @Override
    public RunnableFuture<SnapshotResult<KeyedStateHandle>> snapshot(
            long id, long time, CheckpointStreamFactory streams, CheckpointOptions options) throws Exception {
        return upToDate().snapshot(id, time, streams, options);
    }

    @Override
    public SavepointResources<K> savepoint() throws Exception {
        return upToDate().savepoint();
    }

    @Override
    public <N> Stream<K> getKeys(String state, N namespace) {
        return upToDate().getKeys(state, namespace);
    }

    @Override
    public <N> Stream<K> getKeys(List<String> states, N namespace) {
        return upToDate().getKeys(states, namespace);
    }

    @Override
    public <N> Stream<Tuple2<K, N>> getKeysAndNamespaces(String state) {
        return upToDate().getKeysAndNamespaces(state);
    }

    @Override
    public int numKeyValueStateEntries() {
        return upToDate().numKeyValueStateEntries();
    }

    private AbstractKeyedStateBackend<K> upToDate() {
        cache.writeBack();
        return rocksDb;
    }

    @Override
    public <T extends HeapPriorityQueueElement & PriorityComparable<? super T> & Keyed<?>>
            KeyGroupedInternalPriorityQueue<T> create(String name, TypeSerializer<T> serializer) {
        return rocksDb.create(name, serializer);
    }

    @Override
    public <T extends HeapPriorityQueueElement & PriorityComparable<? super T> & Keyed<?>>
            KeyGroupedInternalPriorityQueue<T> create(String name, TypeSerializer<T> serializer, boolean mayChange) {
        return rocksDb.create(name, serializer, mayChange);
    }

    @Override
    public boolean requiresLegacySynchronousTimerSnapshots(SnapshotType type) {
        return rocksDb.requiresLegacySynchronousTimerSnapshots(type);
    }

    @Override
    public boolean isSafeToReuseKVState() {
        return rocksDb.isSafeToReuseKVState();
    }

    @Override
    public void notifyCheckpointComplete(long id) throws Exception {
        rocksDb.notifyCheckpointComplete(id);
    }

    @Override
    public void notifyCheckpointAborted(long id) throws Exception {
        rocksDb.notifyCheckpointAborted(id);
    }

    @Override
    public void notifyCheckpointSubsumed(long id) throws Exception {
        rocksDb.notifyCheckpointSubsumed(id);
    }

    @Override
    public void dispose() {
        cache.close();
        rocksDb.dispose();
    }

    @Override
    public void close() throws IOException {
        rocksDb.close();
    }
}
