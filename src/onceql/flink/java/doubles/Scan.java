package onceql;

import java.util.Map;
import java.util.NavigableSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListSet;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.state.CheckpointListener;
import org.apache.flink.runtime.state.FunctionInitializationContext;
import org.apache.flink.runtime.state.FunctionSnapshotContext;
import org.apache.flink.streaming.api.checkpoint.CheckpointedFunction;
import org.apache.flink.streaming.api.functions.source.RichSourceFunction;
import org.apache.flink.streaming.api.operators.StreamingRuntimeContext;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.table.data.RowData;

/**
 * The given rows of a table. Each scan has a thread of its own, so those of a streaming job take turns, in the order
 * in which the planner made them. A turn ends with a checkpoint, which shows that its rows have reached the sinks.
 */
final class Scan extends RichSourceFunction<RowData> implements CheckpointedFunction, CheckpointListener {
    private static final AtomicLong TICKETS = new AtomicLong();
    private static final Map<JobID, NavigableSet<Long>> QUEUES = new ConcurrentHashMap<>();

    private final String id;
    private final long ticket = TICKETS.incrementAndGet();
    private transient NavigableSet<Long> queue;
    private volatile long begun;
    private volatile long completed;
    private volatile boolean cancelled;

    Scan(String id) { this.id = id; }

    @Override
    public void initializeState(FunctionInitializationContext context) {
        queue = QUEUES.computeIfAbsent(job(), job -> new ConcurrentSkipListSet<>());
        queue.add(ticket);
    }

    @Override
    public void run(SourceContext<RowData> out) throws InterruptedException {
        if (!((StreamingRuntimeContext) getRuntimeContext()).isCheckpointingEnabled()) {
            TableDouble.CHANGES.get(id).forEach(out::collect);
            return;
        }
        await(() -> completed > 0 && queue.lower(ticket) == null); // by the first checkpoint, all have queued up
        TableDouble.CHANGES.get(id).forEach(out::collect);
        out.emitWatermark(Watermark.MAX_WATERMARK);
        long before = begun;
        await(() -> completed > before);
        queue.remove(ticket);
        await(queue::isEmpty); // a task that ends would abort another's checkpoint
    }

    @Override public void snapshotState(FunctionSnapshotContext context) { begun = context.getCheckpointId(); }
    @Override public void notifyCheckpointComplete(long checkpoint) { completed = checkpoint; }
    @Override public void cancel() { cancelled = true; }
    @Override public void close() { QUEUES.remove(job()); }

    private JobID job() {
        return getRuntimeContext().getJobInfo().getJobId();
    }

    private void await(BooleanSupplier condition) throws InterruptedException {
        while (!cancelled && !condition.getAsBoolean()) {
            Thread.sleep(1);
        }
    }
}
