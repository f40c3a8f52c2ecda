package onceql;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.runtime.state.SerializedCompositeKeyBuilder;
import org.apache.flink.util.FlinkRuntimeException;
import org.rocksdb.ColumnFamilyHandle;
import org.rocksdb.ReadOptions;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.RocksIterator;
import org.rocksdb.WriteBatch;
import org.rocksdb.WriteOptions;

/**
 * The bytes that one task of an operator has lately read from RocksDB, or has yet to write to it.
 *
 * <p>It holds bytes and not objects, so an operator that changes a row after storing it sees what it would without.
 * When it is full it is written back and emptied, which costs a busy key one more read.
 */
final class StateCache {
    /** The heap that a cell, or a map's index, takes besides its bytes. */
    private static final int OVERHEAD = 140;
    private static final int CELLS_IN_A_BATCH = 500;
    /** For all the caches of a job in one TaskManager. */
    private static final long SHARED_BYTES = Runtime.getRuntime().maxMemory() / 16;
    private static final AtomicInteger OPEN = new AtomicInteger();

    final SerializedCompositeKeyBuilder<?> keys; // Flink's, which knows the current key
    private final RocksDB db;
    private final ReadOptions reading;
    private final WriteOptions writing;
    private final long mostBytes;
    private final List<Map<?, ?>> indexes = new ArrayList<>();
    private final List<Cell> changed = new ArrayList<>();
    private long bytes;
    private boolean isClosed;

    StateCache(Object backend, long mostBytes) throws ReflectiveOperationException {
        this.keys = (SerializedCompositeKeyBuilder<?>) field(backend, "sharedRocksKeyBuilder");
        this.db = (RocksDB) field(backend, "db");
        this.reading = (ReadOptions) field(backend, "readOptions");
        this.writing = (WriteOptions) field(backend, "writeOptions");
        this.mostBytes = mostBytes;
        OPEN.incrementAndGet();
    }

    void close() {
        if (!isClosed) {
            isClosed = true;
            OPEN.decrementAndGet();
        }
    }

    static Object field(Object holder, String name) throws ReflectiveOperationException {
        for (Class<?> owner = holder.getClass(); owner != null; owner = owner.getSuperclass()) {
            for (Field field : owner.getDeclaredFields()) {
                if (field.getName().equals(name)) {
                    field.setAccessible(true);
                    return field.get(holder);
                }
            }
        }
        throw new NoSuchFieldException(holder.getClass().getName() + "." + name);
    }

    /** Where a state finds its cells. It is emptied with the cache. */
    <T> Map<Cell.Key, T> newIndex() {
        Map<Cell.Key, T> index = new HashMap<>();
        indexes.add(index);
        return index;
    }

    /** Counts something that is kept under this key. */
    void count(byte[] key) {
        bytes += OVERHEAD + key.length;
    }

    /** For a key that is about to be written, whatever RocksDB has for it. */
    Cell unread(ColumnFamilyHandle family, byte[] key) {
        count(key);
        return new Cell(family, key);
    }

    /** For a key of which RocksDB has this value, or with null none. */
    Cell known(ColumnFamilyHandle family, byte[] key, byte[] value) {
        Cell cell = unread(family, key);
        cell.value = value;
        cell.mayBeStored = value != null;
        bytes += length(value);
        return cell;
    }

    void change(Cell cell, byte[] value) {
        bytes += length(value) - length(cell.value);
        cell.value = value;
        if (!cell.isChanged) {
            cell.isChanged = true;
            changed.add(cell);
        }
    }

    byte[] stored(ColumnFamilyHandle family, byte[] key) {
        try {
            return db.get(family, key);
        } catch (RocksDBException failure) {
            throw new FlinkRuntimeException("Could not read from RocksDB.", failure);
        }
    }

    /** Past the cache. With null, removes it. */
    void store(ColumnFamilyHandle family, byte[] key, byte[] value) {
        try {
            if (value == null) {
                db.delete(family, writing, key);
            } else {
                db.put(family, writing, key, value);
            }
        } catch (RocksDBException failure) {
            throw new FlinkRuntimeException("Could not write to RocksDB.", failure);
        }
    }

    /** What RocksDB has under keys that start so. Null if those are more than `most`. */
    List<Cell> storedUnder(ColumnFamilyHandle family, byte[] prefix, int most) {
        List<Cell> cells = new ArrayList<>();
        long bytesBefore = bytes;
        try (RocksIterator cursor = db.newIterator(family, reading)) {
            for (cursor.seek(prefix); cursor.isValid(); cursor.next()) {
                byte[] key = cursor.key();
                if (key.length < prefix.length || !Arrays.equals(Arrays.copyOf(key, prefix.length), prefix)) {
                    break;
                }
                if (cells.size() == most) {
                    bytes = bytesBefore;
                    return null;
                }
                cells.add(known(family, key, cursor.value()));
            }
            cursor.status();
            return cells;
        } catch (RocksDBException failure) {
            throw new FlinkRuntimeException("Could not read from RocksDB.", failure);
        }
    }

    boolean isOverflowing() {
        return bytes > 2 * room();
    }

    private long room() {
        return Math.min(mostBytes, SHARED_BYTES / Math.max(OPEN.get(), 1));
    }

    void emptyIfFull() {
        if (bytes > room()) {
            writeBack();
            indexes.forEach(Map::clear);
            bytes = 0;
        }
    }

    /** In the order of the keys, in which RocksDB takes them quickest. Of two cells for a key, the later stays so. */
    void writeBack() {
        changed.sort((one, other) -> Cell.compare(one.key, other.key, 0));
        try (WriteBatch batch = new WriteBatch()) {
            int count = 0;
            for (Cell cell : changed) {
                if (cell.value != null) {
                    batch.put(cell.family, cell.key, cell.value);
                } else if (cell.mayBeStored) {
                    batch.delete(cell.family, cell.key);
                }
                cell.isChanged = false;
                cell.mayBeStored = cell.value != null;
                if (++count % CELLS_IN_A_BATCH == 0 || count == changed.size()) {
                    db.write(writing, batch);
                    batch.clear();
                }
            }
        } catch (RocksDBException failure) {
            throw new FlinkRuntimeException("Could not write to RocksDB.", failure);
        }
        changed.clear();
    }

    private static int length(byte[] value) {
        return value == null ? 0 : value.length;
    }
}
