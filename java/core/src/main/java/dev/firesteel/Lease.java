package dev.firesteel;

import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.jni.Handle;
import dev.firesteel.internal.jni.NativeMatrix;

/**
 * Keeps a current copy of a matrix on its device or on the host, for engines that plan their own
 * memory. That copy is not evicted or freed until the lease is closed, even if the matrix is.
 *
 * <p>A lease covers the whole storage that a matrix shares with its views. It belongs to no thread,
 * and never waits for another: a call that would break its terms throws {@link
 * IllegalStateException}.
 */
public final class Lease implements AutoCloseable {
  /** What a lease is for. */
  public enum Access {
    /** The values stay as they are. Any number of such leases can be open, at any locations. */
    READ,
    /**
     * The copies elsewhere are freed, and all writes happen here. It excludes leases for reading,
     * and leases at other locations.
     */
    WRITE;

    static boolean writes(Access access) {
      return notNull(access, "access") == WRITE;
    }
  }

  private final Handle handle;

  /** Keeps the context from the cleaner. */
  private final ComputeContext context;

  Lease(ComputeContext context, long id) {
    this.context = context;
    handle = context.own(id, NativeMatrix::closeLease, "Lease");
  }

  /** Ends the lease. Closing twice does nothing. */
  @Override
  public void close() {
    handle.close();
  }
}
