package onceql;

import static onceql.JsonBytes.require;

import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/**
 * The row that Flink would make of a plain record: strict JSON, in which each field comes at most once, and one that is
 * read is a row, or a scalar of its own type with no escape. Flink is lenient in many ways, and none of them is copied here.
 */
public final class PlainJson {
    private static final int MOST_BYTES = 32_768; // well below each limit of Flink's parser

    private final JsonBytes in = new JsonBytes();
    private final PlainRow columns;

    /** The fields at `skip` are left NULL. */
    public PlainJson(RowType type, boolean iso, String[] skip) {
        columns = new PlainRow(in, new PlainScalars(in, iso), type, new Skipped(skip));
    }

    /** Null if it is not plain. */
    public RowData read(byte[] record) {
        try {
            require(record.length <= MOST_BYTES);
            in.start(record);
            return columns.read();
        } catch (RuntimeException notPlain) { // also the end of the bytes, and a day that no calendar has
            return null;
        }
    }
}
