package dev.firesteel.internal.jni;

import dev.firesteel.internal.ml.Passes;

/** The native solvers. They run on the calling thread, and reach the rows through passes. */
public final class NativeSolvers {
  private NativeSolvers() {}

  /** Takes a problem as a {@link Messages message}, and returns its solution as one. */
  public static native byte[] solve(long context, byte[] problem, byte[] summary, Passes passes);
}
