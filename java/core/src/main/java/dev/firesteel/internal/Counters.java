package dev.firesteel.internal;

import dev.firesteel.Stats.Activity;
import dev.firesteel.internal.jni.NativeContext;
import java.util.Arrays;

/** A context's counters at one moment. */
public final class Counters {
  private static final int FIRST_ACTIVITY = 6;

  public final long cpuCalls;
  public final long hostBytes;
  public final long pageLockedBytes;
  public final long deviceBytes;
  public final long residentHostBytes;
  public final long residentDeviceBytes;
  private final long[] all;

  public Counters(long context) {
    all = NativeContext.stats(context);
    cpuCalls = all[0];
    hostBytes = all[1];
    pageLockedBytes = all[2];
    deviceBytes = all[3];
    residentHostBytes = all[4];
    residentDeviceBytes = all[5];
  }

  public long count(Activity activity) {
    return all[FIRST_ACTIVITY + 3 * activity.ordinal()];
  }

  public long bytes(Activity activity) {
    return all[FIRST_ACTIVITY + 3 * activity.ordinal() + 1];
  }

  public long nanos(Activity activity) {
    return all[FIRST_ACTIVITY + 3 * activity.ordinal() + 2];
  }

  public long[] deviceCalls() {
    return Arrays.copyOfRange(all, FIRST_ACTIVITY + 3 * Activity.values().length, all.length);
  }
}
