package onceql;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.JsonFormatFactory;
import org.apache.flink.formats.json.JsonFormatOptionsUtil;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;

/** Flink's JSON format behind a {@link QuickDecoder}, with one more option: the fields that nobody reads. */
public final class TunedJsonFormat implements DeserializationFormatFactory {
    private static final ConfigOption<List<String>> SKIP = ConfigOptions.key("skip").stringType().asList().defaultValues();
    private final JsonFormatFactory json = new JsonFormatFactory();

    @Override
    public DecodingFormat<DeserializationSchema<RowData>> createDecodingFormat(
            DynamicTableFactory.Context context, ReadableConfig options) {
        DecodingFormat<DeserializationSchema<RowData>> format = json.createDecodingFormat(context, options);
        return new DecodingFormat<DeserializationSchema<RowData>>() {
            @Override
            public DeserializationSchema<RowData> createRuntimeDecoder(DynamicTableSource.Context source, DataType row) {
                String[] skip = options.get(SKIP).toArray(new String[0]);
                boolean iso = JsonFormatOptionsUtil.getTimestampFormat(options) == TimestampFormat.ISO_8601;
                return new QuickDecoder((RowType) row.getLogicalType(), iso, skip, format.createRuntimeDecoder(source, row),
                        format.createRuntimeDecoder(source, new Skipped(skip).hiddenIn(row)));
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
