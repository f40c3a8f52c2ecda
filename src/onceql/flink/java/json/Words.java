package onceql;

import org.apache.flink.core.memory.MemoryUtils;

/** Looks at eight bytes in one step. Each read is first checked to lie within its array. */
final class Words {
    private static final long FIRST_BYTE = MemoryUtils.UNSAFE.arrayBaseOffset(byte[].class);
    private static final long ONES = 0x0101010101010101L, HIGH_BITS = 0x80 * ONES;

    private Words() {}

    /** Whether the bytes from `start` on begin with these. */
    static boolean holds(byte[] bytes, int start, byte[] wanted) {
        if (wanted.length > bytes.length - start) {
            return false;
        }
        if (wanted.length < Long.BYTES) {
            for (int at = 0; at < wanted.length; at++) {
                if (bytes[start + at] != wanted[at]) {
                    return false;
                }
            }
            return true;
        }
        int last = wanted.length - Long.BYTES;
        for (int at = 0; at < last; at += Long.BYTES) {
            if (word(bytes, start + at) != word(wanted, at)) {
                return false;
            }
        }
        return word(bytes, start + last) == word(wanted, last);
    }

    /** Passes over whole words of ASCII with no quote, backslash or control character, and returns where they end. */
    static int plainUntil(byte[] bytes, int start) {
        int at = start;
        for (; at <= bytes.length - Long.BYTES; at += Long.BYTES) {
            long word = word(bytes, at);
            // Each term has a high bit set if some byte is of its kind, since a subtraction then borrows.
            long ofNote = word | (word - ' ' * ONES) | ((word ^ '"' * ONES) - ONES) | ((word ^ '\\' * ONES) - ONES);
            if ((ofNote & HIGH_BITS) != 0) {
                break;
            }
        }
        return at;
    }

    private static long word(byte[] bytes, int at) {
        return MemoryUtils.UNSAFE.getLong(bytes, FIRST_BYTE + at);
    }
}
