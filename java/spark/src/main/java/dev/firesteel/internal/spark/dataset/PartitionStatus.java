package dev.firesteel.internal.spark.dataset;

import java.io.Serializable;

/** What the driver knows of where a partition is. */
final class PartitionStatus implements Serializable {
  private static final long serialVersionUID = 1;

  enum State {
    /** Not read yet, or lost with its executor. */
    UNREAD,
    EMPTY,
    RESIDENT,
    /** Beyond the memory limits, so Spark supplies the rows again for every pass. */
    RECOMPUTED
  }

  final State state;

  /** The executor of a resident partition, as a preferred location. */
  final String location;

  final boolean isOnGpu;
  final long deviceBytes;
  final long hostBytes;

  PartitionStatus(State state) {
    this(state, null, new long[3]);
  }

  /** {@code footprint} is as {@link dev.firesteel.internal.jni.NativeRows#footprint} returns it. */
  PartitionStatus(State state, String location, long[] footprint) {
    this.state = state;
    this.location = location;
    isOnGpu = footprint[0] == 1;
    deviceBytes = footprint[1];
    hostBytes = footprint[2];
  }
}
