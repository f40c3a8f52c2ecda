package onceql;

import java.nio.ByteOrder;
import java.util.Arrays;
import org.apache.flink.core.memory.MemoryUtils;
import org.rocksdb.ColumnFamilyHandle;

/** A key of RocksDB, with the value that it has for the job. */
final class Cell {
    private static final long FIRST_BYTE = MemoryUtils.UNSAFE.arrayBaseOffset(byte[].class);

    final ColumnFamilyHandle family;
    final byte[] key;
    byte[] value; // null if it has none
    boolean isChanged; // since RocksDB was last told
    boolean mayBeStored = true;

    Cell(ColumnFamilyHandle family, byte[] key) {
        this.family = family;
        this.key = key;
    }

    /** In RocksDB's order, for keys that are equal before `start`. */
    static int compare(byte[] one, byte[] other, int start) {
        int at = start, end = Math.min(one.length, other.length);
        for (; at + Long.BYTES <= end; at += Long.BYTES) {
            if (word(one, at) != word(other, at)) {
                return Long.compareUnsigned(word(one, at), word(other, at));
            }
        }
        for (; at < end; at++) {
            if (one[at] != other[at]) {
                return (one[at] & 0xff) - (other[at] & 0xff);
            }
        }
        return one.length - other.length;
    }

    /** Eight bytes, which must be there, with the first as the highest. A ByteBuffer is far slower. */
    private static long word(byte[] bytes, int at) {
        long word = MemoryUtils.UNSAFE.getLong(bytes, FIRST_BYTE + at);
        return MemoryUtils.NATIVE_BYTE_ORDER == ByteOrder.BIG_ENDIAN ? word : Long.reverseBytes(word);
    }

    /** Bytes as the key of a hash map. */
    static final class Key {
        final byte[] bytes;
        private final int hash;

        Key(byte[] bytes) {
            long mixed = 0;
            int at = 0;
            for (; at + Long.BYTES <= bytes.length; at += Long.BYTES) {
                mixed = mix(mixed + word(bytes, at));
            }
            for (; at < bytes.length; at++) {
                mixed = mix(mixed + bytes[at]);
            }
            this.bytes = bytes;
            this.hash = (int) mix(mixed);
        }

        private static long mix(long value) {
            return (value ^ value >>> 32) * 0x9E3779B97F4A7C15L;
        }

        @Override
        public int hashCode() {
            return hash;
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Key && Arrays.equals(bytes, ((Key) other).bytes);
        }
    }
}
