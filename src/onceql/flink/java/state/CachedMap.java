package onceql;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.base.MapSerializer;
import org.apache.flink.runtime.state.internal.InternalMapState;

/** A map for each key and namespace. RocksDB has an entry's key after those two, and a flag for null before its value. */
final class CachedMap<K, N, UK, UV> extends CachedState<K, N, Map<UK, UV>> implements InternalMapState<K, N, UK, UV> {
    private final InternalMapState<K, N, UK, UV> flinks;
    private final TypeSerializer<UK> entryKeys;
    private final TypeSerializer<UV> entryValues;
    private final Map<Cell.Key, MapCells> maps;

    CachedMap(InternalMapState<K, N, UK, UV> flinks, StateCache cache) throws ReflectiveOperationException {
        super(flinks, cache);
        MapSerializer<UK, UV> serializer = (MapSerializer<UK, UV>) flinks.getValueSerializer();
        this.flinks = flinks;
        this.entryKeys = serializer.getKeySerializer();
        this.entryValues = serializer.getValueSerializer();
        this.maps = cache.newIndex();
    }

    @Override
    public UV get(UK key) throws IOException {
        MapCells map = current();
        return valueIn(map.get(bytesOfKey(map, key)));
    }

    @Override
    public boolean contains(UK key) throws IOException {
        MapCells map = current();
        return map.get(bytesOfKey(map, key)) != null;
    }

    @Override
    public void put(UK key, UV value) throws IOException {
        MapCells map = current();
        map.put(bytesOfKey(map, key), bytesOfValue(value));
    }

    @Override
    public void putAll(Map<UK, UV> entries) throws IOException {
        if (entries != null) {
            for (Map.Entry<UK, UV> entry : entries.entrySet()) {
                put(entry.getKey(), entry.getValue());
            }
        }
    }

    @Override
    public void remove(UK key) throws IOException {
        MapCells map = current();
        map.put(bytesOfKey(map, key), null);
    }

    @Override
    public boolean isEmpty() throws Exception {
        Collection<Cell> cells = current().listed();
        return cells == null ? flinks.isEmpty() : cells.isEmpty();
    }

    @Override
    public void clear() {
        MapCells map = current();
        Collection<Cell> cells = map.listed();
        if (cells == null) {
            flinks.clear();
        } else {
            new ArrayList<>(cells).forEach(cell -> map.put(cell.key, null));
        }
    }

    @Override
    public Iterator<Map.Entry<UK, UV>> iterator() throws Exception {
        return parts(entry -> entry).iterator();
    }

    @Override
    public Iterable<Map.Entry<UK, UV>> entries() {
        return parts(entry -> entry);
    }

    @Override
    public Iterable<UK> keys() {
        return parts(Map.Entry::getKey);
    }

    @Override
    public Iterable<UV> values() {
        return parts(Map.Entry::getValue);
    }

    private <T> Iterable<T> parts(Function<Map.Entry<UK, UV>, T> part) {
        return () -> {
            Iterator<? extends Map.Entry<UK, UV>> entries = currentEntries();
            return new Iterator<T>() {
                private Map.Entry<UK, UV> last;

                @Override
                public boolean hasNext() {
                    return entries.hasNext();
                }

                @Override
                public T next() {
                    return part.apply(last = entries.next());
                }

                @Override
                public void remove() {
                    if (last instanceof CachedMap.Entry) {
                        ((CachedMap<?, ?, ?, ?>.Entry) last).remove();
                    } else {
                        entries.remove();
                    }
                }
            };
        };
    }

    private Iterator<? extends Map.Entry<UK, UV>> currentEntries() {
        MapCells map = current();
        Collection<Cell> cells = map.listed();
        if (cells == null) {
            try {
                return flinks.iterator();
            } catch (Exception failure) {
                throw new IllegalStateException("Could not read from RocksDB.", failure);
            }
        }
        List<Entry> entries = new ArrayList<>(cells.size());
        for (Cell cell : cells) {
            entries.add(new Entry(map, cell));
        }
        return entries.iterator();
    }

    private MapCells current() {
        Cell.Key key = currentKey();
        MapCells map = maps.get(key);
        if (map == null) {
            maps.put(key, map = new MapCells(cache, family, key.bytes));
        }
        return map;
    }

    private byte[] bytesOfKey(MapCells map, UK key) throws IOException {
        out.clear();
        out.write(map.prefix);
        entryKeys.serialize(key, out);
        return out.getCopyOfBuffer();
    }

    private byte[] bytesOfValue(UV value) throws IOException {
        out.clear();
        out.writeBoolean(value == null);
        if (value != null) {
            entryValues.serialize(value, out);
        }
        return out.getCopyOfBuffer();
    }

    private UV valueIn(byte[] bytes) {
        return bytes == null || bytes[0] != 0 ? null : read(entryValues, bytes, 1);
    }

    private <T> T read(TypeSerializer<T> serializer, byte[] bytes, int start) {
        in.setBuffer(bytes, start, bytes.length - start);
        try {
            return serializer.deserialize(in);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    /** As it was when the map was listed. Like Flink's, it gives the same objects each time that it is asked. */
    private final class Entry implements Map.Entry<UK, UV> {
        private final MapCells map;
        private final byte[] keyBytes;
        private byte[] valueBytes;
        private UK key;
        private UV value;

        Entry(MapCells map, Cell cell) {
            this.map = map;
            this.keyBytes = cell.key;
            this.valueBytes = cell.value;
        }

        @Override
        public UK getKey() {
            return key != null ? key : (key = read(entryKeys, keyBytes, map.prefix.length));
        }

        @Override
        public UV getValue() {
            return value != null ? value : (value = valueIn(valueBytes));
        }

        @Override
        public UV setValue(UV next) {
            if (valueBytes == null) {
                throw new IllegalStateException("The entry has been removed.");
            }
            UV old = getValue();
            try {
                map.put(keyBytes, valueBytes = bytesOfValue(value = next));
            } catch (IOException failure) {
                throw new UncheckedIOException(failure);
            }
            return old;
        }

        void remove() {
            value = null;
            map.put(keyBytes, valueBytes = null);
        }
    }
}
