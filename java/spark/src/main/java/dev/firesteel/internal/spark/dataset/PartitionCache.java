package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.jni.NativeRows;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.SparkEnv;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BroadcastBlockId;

/**
 * The partitions of one fit that are resident in this JVM.
 *
 * <p>They live as long as the fit's lease, a tiny broadcast variable. Destroying that reaches every
 * executor without a job, so it works after a cancellation and on a busy cluster. A thread watches
 * for its block to go. Letting Spark close a cached value would be simpler, but Spark does that on
 * every eviction too, and would drop the rows whenever the heap is short.
 */
final class PartitionCache {
  private static final long WATCH_NANOS = 50_000_000;
  private static final Map<String, PartitionCache> ALL = new ConcurrentHashMap<>();

  private final String name;
  private final SparkEnv env = SparkEnv.get();
  private final BlockId leaseBlock;
  private final Map<Integer, Long> handles = new HashMap<>();
  private FitContexts.Hold hold;
  private boolean isClosed;

  private PartitionCache(String name, long leaseId) {
    this.name = name;
    leaseBlock = new BroadcastBlockId(leaseId, "");
  }

  static PartitionCache of(Broadcast<String> lease) {
    // Reading the value is what puts the block on this executor.
    String name = lease.value();
    // Do not wait for the watchers: this fit needs the memory of those that have just ended.
    ALL.values().forEach(PartitionCache::closeIfExpired);
    PartitionCache fresh = new PartitionCache(name, lease.id());
    PartitionCache earlier = ALL.putIfAbsent(name, fresh);
    if (earlier != null) {
      return earlier;
    }
    Thread watcher = new Thread(fresh::watch, "firesteel-lease");
    watcher.setDaemon(true);
    watcher.start();
    return fresh;
  }

  /** Frees a fit's rows at once, if they are in this JVM. */
  static void closeHere(String name) {
    PartitionCache cache = ALL.get(name);
    if (cache != null) {
      cache.close();
    }
  }

  /** In the form of a task's preferred location. */
  String location() {
    return "executor_" + env.blockManager().blockManagerId().host() + "_" + env.executorId();
  }

  /** Whether the executor at a location is still running. For the driver. */
  static boolean isAlive(String location) {
    String executor = location.split("_", 3)[2];
    return SparkEnv.get().blockManager().master().getExecutorEndpointRef(executor).isDefined();
  }

  /** The context for the fit's rows, which stays open for as long as they do. */
  synchronized long context(FitSettings settings) {
    if (isClosed) {
      throw new IllegalStateException("the fit has ended");
    }
    if (hold == null) {
      hold = settings.holdContext();
    }
    return hold.context();
  }

  /** Returns 0 if the partition is not here. */
  synchronized long get(int partition) {
    return handles.getOrDefault(partition, 0L);
  }

  /**
   * Takes finished rows over, and returns the partition's handle: another attempt's, if earlier.
   */
  synchronized long keep(int partition, long handle) {
    if (isClosed || handles.putIfAbsent(partition, handle) != null) {
      NativeRows.close(handle);
    }
    if (isClosed) {
      throw new IllegalStateException("the fit has ended");
    }
    return handles.get(partition);
  }

  synchronized void drop(int partition) {
    Long handle = handles.remove(partition);
    if (handle != null) {
      NativeRows.close(handle);
    }
  }

  private void watch() {
    while (!closeIfExpired()) {
      LockSupport.parkNanos(WATCH_NANOS);
    }
  }

  private boolean closeIfExpired() {
    boolean isExpired = env.isStopped() || env.blockManager().getStatus(leaseBlock).isEmpty();
    if (isExpired) {
      close();
    }
    return isExpired;
  }

  private synchronized void close() {
    isClosed = true;
    handles.values().forEach(NativeRows::close);
    handles.clear();
    ALL.remove(name, this);
    if (hold != null) {
      hold.close();
      hold = null;
    }
  }
}
