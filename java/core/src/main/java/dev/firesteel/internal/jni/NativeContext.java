package dev.firesteel.internal.jni;

import dev.firesteel.ComputeContext;
import dev.firesteel.internal.StatsBean;

/** The natives behind {@link ComputeContext}. A handle is an id, never a pointer. */
public final class NativeContext {
  private NativeContext() {}

  public static native long open(String[] settingNames, String[] settingValues);

  /** Returns the one context with these settings that {@link #close} leaves alone. */
  public static native long openProcessWide(String[] settingNames, String[] settingValues);

  /** Closes such a context, unless it is the shared one. Returns whether it did. */
  public static native boolean closeProcessWide(long context);

  /** Whether a context with these settings would have the back end {@code cpu}. */
  public static native boolean wouldBeCpu(String[] settingNames, String[] settingValues);

  public static native long openShared();

  public static native void close(long context);

  public static native String describe(long context);

  public static native long[] stats(long context);

  /** Starts the GPU that would keep a first partition, if there is one. */
  public static native void startGpu(long context);

  public static native void releasePools(long context);

  /** Whether this thread holds memory that others may be waiting for. */
  public static native boolean isInTurn(long context);

  public static native boolean tracesLeaks(long context);

  private static native boolean hasMxBean(long context);

  /** Registers the context's MXBean if its settings ask for one, and returns what undoes that. */
  public static Runnable publish(long context) {
    if (!hasMxBean(context)) {
      return () -> {};
    }
    StatsBean.publish(context);
    return () -> StatsBean.withdraw(context);
  }
}
