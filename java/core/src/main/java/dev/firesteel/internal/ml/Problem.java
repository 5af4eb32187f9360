package dev.firesteel.internal.ml;

import java.io.Serializable;

/** All that a fit needs besides its rows. Spark sends it to where they are. */
public interface Problem<S extends Serializable> extends Serializable {
  /** Runs the solver on this thread, with a context's memory limit and factorizations. */
  S solve(long context, Passes passes);
}
