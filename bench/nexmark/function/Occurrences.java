package nexmark;

import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.functions.ScalarFunction;

/** How often a letter of one byte is in a text. */
public final class Occurrences extends ScalarFunction {
    public long eval(@DataTypeHint("STRING") StringData text, @DataTypeHint("STRING") StringData letter) {
        byte wanted = letter.toBytes()[0];
        long found = 0;
        for (byte next : text == null ? new byte[0] : text.toBytes()) {
            found += next == wanted ? 1 : 0;
        }
        return found;
    }
}
