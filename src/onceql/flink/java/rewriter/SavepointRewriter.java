package onceql;

import java.io.DataInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.operators.Order;
import org.apache.flink.api.common.typeinfo.PrimitiveArrayTypeInfo;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.ExecutionEnvironment;
import org.apache.flink.api.java.io.DiscardingOutputFormat;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple6;
import org.apache.flink.api.java.typeutils.TupleTypeInfo;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.FullyFinishedOperatorState;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.runtime.checkpoint.OperatorSubtaskState;
import org.apache.flink.runtime.checkpoint.StateObjectCollection;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.runtime.state.KeyGroupsStateHandle;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.filesystem.FileStateHandle;
import org.apache.flink.util.Collector;
import org.apache.flink.util.FileUtils;
import org.apache.flink.util.InstantiationUtil;

/**
 * A batch job that writes an edited copy of a savepoint or a checkpoint. Only the cluster touches the files, and entries
 * stream through a sort that spills, so the state may be of any size. Several may be copied into one, in turn.
 *
 * <p>It works on the canonical format's bytes. The State Processor API would need code for each kind of operator, and
 * can't write a SQL window's namespaces or timers.
 */
public final class SavepointRewriter implements Serializable {
    private static final String METADATA = "_metadata";
    private static final TypeInformation<byte[]> BYTES = PrimitiveArrayTypeInfo.BYTE_PRIMITIVE_ARRAY_TYPE_INFO;

    /** The index of an operator's edit, and then as its getters say. */
    public static final class Entry extends Tuple6<Integer, Integer, Integer, String, byte[], byte[]> {
        int subtask() { return f1; }
        int keyGroup() { return f2; }
        String state() { return f3; }
        byte[] key() { return f4; }
        byte[] value() { return f5; }
    }

    private final String source;
    private final Configuration backend;
    private final String target;
    private final OperatorEdit[] edits;

    /** `backend` names the state backend of the job that wrote `source`. */
    public SavepointRewriter(String source, Configuration backend, String target, OperatorEdit[] edits) {
        this.source = source;
        this.backend = backend;
        this.target = target;
        this.edits = edits;
    }

    public JobClient submit(Configuration settings, String name) throws Exception {
        ExecutionEnvironment env = new ExecutionEnvironment(settings);
        env.fromElements(0)
                .flatMap(this::listFiles).returns(Types.TUPLE(Types.INT, Types.INT)).setParallelism(1)
                .rebalance()
                .flatMap(new FileReader())
                .returns(new TupleTypeInfo<>(Entry.class, Types.INT, Types.INT, Types.INT, Types.STRING, BYTES, BYTES))
                .groupBy(0, 1)
                .sortGroup(2, Order.ASCENDING).sortGroup(3, Order.ASCENDING).sortGroup(4, Order.ASCENDING)
                .reduceGroup(this::writeFile).returns(Types.TUPLE(Types.INT, Types.INT, BYTES))
                .mapPartition(this::writeMetadata).returns(Types.INT).setParallelism(1)
                .output(new DiscardingOutputFormat<>());
        return env.executeAsync(name);
    }

    private void listFiles(Integer ignored, Collector<Tuple2<Integer, Integer>> out) throws IOException {
        CheckpointMetadata metadata = metadata(source);
        for (OperatorState operator : metadata.getOperatorStates()) {
            for (OperatorSubtaskState state : operator.getStates()) {
                if (state.getInputChannelState().hasState() || state.getResultSubpartitionState().hasState()) {
                    throw new IllegalStateException("An unaligned checkpoint holds rows in flight, and can't be rewritten");
                }
            }
        }
        for (int edit = 0; edit < edits.length; edit++) {
            if (edits[edit].required) {
                operatorOf(metadata, edit);
            }
            if (edits[edit].readsStates != null) {
                keyedFiles(metadata, edit).requireAllRead();
            }
            int files = edits[edit].key == null ? 0 : keyedFiles(metadata, edit).files.size();
            for (int file = 0; file < files; file++) {
                out.collect(Tuple2.of(edit, file));
            }
        }
    }

    private final class FileReader extends RichFlatMapFunction<Tuple2<Integer, Integer>, Entry> {
        @Override
        public void flatMap(Tuple2<Integer, Integer> task, Collector<Entry> out) throws Exception {
            KeyedFiles keyed = keyedFiles(metadata(source), task.f0);
            Entries entries = new Entries(getRuntimeContext(), backend);
            keyed.read(keyed.files.get(task.f1), entries, (subtask, keyGroup, state, key, value) -> {
                Entry entry = new Entry();
                entry.setFields(task.f0, subtask, keyGroup, state, key, value);
                out.collect(entry);
            });
        }
    }

    private void writeFile(Iterable<Entry> group, Collector<Tuple3<Integer, Integer, byte[]>> out) throws Exception {
        Iterator<Entry> entries = group.iterator();
        Entry first = entries.next();
        KeyedStateHandle file = keyedFiles(metadata(source), first.f0).write(first, entries, new Path(target));
        out.collect(Tuple3.of(first.f0, first.subtask(), InstantiationUtil.serializeObject(file)));
    }

    private void writeMetadata(Iterable<Tuple3<Integer, Integer, byte[]>> written,
            Collector<Integer> ignored) throws Exception {
        Map<Tuple2<Integer, Integer>, KeyedStateHandle> files = new HashMap<>();
        for (Tuple3<Integer, Integer, byte[]> file : written) {
            files.put(Tuple2.of(file.f0, file.f1), InstantiationUtil.deserializeObject(file.f2, loader()));
        }
        CheckpointMetadata old = metadata(source);
        List<OperatorState> operators = new ArrayList<>();
        for (OperatorState operator : old.getOperatorStates()) {
            int edit = 0;
            while (edit < edits.length && !edits[edit].from.equals(operator.getOperatorID())) {
                edit++;
            }
            if (edit == edits.length) {
                operators.add(operator);
            } else if (edits[edit].to != null) {
                operators.add(edited(operator, edit, files));
            }
        }
        copyUneditedFiles(old);
        // Under the same checkpoint id, by which sinks know what they have committed. Of two, it must be the later.
        long id = old.getCheckpointId();
        Path path = new Path(target, METADATA);
        Map<OperatorID, OperatorState> byId = new LinkedHashMap<>();
        operators.forEach(operator -> byId.put(operator.getOperatorID(), operator));
        if (path.getFileSystem().exists(path)) {
            CheckpointMetadata present = metadata(target);
            present.getOperatorStates().forEach(operator -> byId.put(operator.getOperatorID(), operator));
            id = Math.max(id, present.getCheckpointId());
        }
        try (OutputStream out = path.getFileSystem().create(path, FileSystem.WriteMode.OVERWRITE)) {
            Checkpoints.storeCheckpointMetadata(
                    new CheckpointMetadata(id, byId.values(), old.getMasterStates(), old.getCheckpointProperties()), out);
        }
    }

    private OperatorState edited(OperatorState old, int edit, Map<Tuple2<Integer, Integer>, KeyedStateHandle> files) {
        if (old.isFullyFinished()) {
            return new FullyFinishedOperatorState(edits[edit].to, old.getParallelism(), old.getMaxParallelism());
        }
        boolean keyed = old.getStates().stream().anyMatch(state -> state.getManagedKeyedState().hasState());
        int maxParallelism = edits[edit].maxParallelism > 0 && !keyed
                ? edits[edit].maxParallelism : old.getMaxParallelism();
        OperatorState operator = new OperatorState(edits[edit].to, old.getParallelism(), maxParallelism);
        if (old.getCoordinatorState() != null) {
            operator.setCoordinatorState(old.getCoordinatorState());
        }
        for (int subtask = 0; subtask < old.getParallelism(); subtask++) {
            OperatorSubtaskState state = old.getState(subtask);
            KeyedStateHandle file = files.get(Tuple2.of(edit, subtask));
            if (edits[edit].key != null && (state != null || file != null)) {
                state = (state == null ? OperatorSubtaskState.builder() : state.toBuilder())
                        .setManagedKeyedState(file == null ? StateObjectCollection.empty()
                                : StateObjectCollection.singleton(file))
                        .build();
            }
            if (state != null) {
                operator.putState(subtask, state);
            }
        }
        return operator;
    }

    /** Metadata names its files by relative paths. */
    private void copyUneditedFiles(CheckpointMetadata metadata) throws IOException {
        Set<String> replaced = new HashSet<>();
        replaced.add(METADATA);
        for (int edit = 0; edit < edits.length; edit++) {
            if (edits[edit].key != null) {
                for (KeyedStateHandle file : keyedFiles(metadata, edit).files) {
                    Object stream = file instanceof KeyGroupsStateHandle
                            ? ((KeyGroupsStateHandle) file).getDelegateStateHandle() : null;
                    if (stream instanceof FileStateHandle) {
                        replaced.add(((FileStateHandle) stream).getFilePath().getName());
                    }
                }
            }
        }
        for (FileStatus file : new Path(source).getFileSystem().listStatus(new Path(source))) {
            Path copy = new Path(target, file.getPath().getName());
            // Two savepoints that were rewritten from one have files in common.
            if (!replaced.contains(copy.getName()) && !copy.getFileSystem().exists(copy)) {
                FileUtils.copy(file.getPath(), copy, false);
            }
        }
    }

    private KeyedFiles keyedFiles(CheckpointMetadata metadata, int edit) {
        return new KeyedFiles(operatorOf(metadata, edit), edits[edit], loader());
    }

    private OperatorState operatorOf(CheckpointMetadata metadata, int edit) {
        for (OperatorState operator : metadata.getOperatorStates()) {
            if (operator.getOperatorID().equals(edits[edit].from)) {
                return operator;
            }
        }
        throw new IllegalStateException(source + " holds no operator " + edits[edit].from);
    }

    private static CheckpointMetadata metadata(String savepoint) throws IOException {
        Path path = new Path(savepoint, METADATA);
        try (DataInputStream in = new DataInputStream(path.getFileSystem().open(path))) {
            return Checkpoints.loadCheckpointMetadata(in, loader(), savepoint);
        }
    }

    private static ClassLoader loader() {
        return Thread.currentThread().getContextClassLoader();
    }
}
