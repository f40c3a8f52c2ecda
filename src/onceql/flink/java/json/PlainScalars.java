package onceql;

import static onceql.JsonBytes.require;

import java.time.LocalDate;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;

/** Reads a value that is written as its type's own are. */
final class PlainScalars {
    private static final int NANOS_IN_A_MILLI = 1_000_000;

    private final JsonBytes in;
    private final byte beforeTheTime;
    private byte[] lastDate; // as it was written
    private long lastEpochDay;

    PlainScalars(JsonBytes in, boolean iso) {
        this.in = in;
        this.beforeTheTime = (byte) (iso ? 'T' : ' ');
    }

    Object read(LogicalType type) {
        switch (type.getTypeRoot()) {
            case BOOLEAN:
                return in.bool();
            case TINYINT:
                return (byte) integer(Byte.MAX_VALUE);
            case SMALLINT:
                return (short) integer(Short.MAX_VALUE);
            case INTEGER:
                return (int) integer(Integer.MAX_VALUE);
            case BIGINT:
                return integer(Long.MAX_VALUE);
            case DOUBLE:
                return Double.parseDouble(in.number());
            case DECIMAL:
                DecimalType decimal = (DecimalType) type;
                return DecimalData.fromBigDecimal(in.decimal(), decimal.getPrecision(), decimal.getScale());
            case CHAR:
            case VARCHAR:
                return in.string();
            case DATE:
                return beforeAQuote((int) epochDay());
            case TIMESTAMP_WITHOUT_TIME_ZONE:
                return beforeAQuote(timestamp());
            case TIMESTAMP_WITH_LOCAL_TIME_ZONE:
                TimestampData inUtc = timestamp();
                in.expect('Z');
                return beforeAQuote(inUtc);
            default:
                throw JsonBytes.NOT_PLAIN;
        }
    }

    private long integer(long most) {
        long value = in.integer();
        require(Math.abs(value) <= most);
        return value;
    }

    private long epochDay() {
        if (lastDate == null || !in.follows(lastDate)) {
            int start = in.position(), year = in.digitsAfter('"', 4);
            require(year > 0);
            lastEpochDay = LocalDate.of(year, in.digitsAfter('-', 2), in.digitsAfter('-', 2)).toEpochDay();
            lastDate = in.bytesSince(start);
        }
        return lastEpochDay;
    }

    private TimestampData timestamp() {
        long day = epochDay();
        int hour = in.digitsAfter(beforeTheTime, 2), minute = in.digitsAfter(':', 2), second = in.digitsAfter(':', 2);
        require(hour < 24 && minute < 60 && second < 60);
        long seconds = ((day * 24 + hour) * 60 + minute) * 60 + second;
        int nanos = in.nanos();
        return TimestampData.fromEpochMillis(seconds * 1000 + nanos / NANOS_IN_A_MILLI, nanos % NANOS_IN_A_MILLI);
    }

    private Object beforeAQuote(Object value) {
        in.expect('"');
        return value;
    }
}
