package onceql;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.types.DataType;

/** The fields of a row that nobody reads, by their positions: `2` is a column, and `3.0` the first field of another. */
final class Skipped {
    private final String[] paths;

    Skipped(String[] paths) {
        this.paths = paths;
    }

    boolean has(int position) {
        return Arrays.asList(paths).contains(Integer.toString(position));
    }

    Skipped within(int position) {
        String start = position + ".";
        return new Skipped(Arrays.stream(paths)
                .filter(path -> path.startsWith(start))
                .map(path -> path.substring(start.length()))
                .toArray(String[]::new));
    }

    /** The type with other names for these. Flink's decoder passes over a field whose name it doesn't know. */
    DataType hiddenIn(DataType row) {
        if (paths.length == 0) {
            return row;
        }
        List<DataTypes.Field> fields = new ArrayList<>();
        for (DataTypes.Field field : DataType.getFields(row)) {
            int position = fields.size();
            String name = has(position) ? "\0" + position : field.getName();
            fields.add(DataTypes.FIELD(name, within(position).hiddenIn(field.getDataType())));
        }
        return row.getLogicalType().isNullable() ? DataTypes.ROW(fields) : DataTypes.ROW(fields).notNull();
    }
}
