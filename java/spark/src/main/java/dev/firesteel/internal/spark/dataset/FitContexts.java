package dev.firesteel.internal.spark.dataset;

import dev.firesteel.internal.jni.NativeContext;
import dev.firesteel.internal.loading.NativeLibrary;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;

/**
 * The contexts that fits use in this JVM: one for each choice of settings.
 *
 * <p>An idle one lingers, so that the next fit finds its kernels and pools. It closes after that
 * time, or as soon as a fit needs a new context, which must not find the memory taken.
 */
public final class FitContexts {
  static final FitContexts ALL = new FitContexts(Duration.ofSeconds(30));

  private final long lingerNanos;
  private final Map<Long, Entry> entries = new HashMap<>();
  private boolean isWatched;

  public FitContexts(Duration linger) {
    lingerNanos = linger.toNanos();
  }

  /**
   * Returns a hold on the context with these settings. It is the shared one if theirs agree. Once
   * idle, it lingers anew for as long as {@code isExpected} says that more fits will come.
   */
  public synchronized Hold hold(Map<String, String> settings, BooleanSupplier isExpected) {
    NativeLibrary.load();
    long context =
        NativeContext.openProcessWide(
            settings.keySet().toArray(String[]::new), settings.values().toArray(String[]::new));
    if (!entries.containsKey(context)) {
      closeIdle();
      entries.put(context, new Entry(context));
    }
    Entry entry = entries.get(context);
    entry.isExpected = isExpected;
    return new Hold(entry);
  }

  private synchronized void release(Entry entry) {
    entry.holds--;
    entry.releasedAt = System.nanoTime();
    if (!isWatched) {
      Thread watcher = new Thread(this::watch, "firesteel-idle");
      watcher.setDaemon(true);
      watcher.start();
      isWatched = true;
    }
  }

  /** Ends when nothing lingers, so that it keeps no class loader alive. */
  private synchronized void watch() {
    try {
      for (long nanos; (nanos = closeOverdue()) != Long.MAX_VALUE; ) {
        TimeUnit.NANOSECONDS.timedWait(this, nanos);
      }
    } catch (InterruptedException stopping) {
      closeIdle();
    } finally {
      isWatched = false;
    }
  }

  /** Returns the time until the next is due, or the largest long if no other is idle. */
  private long closeOverdue() {
    long soonest = Long.MAX_VALUE;
    for (Entry entry : idle()) {
      long left = lingerNanos - (System.nanoTime() - entry.releasedAt);
      if (left > 0 || entry.isExpected.getAsBoolean()) {
        soonest = Math.min(soonest, left > 0 ? left : lingerNanos);
      } else {
        close(entry);
      }
    }
    return soonest;
  }

  private void closeIdle() {
    idle().forEach(this::close);
  }

  private List<Entry> idle() {
    return entries.values().stream().filter(entry -> entry.holds == 0).collect(Collectors.toList());
  }

  private void close(Entry entry) {
    entries.remove(entry.context);
    if (NativeContext.closeProcessWide(entry.context)) {
      entry.withdrawBean.run();
    }
  }

  private static final class Entry {
    final long context;
    final Runnable withdrawBean;
    BooleanSupplier isExpected;
    int holds;
    long releasedAt;

    Entry(long context) {
      this.context = context;
      withdrawBean = NativeContext.publish(context);
    }
  }

  /** Keeps a context open. Close it once. */
  public final class Hold implements AutoCloseable {
    private final Entry entry;

    private Hold(Entry entry) {
      this.entry = entry;
      entry.holds++;
    }

    public long context() {
      return entry.context;
    }

    @Override
    public void close() {
      release(entry);
    }
  }
}
