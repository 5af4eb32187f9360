package dev.firesteel.internal.ml;

import dev.firesteel.internal.jni.Messages;
import dev.firesteel.internal.jni.NativeSolvers;
import java.io.Serializable;
import java.util.Map;

/**
 * All that a fit needs besides its rows. Spark sends it to where they are. A subclass and its
 * solution have the fields of the native solver's types, as {@link Messages} describes.
 *
 * @param <S> the solution
 */
public abstract class Problem<S extends Serializable> implements Serializable {
  private static final long serialVersionUID = 1;

  private final String name;
  private final Class<S> solutionType;

  /** The name is the problem's in the native list. */
  Problem(String name, Class<S> solutionType) {
    this.name = name;
    this.solutionType = solutionType;
  }

  /** Runs the solver on this thread, with a context's memory limit and factorizations. */
  public final S solve(long context, RowSummary summary, Passes passes) {
    byte[] problem = Messages.encode(Map.of(name, this));
    return Messages.decode(
        NativeSolvers.solve(context, problem, summary.message(), passes), solutionType);
  }
}
