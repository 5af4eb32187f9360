package dev.firesteel.internal;

/** The natives behind {@link dev.firesteel.ComputeContext}. A handle is an id, never a pointer. */
public final class NativeContext {
  private NativeContext() {}

  public static native long open(String[] settingNames, String[] settingValues);

  public static native long openShared();

  public static native void close(long context);

  public static native String describe(long context);

  public static native long[] stats(long context);
}
