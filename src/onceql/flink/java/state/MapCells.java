package onceql;

import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.TreeMap;
import org.rocksdb.ColumnFamilyHandle;

/** The cached entries of the map of one key and namespace, by their whole keys in RocksDB. */
final class MapCells implements Comparator<byte[]> {
    /** Flink's iterator reads so many at a time. So in a map of no more, it sees no change that is made meanwhile. */
    private static final int MOST_TO_LIST = 128;
    /** A busy map may be a small one, and if so one scan saves a read for each of its new entries. */
    private static final int MISSES_BEFORE_A_GUESS = 3, MOST_ON_A_GUESS = 16;

    private enum Extent {
        SOME, // RocksDB may have others
        ALL, // and then no cell lacks a value
        NONE, // it is RocksDB's alone, and Flink's iterator may change it behind our back
    }

    final byte[] prefix;
    private final StateCache cache;
    private final ColumnFamilyHandle family;
    private final TreeMap<byte[], Cell> cells = new TreeMap<>(this);
    private Extent extent = Extent.SOME;
    private int misses;

    MapCells(StateCache cache, ColumnFamilyHandle family, byte[] prefix) {
        this.cache = cache;
        this.family = family;
        this.prefix = prefix;
        cache.count(prefix);
    }

    @Override
    public int compare(byte[] one, byte[] other) {
        return Cell.compare(one, other, prefix.length);
    }

    /** Null if it has none. */
    byte[] get(byte[] key) {
        giveWayIfOverflowing();
        if (extent == Extent.NONE) {
            return cache.stored(family, key);
        }
        Cell cell = cells.get(key);
        if (cell == null && extent == Extent.SOME && ++misses == MISSES_BEFORE_A_GUESS) {
            readAll(MOST_ON_A_GUESS);
            cell = cells.get(key);
        }
        if (cell == null && extent == Extent.SOME) {
            cells.put(key, cell = cache.known(family, key, cache.stored(family, key)));
        }
        return cell == null ? null : cell.value;
    }

    /** With null, removes it. */
    void put(byte[] key, byte[] value) {
        giveWayIfOverflowing();
        if (extent == Extent.NONE) {
            cache.store(family, key, value);
            return;
        }
        Cell cell = cells.get(key);
        if (cell == null) {
            cells.put(key, cell = extent == Extent.ALL ? cache.known(family, key, null) : cache.unread(family, key));
        }
        cache.change(cell, value);
        if (value == null && extent == Extent.ALL) {
            cells.remove(key);
        }
    }

    /** Every entry, in RocksDB's order. Null for a map that is too large: RocksDB then has all of it from now on. */
    Collection<Cell> listed() {
        if (extent == Extent.SOME) {
            readAll(MOST_TO_LIST);
        }
        if (extent == Extent.ALL && cells.size() <= MOST_TO_LIST) {
            return cells.values();
        }
        leaveToRocksDb();
        return null;
    }

    /** The cache is emptied only between keys, and one step may copy a map of any size, as when windows merge. */
    private void giveWayIfOverflowing() {
        if (cache.isOverflowing()) {
            leaveToRocksDb();
        }
    }

    private void leaveToRocksDb() {
        if (extent != Extent.NONE) {
            cache.writeBack();
            cells.clear();
            extent = Extent.NONE;
        }
    }

    /** Unless RocksDB has more than so many. */
    private void readAll(int most) {
        List<Cell> stored = cache.storedUnder(family, prefix, most);
        if (stored != null) {
            stored.forEach(cell -> cells.putIfAbsent(cell.key, cell));
            cells.values().removeIf(cell -> cell.value == null);
            extent = Extent.ALL;
        }
    }
}
