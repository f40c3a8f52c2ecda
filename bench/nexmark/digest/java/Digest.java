package nexmark;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.stream.IntStream;
import org.apache.flink.streaming.api.functions.sink.SinkFunction;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;

/** Writes down how many rows are left in the end, and the sum of their hashes. Their order doesn't count. */
final class Digest implements SinkFunction<RowData> {
    private static final long NONE = 0; // no hash is even

    private final RowData.FieldGetter[] columns, key;
    private final String file;
    /** Pairs of a key's hash and its row's, by open addressing: a HashMap would cost more than some queries do. */
    private transient long[] slots;
    private int keys;
    private long rows, sum;

    Digest(RowType type, int[] key, String file) {
        this.columns = getters(type, IntStream.range(0, type.getFieldCount()));
        this.key = getters(type, IntStream.of(key));
        this.file = file;
    }

    @Override
    public void invoke(RowData row, Context context) {
        boolean adds = row.getRowKind() == RowKind.INSERT || row.getRowKind() == RowKind.UPDATE_AFTER;
        long hash = hash(row, columns);
        if (adds) {
            count(hash, 1);
        }
        if (key.length > 0) {
            int slot = slotOf(hash(row, key));
            if (slots[slot] != NONE) {
                count(slots[slot], -1);
            }
            slots[slot] = adds ? hash : NONE;
        } else if (!adds) {
            count(hash, -1);
        }
    }

    @Override
    public void finish() throws IOException {
        Files.write(Paths.get(file), (rows + " " + sum).getBytes());
    }

    /** Where the hash of this key's row is. */
    private int slotOf(long keyHash) {
        if (slots == null || 4 * keys > slots.length) {
            grow();
        }
        int at = (int) (keyHash >>> 32) & (slots.length - 2);
        while (slots[at] != keyHash && slots[at] != NONE) {
            at = (at + 2) & (slots.length - 2);
        }
        keys += slots[at] == NONE ? 1 : 0;
        slots[at] = keyHash;
        return at + 1;
    }

    private void grow() {
        long[] old = slots == null ? new long[2] : slots;
        slots = new long[4 * old.length];
        keys = 0;
        for (int at = 0; at < old.length; at += 2) {
            if (old[at] != NONE) {
                slots[slotOf(old[at])] = old[at + 1];
            }
        }
    }

    private void count(long hash, int times) {
        rows += times;
        sum += times * hash;
    }

    private static long hash(RowData row, RowData.FieldGetter[] fields) {
        long hash = 0;
        for (RowData.FieldGetter field : fields) {
            Object value = field.getFieldOrNull(row);
            hash = (hash + (value == null ? -1 : value.hashCode())) * 0x9E3779B97F4A7C15L;
            hash ^= hash >>> 29;
        }
        return hash | 1;
    }

    private static RowData.FieldGetter[] getters(RowType type, IntStream positions) {
        return positions.mapToObj(at -> RowData.createFieldGetter(type.getTypeAt(at), at)).toArray(RowData.FieldGetter[]::new);
    }
}
