package onceql;

import static onceql.JsonBytes.require;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Reads the object of a plain record, or of a ROW in it. */
final class PlainRow {
    private static final int UNDECLARED = -1;

    private final JsonBytes in;
    private final PlainScalars scalars;
    private final LogicalType[] types;
    private final PlainRow[] rows; // for the fields that are such
    private final Map<String, Integer> fields = new HashMap<>();
    private final boolean[] seen, skipped, holdsBoolean;
    /** Those of the last object, in its order: a producer seldom changes that. */
    private final List<Member> expected = new ArrayList<>();

    private static final class Member {
        byte[] lead; // from the brace or the comma before its name, to the colon
        int field;
    }

    PlainRow(JsonBytes in, PlainScalars scalars, RowType type, Skipped skip) {
        this.in = in;
        this.scalars = scalars;
        types = type.getChildren().toArray(new LogicalType[0]);
        type.getFieldNames().forEach(name -> fields.put(name, fields.size()));
        rows = new PlainRow[types.length];
        seen = new boolean[types.length];
        skipped = new boolean[types.length];
        holdsBoolean = new boolean[types.length];
        for (int field = 0; field < types.length; field++) {
            skipped[field] = skip.has(field);
            holdsBoolean[field] = LogicalTypeChecks.hasNested(types[field], part -> part.is(LogicalTypeRoot.BOOLEAN));
            if (types[field] instanceof RowType) {
                rows[field] = new PlainRow(in, scalars, (RowType) types[field], skip.within(field));
            }
        }
    }

    RowData read() {
        GenericRowData row = new GenericRowData(types.length);
        Arrays.fill(seen, false);
        for (int position = 0; position == 0 || !in.takes('}'); position++) {
            int field = nextField(position);
            in.skipSpace();
            if (field == UNDECLARED) {
                in.skipValue(0);
                continue;
            }
            // Flink stops reading once it has counted as many keys as there are fields, so any repeat may hide another.
            require(!seen[field]);
            seen[field] = true;
            if (in.followsNull()) {
                continue;
            }
            if (!skipped[field]) {
                row.setField(field, rows[field] != null ? rows[field].read() : scalars.read(types[field]));
            } else if (!holdsBoolean[field]) {
                in.skipValue(0);
            } else if (rows[field] != null) { // given an object for a BOOLEAN, Flink takes its keys for the row's
                rows[field].read();
            } else {
                in.bool();
            }
        }
        return row;
    }

    private int nextField(int position) {
        if (position < expected.size() && in.follows(expected.get(position).lead)) {
            return expected.get(position).field;
        }
        int start = in.position();
        require(in.takes(position == 0 ? '{' : ','));
        in.skipSpace();
        Member member = new Member();
        member.field = fields.getOrDefault(in.text(), UNDECLARED);
        require(in.takes(':'));
        member.lead = in.bytesSince(start);
        expected.subList(position, expected.size()).clear();
        expected.add(member);
        return member.field;
    }
}
