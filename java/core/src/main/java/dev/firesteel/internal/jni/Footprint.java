package dev.firesteel.internal.jni;

/** Where a partition is, and how large. Native code fills it in. */
public final class Footprint {
  /** Whether a GPU works on the rows. The host's bytes then cross to it in every pass. */
  public boolean isOnGpu;

  public long deviceBytes;

  /** The bytes in host memory that a fit reads. */
  public long hostBytes;
}
