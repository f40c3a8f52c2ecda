package onceql;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.formats.json.JsonFormatFactory;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.types.DataType;

/**
 * Flink's JSON decoder, told of names that no record has for the fields to skip. It passes over their text, and leaves
 * them NULL. What runs is Flink's own class, so a cluster never needs this one.
 */
public final class SkippingJsonFormat implements DeserializationFormatFactory {
    private static final ConfigOption<List<Integer>> SKIP = ConfigOptions.key("skip").intType().asList().noDefaultValue();
    private final JsonFormatFactory json = new JsonFormatFactory();

    @Override
    public DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat(
            DynamicTableFactory.Context context, ReadableConfig options) {
        DecodingFormat<DeserializationSchema<RowData>> format = json.createDecodingFormat(context, options);
        return new DecodingFormat<DeserializationSchema<RowData>>() {
            @Override
            public DeserializationSchema<RowData> createRuntimeDecoder(DynamicTableSource.Context source, DataType row) {
                List<DataTypes.Field> fields = new ArrayList<>(DataType.getFields(row));
                for (int index : options.get(SKIP)) {
                    fields.set(index, DataTypes.FIELD("\0" + index, fields.get(index).getDataType()));
                }
                return format.createRuntimeDecoder(source, DataTypes.ROW(fields).notNull());
            }

            @Override
            public ChangelogMode getChangelogMode() {
                return format.getChangelogMode();
            }
        };
    }

    @Override
    public String factoryIdentifier() {
        return "onceql-json";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return json.requiredOptions();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        Set<ConfigOption<?>> options = new HashSet<>(json.optionalOptions());
        options.add(SKIP);
        return options;
    }
}
