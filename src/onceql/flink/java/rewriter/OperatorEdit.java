package onceql;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.runtime.jobgraph.OperatorID;

/** What becomes of one operator's state. */
public final class OperatorEdit implements Serializable {
    public enum Ttl { KEPT, ADDED, REMOVED }

    final OperatorID from;
    /** Null drops the operator. */
    final OperatorID to;
    /** Null leaves its keyed state as it is. */
    final RowEdit key;
    /** If positive, it replaces the one that an operator with no keyed state took on from its chain. */
    public int maxParallelism;
    /** Whether a savepoint without this operator is refused. */
    public boolean required;
    /** If set, a pattern that the name of each of its keyed states must match. */
    public String readsStates;
    final List<StateEdit> states = new ArrayList<>();

    public OperatorEdit(OperatorID from, OperatorID to, RowEdit key) {
        this.from = from;
        this.to = to;
        this.key = key;
    }

    /** For the states whose names start with `from`. A null `to` drops them. */
    public void edit(String from, boolean isPrefix, String to, RowEdit rows, boolean rowsAreMapKeys, Ttl ttl) {
        states.add(new StateEdit(from, isPrefix, to, rows, rowsAreMapKeys, ttl));
    }

    StateEdit of(String name) {
        for (StateEdit edit : states) {
            if (edit.isPrefix ? name.startsWith(edit.from) : name.equals(edit.from)) {
                return edit;
            }
        }
        return new StateEdit(name, false, name, null, false, Ttl.KEPT);
    }

    static final class StateEdit implements Serializable {
        final String from;
        final boolean isPrefix;
        final String to;
        final RowEdit rows;
        final boolean rowsAreMapKeys;
        final Ttl ttl;

        StateEdit(String from, boolean isPrefix, String to, RowEdit rows, boolean rowsAreMapKeys, Ttl ttl) {
            this.from = from;
            this.isPrefix = isPrefix;
            this.to = to;
            this.rows = rows;
            this.rowsAreMapKeys = rowsAreMapKeys;
            this.ttl = ttl;
        }

        String rename(String name) {
            return to == null ? null : to + name.substring(from.length());
        }
    }
}
