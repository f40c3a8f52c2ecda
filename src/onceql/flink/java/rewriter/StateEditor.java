package onceql;

import static org.apache.flink.runtime.state.metainfo.StateMetaInfoSnapshot.CommonOptionsKeys.KEYED_STATE_TYPE;
import static org.apache.flink.runtime.state.metainfo.StateMetaInfoSnapshot.CommonSerializerKeys.NAMESPACE_SERIALIZER;
import static org.apache.flink.runtime.state.metainfo.StateMetaInfoSnapshot.CommonSerializerKeys.VALUE_SERIALIZER;

import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.base.ListSerializer;
import org.apache.flink.api.common.typeutils.base.MapSerializer;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.runtime.state.CompositeKeySerializationUtils;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.runtime.state.metainfo.StateMetaInfoSnapshot;
import org.apache.flink.runtime.state.ttl.TtlValue;
import org.apache.flink.streaming.api.operators.TimerSerializer;

/**
 * Edits the entries of one state of a canonical savepoint. An entry's key is the key group, the key, the namespace and,
 * in a map, the user's key. A timer's is the key group, its time, the key and the namespace.
 */
@SuppressWarnings({"unchecked", "rawtypes"})
final class StateEditor {
    private static final byte LIST_DELIMITER = ',';

    /** Null for a state that is dropped. */
    final StateMetaInfoSnapshot description;

    private final Transcoder keys;
    private final int maxParallelism;
    private final boolean timers;
    private final String type;
    private final DataOutputSerializer out = new DataOutputSerializer(128);
    private TypeSerializer<?> namespaces;
    private Transcoder mapKeys;
    private Transcoder values;

    StateEditor(StateMetaInfoSnapshot old, OperatorEdit operator, TypeSerializer<?> oldKeys, int maxParallelism) {
        this.keys = new Transcoder(oldKeys, operator.key.serializer(), operator.key.keysFrom(oldKeys));
        this.maxParallelism = maxParallelism;
        this.timers = old.getBackendStateType() == StateMetaInfoSnapshot.BackendStateType.PRIORITY_QUEUE;
        this.type = old.getOption(KEYED_STATE_TYPE);

        OperatorEdit.StateEdit edit = operator.of(old.getName());
        Map<String, TypeSerializerSnapshot<?>> serializers = new HashMap<>(old.getSerializerSnapshotsImmutable());
        if (timers || edit.rows != null || edit.ttl != OperatorEdit.Ttl.KEPT) {
            TypeSerializer<?> before = old.getTypeSerializerSnapshot(VALUE_SERIALIZER).restoreSerializer();
            serializers.put(VALUE_SERIALIZER.toString(), editing(before, edit).snapshotConfiguration());
        }
        if (mapKeys != null) {
            namespaces = old.getTypeSerializerSnapshot(NAMESPACE_SERIALIZER).restoreSerializer();
        }
        String name = edit.rename(old.getName());
        description = name == null ? null : new StateMetaInfoSnapshot(name, old.getBackendStateType(),
                old.getOptionsImmutable(), serializers);
    }

    /** The new key group, and the new key. */
    Tuple2<Integer, byte[]> key(byte[] old) throws IOException {
        int prefix = CompositeKeySerializationUtils.computeRequiredBytesInKeyGroupPrefix(maxParallelism);
        DataInputDeserializer in = new DataInputDeserializer(old, prefix, old.length - prefix);
        long time = timers ? in.readLong() : 0;
        Object key = keys.read(in);
        int group = KeyGroupRangeAssignment.assignToKeyGroup(key, maxParallelism);

        out.clear();
        CompositeKeySerializationUtils.writeKeyGroup(group, prefix, out);
        if (timers) {
            out.writeLong(time);
        }
        keys.after.serialize(key, out);
        if (mapKeys != null) {
            namespaces.copy(in, out);
            mapKeys.copy(in, out);
        }
        out.write(in, in.available());
        return Tuple2.of(group, out.getCopyOfBuffer());
    }

    byte[] value(byte[] old) throws IOException {
        DataInputDeserializer in = new DataInputDeserializer(old);
        if (values == null || (type.equals("MAP") && in.readBoolean())) {
            return old;
        }
        out.clear();
        if (type.equals("MAP")) {
            out.writeBoolean(false);
        }
        values.copy(in, out);
        while (type.equals("LIST") && in.available() > 0) {
            in.readByte();
            out.writeByte(LIST_DELIMITER);
            values.copy(in, out);
        }
        return out.getCopyOfBuffer();
    }

    /** A join counts equal rows. Two that a dropped column told apart become one, with the sum of their counts. */
    byte[] merged(byte[] one, byte[] other) throws IOException {
        if (mapKeys == null) {
            throw new IllegalStateException("Two entries of " + description.getName() + " came to have one key");
        }
        Object first = values.after.deserialize(new DataInputDeserializer(one, 1, one.length - 1));
        Object second = values.after.deserialize(new DataInputDeserializer(other, 1, other.length - 1));
        out.clear();
        out.writeBoolean(false);
        values.after.serialize(sum(first, second), out);
        return out.getCopyOfBuffer();
    }

    private static Object sum(Object one, Object other) {
        if (one instanceof TtlValue) {
            TtlValue a = (TtlValue) one, b = (TtlValue) other;
            long latest = Math.max(a.getLastAccessTimestamp(), b.getLastAccessTimestamp());
            return new TtlValue(sum(a.getUserValue(), b.getUserValue()), latest);
        }
        if (one instanceof Tuple2) { // an outer side also counts its matches, which equal rows share
            return Tuple2.of(sum(((Tuple2) one).f0, ((Tuple2) other).f0), ((Tuple2) one).f1);
        }
        return (Integer) one + (Integer) other;
    }

    private TypeSerializer<?> editing(TypeSerializer before, OperatorEdit.StateEdit edit) {
        if (timers) {
            return new TimerSerializer(keys.after, ((TimerSerializer) before).getNamespaceSerializer());
        }
        if (type.equals("MAP")) {
            MapSerializer map = (MapSerializer) before;
            values = Transcoder.of(map.getValueSerializer(), edit.rowsAreMapKeys ? null : edit.rows, edit.ttl);
            mapKeys = edit.rowsAreMapKeys ? Transcoder.of(map.getKeySerializer(), edit.rows) : null;
            return new MapSerializer(mapKeys == null ? map.getKeySerializer() : mapKeys.after, values.after);
        }
        if (type.equals("LIST")) {
            values = Transcoder.of(((ListSerializer) before).getElementSerializer(), edit.rows, edit.ttl);
            return new ListSerializer(values.after);
        }
        values = Transcoder.of(before, edit.rows, edit.ttl);
        return values.after;
    }
}
