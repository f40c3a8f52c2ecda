package onceql.tests;

import java.util.Arrays;
import java.util.Iterator;
import java.util.Map;
import java.util.SplittableRandom;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.state.MapState;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.common.typeutils.base.IntSerializer;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.FullSnapshotResources;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.runtime.state.KeyValueStateIterator;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.source.SourceFunction;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Does seeded things to values and maps, fails once halfway, and notes a hash of all that each step saw. */
public final class RandomStateUse extends AbstractStreamOperator<Integer> implements OneInputStreamOperator<Integer, Integer> {
    public static int[] seen;
    public static String backend;
    public static long cachedAfterALargeMap;

    public static void run(Configuration settings, int steps) throws Exception {
        seen = new int[steps];
        StreamExecutionEnvironment environment = StreamExecutionEnvironment.createLocalEnvironment(1, settings);
        environment.addSource(new Steps(steps)).keyBy(RandomStateUse::keyOf, Types.INT).transform("use", Types.INT, new RandomStateUse());
        environment.execute();
    }

    /** A few are busy, and the others fill the cache. */
    private static int keyOf(int step) {
        SplittableRandom dice = new SplittableRandom(-step);
        return dice.nextInt(dice.nextBoolean() ? 4 : 1500);
    }

    @Override
    public void processElement(StreamRecord<Integer> record) throws Exception {
        backend = getKeyedStateBackend().getClass().getSimpleName();
        SplittableRandom dice = new SplittableRandom(record.getValue());
        StringBuilder saw = new StringBuilder();
        for (int count = 0; count < 4; count++) {
            int namespace = dice.nextInt(2);
            if (dice.nextInt(4) == 0) {
                useValue(getPartitionedState(namespace, IntSerializer.INSTANCE, new ValueStateDescriptor<>("value", Types.STRING)), dice, saw);
            } else {
                String name = "map " + dice.nextInt(2);
                useMap(getPartitionedState(namespace, IntSerializer.INSTANCE, new MapStateDescriptor<>(name, Types.STRING, Types.STRING)), dice, saw);
            }
        }
        if (record.getValue() == 777) {
            fillALargeMap(saw);
        }
        if (record.getValue() % 12_345 == 0) {
            saw.append(hashOfASavepoint());
        }
        seen[record.getValue()] = saw.toString().hashCode();
    }

    /** In one step, as a merge of two windows does. */
    private void fillALargeMap(StringBuilder saw) throws Exception {
        MapState<String, String> state = getPartitionedState(2, IntSerializer.INSTANCE, new MapStateDescriptor<>("map 0", Types.STRING, Types.STRING));
        for (int entry = 0; entry < 100_000; entry++) {
            state.put("entry " + entry, "value " + entry);
            saw.append(state.get("entry " + entry / 2));
        }
        if (backend.startsWith("Cached")) {
            cachedAfterALargeMap = (Long) field(field(getKeyedStateBackend(), "cache"), "bytes");
        }
    }

    private static Object field(Object holder, String name) throws Exception {
        java.lang.reflect.Field field = holder.getClass().getDeclaredField(name);
        field.setAccessible(true);
        return field.get(holder);
    }

    private int hashOfASavepoint() throws Exception {
        FullSnapshotResources<?> savepoint = ((CheckpointableKeyedStateBackend<?>) getKeyedStateBackend()).savepoint().getSnapshotResources();
        int hash = 0;
        try (KeyValueStateIterator entries = savepoint.createKVStateIterator()) {
            for (; entries.isValid(); entries.next()) {
                hash = 31 * (31 * hash + Arrays.hashCode(entries.key())) + Arrays.hashCode(entries.value());
            }
        }
        savepoint.release();
        return hash;
    }

    private static void useValue(ValueState<String> state, SplittableRandom dice, StringBuilder saw) throws Exception {
        int choice = dice.nextInt(10);
        if (choice == 0) {
            state.clear();
        } else if (choice < 5) {
            state.update(value(dice));
        } else {
            saw.append(state.value());
        }
    }

    /** A busy key's map grows past the 128 entries that Flink reads at a time, and now and then is cleared. */
    private static void useMap(MapState<String, String> state, SplittableRandom dice, StringBuilder saw) throws Exception {
        int choice = dice.nextInt(600);
        String key = entryKey(dice);
        if (choice == 0) {
            state.clear();
        } else if (choice < 300) {
            state.put(key, value(dice));
        } else if (choice < 350) {
            state.remove(key);
        } else if (choice < 450) {
            saw.append(state.get(key));
        } else if (choice < 540) {
            saw.append(state.contains(key));
        } else if (choice < 560) {
            saw.append(state.isEmpty());
        } else if (choice < 570) {
            state.keys().forEach(saw::append);
        } else if (choice < 580) {
            state.values().forEach(saw::append);
        } else {
            changeWhileIterating(state, dice, saw);
        }
    }

    private static void changeWhileIterating(MapState<String, String> state, SplittableRandom dice, StringBuilder saw) throws Exception {
        for (Iterator<Map.Entry<String, String>> entries = state.iterator(); entries.hasNext(); ) {
            Map.Entry<String, String> entry = entries.next();
            saw.append(entry.getKey()).append(entry.getValue());
            int choice = dice.nextInt(30);
            if (choice == 0) {
                entries.remove();
            } else if (choice == 1) {
                saw.append(entry.setValue(value(dice)));
            } else if (choice == 2) {
                state.put(entryKey(dice), value(dice));
            } else if (choice == 3) {
                saw.append(state.get(entryKey(dice)));
            }
            saw.append(entry.getValue());
        }
    }

    /** Of several lengths, and with bytes on both sides of 128, since RocksDB orders them with no sign. */
    private static String entryKey(SplittableRandom dice) {
        return (char) (120 + dice.nextInt(dice.nextBoolean() ? 3 : 100)) + "a longer entry".substring(dice.nextInt(4) * 4);
    }

    private static String value(SplittableRandom dice) {
        return dice.nextInt(10) == 0 ? null : dice.nextInt() + new String(new char[dice.nextInt(300)]);
    }

    private static final class Steps implements SourceFunction<Integer>, CheckpointedFunction, CheckpointListener {
        private final int steps;
        private int next;
        private long halfwayCheckpoint = Long.MAX_VALUE;
        private boolean isRestored, isHalfSaved;
        private transient ListState<Integer> position;

        Steps(int steps) {
            this.steps = steps;
        }

        @Override
        public void run(SourceContext<Integer> out) throws InterruptedException {
            while (next < steps) {
                synchronized (out.getCheckpointLock()) {
                    if (isHalfSaved) {
                        throw new IllegalStateException("The second half is to go on from a checkpoint.");
                    } else if (next == steps / 2 && !isRestored) {
                        out.getCheckpointLock().wait(10); // which lets the checkpoint through
                    } else {
                        out.collect(next++);
                    }
                }
            }
        }

        @Override
        public void snapshotState(FunctionSnapshotContext context) throws Exception {
            position.clear();
            position.add(next);
            if (next == steps / 2 && !isRestored) {
                halfwayCheckpoint = Math.min(halfwayCheckpoint, context.getCheckpointId());
            }
        }

        @Override
        public void notifyCheckpointComplete(long id) {
            isHalfSaved |= id >= halfwayCheckpoint;
        }

        @Override
        public void initializeState(FunctionInitializationContext context) throws Exception {
            position = context.getOperatorStateStore().getListState(new ListStateDescriptor<>("position", Types.INT));
            position.get().forEach(stored -> next = stored);
            isRestored = context.isRestored();
        }

        @Override
        public void cancel() {}
    }
}
