package onceql;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.Collector;

/** Reads plain records itself, and leaves every other one to Flink's decoder. Any row that Flink would give, it gives. */
public final class QuickDecoder implements DeserializationSchema<RowData> {
    private static final long serialVersionUID = 1L;
    /** So that a topic with no plain record doesn't have each one read twice. */
    private static final int RECORDS_LEFT_AFTER_A_MISS = 16;

    private final RowType type;
    private final boolean iso;
    private final String[] skip;
    private final DeserializationSchema<RowData> flinks, skipping;
    private transient PlainJson plain;
    private transient int leftToFlink;

    /** `flinks` decodes every field, and `skipping` all but those at `skip`. */
    public QuickDecoder(RowType type, boolean iso, String[] skip,
            DeserializationSchema<RowData> flinks, DeserializationSchema<RowData> skipping) {
        this.type = type;
        this.iso = iso;
        this.skip = skip;
        this.flinks = flinks;
        this.skipping = skipping;
    }

    @Override
    public void open(InitializationContext context) throws Exception {
        flinks.open(context);
        skipping.open(context);
        plain = new PlainJson(type, iso, skip);
    }

    @Override
    public void deserialize(byte[] record, Collector<RowData> out) throws IOException {
        RowData row = plainRow(record);
        if (row != null) {
            out.collect(row);
        } else {
            flinksRows(record).forEach(out::collect);
        }
    }

    /** A source calls the other one, which can give the several rows that Flink 2 makes of an array. */
    @Override
    public RowData deserialize(byte[] record) throws IOException {
        List<RowData> rows = new ArrayList<>(1);
        deserialize(record, new ListCollector<>(rows));
        if (rows.size() > 1) {
            throw new IOException("A JSON record holds " + rows.size() + " rows, and its reader takes only one.");
        }
        return rows.isEmpty() ? null : rows.get(0);
    }

    private RowData plainRow(byte[] record) {
        RowData row = null;
        if (leftToFlink > 0) {
            leftToFlink--;
        } else if (record != null && (row = plain.read(record)) == null) {
            leftToFlink = RECORDS_LEFT_AFTER_A_MISS;
        }
        return row;
    }

    private List<RowData> flinksRows(byte[] record) throws IOException {
        List<RowData> rows = new ArrayList<>(1);
        try {
            flinks.deserialize(record, new ListCollector<>(rows));
        } catch (IOException refused) { // a bad value in a skipped field stops no plain record, and so no other either
            rows.clear();
            skipping.deserialize(record, new ListCollector<>(rows));
        }
        return rows;
    }

    @Override
    public boolean isEndOfStream(RowData row) {
        return false;
    }

    @Override
    public TypeInformation<RowData> getProducedType() {
        return flinks.getProducedType();
    }
}
