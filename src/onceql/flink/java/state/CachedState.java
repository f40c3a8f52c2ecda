package onceql;

import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.runtime.state.internal.InternalKvState;
import org.rocksdb.ColumnFamilyHandle;

/** What a cached value and a cached map have in common. Each stands before one of Flink's states in RocksDB. */
abstract class CachedState<K, N, V> implements InternalKvState<K, N, V> {
    final StateCache cache;
    final ColumnFamilyHandle family;
    final DataInputDeserializer in = new DataInputDeserializer();
    final DataOutputSerializer out = new DataOutputSerializer(128);
    private final InternalKvState<K, N, V> flinks;
    private N namespace;

    CachedState(InternalKvState<K, N, V> flinks, StateCache cache) throws ReflectiveOperationException {
        this.flinks = flinks;
        this.cache = cache;
        this.family = (ColumnFamilyHandle) StateCache.field(flinks, "columnFamily");
    }

    /** The current key and namespace, as RocksDB has them. */
    final Cell.Key currentKey() {
        return new Cell.Key(cache.keys.buildCompositeKeyNamespace(namespace, flinks.getNamespaceSerializer()));
    }

    @Override
    public final void setCurrentNamespace(N namespace) {
        this.namespace = namespace;
        flinks.setCurrentNamespace(namespace);
    }

    @Override
    public final TypeSerializer<K> getKeySerializer() {
        return flinks.getKeySerializer();
    }

    @Override
    public final TypeSerializer<N> getNamespaceSerializer() {
        return flinks.getNamespaceSerializer();
    }

    @Override
    public final TypeSerializer<V> getValueSerializer() {
        return flinks.getValueSerializer();
    }

    @Override
    public final byte[] getSerializedValue(
            byte[] key, TypeSerializer<K> keys, TypeSerializer<N> namespaces, TypeSerializer<V> values) {
        throw new UnsupportedOperationException("No state of a SQL job is queryable.");
    }

    @Override
    public final StateIncrementalVisitor<K, N, V> getStateIncrementalVisitor(int mostRecords) {
        return flinks.getStateIncrementalVisitor(mostRecords);
    }
}
