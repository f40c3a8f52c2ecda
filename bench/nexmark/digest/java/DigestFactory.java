package nexmark;

import java.util.Collections;
import java.util.List;
import java.util.Set;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkFunctionProvider;
import org.apache.flink.table.factories.DynamicTableSinkFactory;
import org.apache.flink.table.factories.FactoryUtil;
import org.apache.flink.table.types.logical.RowType;

/** With a `key` it asks for no old rows of updates, as `blackhole` does. */
public final class DigestFactory implements DynamicTableSinkFactory {
    private static final ConfigOption<String> FILE = ConfigOptions.key("file").stringType().noDefaultValue();
    private static final ConfigOption<List<String>> KEY = ConfigOptions.key("key").stringType().asList().defaultValues();

    @Override
    public DynamicTableSink createDynamicTableSink(Context context) {
        ReadableConfig options = FactoryUtil.createTableFactoryHelper(this, context).getOptions();
        RowType type = (RowType) context.getPhysicalRowDataType().getLogicalType();
        int[] key = options.get(KEY).stream().mapToInt(type::getFieldIndex).toArray();
        return new DynamicTableSink() {
            @Override
            public ChangelogMode getChangelogMode(ChangelogMode offered) {
                return key.length > 0 ? ChangelogMode.upsert() : offered;
            }

            @Override
            public SinkRuntimeProvider getSinkRuntimeProvider(DynamicTableSink.Context sink) {
                return SinkFunctionProvider.of(new Digest(type, key, options.get(FILE)));
            }

            @Override
            public DynamicTableSink copy() {
                return this;
            }

            @Override
            public String asSummaryString() {
                return factoryIdentifier();
            }
        };
    }

    @Override
    public String factoryIdentifier() {
        return "digest";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Collections.singleton(FILE);
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Collections.singleton(KEY);
    }
}
