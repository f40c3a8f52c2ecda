package onceql;

import java.io.IOException;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Reads plain records itself. Every other one, and so every error, is left to Flink's decoder. */
public final class QuickDecoder implements DeserializationSchema<RowData> {
    private static final long serialVersionUID = 1L;
    /** So that a topic with no plain record doesn't have each one read twice. */
    private static final int RECORDS_LEFT_AFTER_A_MISS = 16;

    private final RowType type;
    private final boolean iso;
    private final DeserializationSchema<RowData> flinks;
    private transient PlainJson plain;
    private transient int leftToFlink;

    public QuickDecoder(RowType type, boolean iso, DeserializationSchema<RowData> flinks) {
        this.type = type;
        this.iso = iso;
        this.flinks = flinks;
    }

    @Override
    public void open(InitializationContext context) throws Exception {
        flinks.open(context);
        plain = new PlainJson(type, iso);
    }

    @Override
    public RowData deserialize(byte[] record) throws IOException {
        if (leftToFlink > 0) {
            leftToFlink--;
        } else if (record != null) {
            RowData row = plain.read(record);
            if (row != null) {
                return row;
            }
            leftToFlink = RECORDS_LEFT_AFTER_A_MISS;
        }
        return flinks.deserialize(record);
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
