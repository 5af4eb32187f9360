package dev.firesteel.ml;

import static dev.firesteel.internal.Arguments.notNull;

import dev.firesteel.internal.NativeRows;
import dev.firesteel.internal.Passes;
import dev.firesteel.internal.Problem;
import dev.firesteel.internal.Turns;
import java.io.Serializable;
import java.lang.ref.Reference;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import java.util.function.Function;

/** Runs a solver over a set's rows, for whoever watches the fit and may stop it. */
final class Fitter {
  /** Only an interrupt stops its fits. */
  static final Fitter UNWATCHED = new Fitter((iteration, objective) -> {}, () -> false);

  private final ProgressListener progressListener;
  private final BooleanSupplier cancellation;

  private Fitter(ProgressListener progressListener, BooleanSupplier cancellation) {
    this.progressListener = progressListener;
    this.cancellation = cancellation;
  }

  Fitter withProgressListener(ProgressListener changed) {
    return new Fitter(notNull(changed, "progressListener"), cancellation);
  }

  Fitter withCancellation(BooleanSupplier changed) {
    return new Fitter(progressListener, notNull(changed, "cancellation"));
  }

  /** Solves the problem that is posed for a set, once that is known to be open. */
  <S extends Serializable> S solve(TrainingSet set, Function<TrainingSet, Problem<S>> pose) {
    try {
      Passes passes = new SetPasses(notNull(set, "set").handle());
      return pose.apply(set).solve(set.contextHandle(), passes);
    } finally {
      Reference.reachabilityFence(set);
    }
  }

  private final class SetPasses implements Passes {
    private final long[] rows;

    SetPasses(long rows) {
      this.rows = new long[] {rows};
    }

    @Override
    public double[] ask(double[] question) {
      poll();
      return NativeRows.ask(rows, question, NativeRows.ALL_THREADS);
    }

    @Override
    public void report(int iteration, double objective) {
      Turns.listen(() -> progressListener.onIteration(iteration, objective));
    }

    @Override
    public void poll() {
      if (Thread.currentThread().isInterrupted() || cancellation.getAsBoolean()) {
        throw new CancellationException("the fit was cancelled");
      }
    }
  }
}
