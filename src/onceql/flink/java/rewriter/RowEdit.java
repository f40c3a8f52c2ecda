package onceql;

import java.io.IOException;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.util.function.UnaryOperator;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.data.binary.BinaryRowData;
import org.apache.flink.table.data.writer.BinaryRowWriter;
import org.apache.flink.table.data.writer.BinaryWriter;
import org.apache.flink.table.runtime.typeutils.InternalSerializers;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.util.InstantiationUtil;

/** Makes a row of new types from the fields of an old one. */
public final class RowEdit implements Serializable {
    public static final int NULL = -1;
    public static final int FRESH = -2;

    /** For each new field, the old one's index, or how it starts. */
    private final int[] fields;
    private final LogicalType[] types;
    private final int oldArity;
    private final byte[] fresh;

    /** `fresh` is the row that FRESH fields are taken from, if there are any. */
    public RowEdit(int[] fields, LogicalType[] types, int oldArity, RowData fresh) throws IOException {
        if (fields.length != types.length) {
            throw new IllegalStateException("The new state has " + types.length + " fields, not " + fields.length);
        }
        this.fields = fields;
        this.types = types;
        this.oldArity = oldArity;
        this.fresh = fresh == null ? null : InstantiationUtil.serializeToByteArray(serializer(), fresh);
    }

    RowDataSerializer serializer() {
        return new RowDataSerializer(types);
    }

    /** The savepoint says what the old types are. Were they not those that the plan implies, bytes would be misread. */
    UnaryOperator<Object> from(TypeSerializer<?> oldSerializer) {
        LogicalType[] old = typesOf(oldSerializer);
        if (old.length != oldArity) {
            throw new IllegalStateException("The saved state has " + old.length + " fields, not " + oldArity);
        }
        RowData.FieldGetter[] getters = new RowData.FieldGetter[fields.length];
        for (int i = 0; i < fields.length; i++) {
            Object start = fields[i] == FRESH ? freshField(i) : null;
            getters[i] = fields[i] < 0 ? row -> start : getter(old[fields[i]], types[i], fields[i]);
        }
        return value -> {
            RowData row = (RowData) value;
            GenericRowData edited = new GenericRowData(row.getRowKind(), getters.length);
            for (int i = 0; i < getters.length; i++) {
                edited.setField(i, getters[i].getFieldOrNull(row));
            }
            return edited;
        };
    }

    /** Keys are hashed as bytes, so these are written exactly as Flink's generated key selectors write them. */
    UnaryOperator<Object> keysFrom(TypeSerializer<?> oldSerializer) {
        UnaryOperator<Object> edit = from(oldSerializer);
        TypeSerializer<?>[] serializers = new TypeSerializer<?>[types.length];
        for (int i = 0; i < types.length; i++) {
            serializers[i] = InternalSerializers.create(types[i]);
        }
        boolean inOrder = true;
        for (int i = 0; i < fields.length; i++) {
            inOrder &= fields[i] == i;
        }
        return inOrder ? UnaryOperator.identity() : value -> {
            GenericRowData row = (GenericRowData) edit.apply(value);
            BinaryRowData key = new BinaryRowData(types.length);
            BinaryRowWriter writer = new BinaryRowWriter(key);
            for (int i = 0; i < types.length; i++) {
                if (row.isNullAt(i)) {
                    writeNull(writer, i, types[i]);
                } else {
                    BinaryWriter.write(writer, i, row.getField(i), types[i], serializers[i]);
                }
            }
            writer.complete();
            return key;
        };
    }

    private static void writeNull(BinaryRowWriter writer, int index, LogicalType type) {
        if (type.is(LogicalTypeRoot.DECIMAL) && !DecimalData.isCompact(LogicalTypeChecks.getPrecision(type))) {
            writer.writeDecimal(index, null, LogicalTypeChecks.getPrecision(type));
        } else if (type.is(LogicalTypeFamily.TIMESTAMP)
                && !TimestampData.isCompact(LogicalTypeChecks.getPrecision(type))) {
            writer.writeTimestamp(index, null, LogicalTypeChecks.getPrecision(type));
        } else {
            writer.setNullAt(index);
        }
    }

    private static RowData.FieldGetter getter(LogicalType old, LogicalType wanted, int index) {
        boolean opaque = old.isAnyOf(LogicalTypeRoot.RAW, LogicalTypeRoot.STRUCTURED_TYPE);
        if (opaque ? old.getTypeRoot() != wanted.getTypeRoot() : !old.copy(true).equals(wanted.copy(true))) {
            throw new IllegalStateException("The saved state holds " + old + " where " + wanted + " is wanted");
        }
        return RowData.createFieldGetter(old.copy(true), index);
    }

    private Object freshField(int index) {
        try {
            RowData row = InstantiationUtil.deserializeFromByteArray(serializer(), fresh);
            return RowData.createFieldGetter(types[index].copy(true), index).getFieldOrNull(row);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static LogicalType[] typesOf(TypeSerializer<?> serializer) {
        try {
            Field types = RowDataSerializer.class.getDeclaredField("types");
            types.setAccessible(true);
            return (LogicalType[]) types.get(serializer);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }
}
