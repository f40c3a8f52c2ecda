package onceql;

import java.io.IOException;
import java.util.Map;
import org.apache.flink.api.common.state.StateDescriptor;
import org.apache.flink.runtime.state.internal.InternalValueState;

/** A value for each key and namespace. */
final class CachedValue<K, N, V> extends CachedState<K, N, V> implements InternalValueState<K, N, V> {
    private final StateDescriptor<?, V> descriptor;
    private final Map<Cell.Key, Cell> cells;

    CachedValue(InternalValueState<K, N, V> flinks, StateDescriptor<?, V> descriptor, StateCache cache)
            throws ReflectiveOperationException {
        super(flinks, cache);
        this.descriptor = descriptor;
        this.cells = cache.newIndex();
    }

    @Override
    public V value() throws IOException {
        Cell.Key key = currentKey();
        Cell cell = cells.get(key);
        if (cell == null) {
            cells.put(key, cell = cache.known(family, key.bytes, cache.stored(family, key.bytes)));
        }
        if (cell.value == null) {
            return descriptor.getDefaultValue();
        }
        in.setBuffer(cell.value);
        return getValueSerializer().deserialize(in);
    }

    @Override
    public void update(V value) throws IOException {
        if (value == null) {
            clear();
            return;
        }
        out.clear();
        getValueSerializer().serialize(value, out);
        write(out.getCopyOfBuffer());
    }

    @Override
    public void clear() {
        write(null);
    }

    private void write(byte[] value) {
        Cell.Key key = currentKey();
        Cell cell = cells.get(key);
        if (cell == null) {
            cells.put(key, cell = cache.unread(family, key.bytes));
        }
        cache.change(cell, value);
    }
}
