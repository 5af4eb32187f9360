package dev.firesteel.ml;

import static dev.firesteel.ml.Checks.notNull;
import static dev.firesteel.ml.Checks.require;

import dev.firesteel.internal.NativeRows;
import dev.firesteel.internal.Passes;
import dev.firesteel.internal.Problem;
import dev.firesteel.internal.Regression;
import java.io.Serializable;
import java.lang.ref.Reference;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Function;

/** The settings that several trainers have. Each {@code with} method checks one, in a copy. */
final class Settings implements Cloneable {
  private double regParam;
  private double elasticNetParam;
  private int maxIter = 100;
  private double tol = 1e-6;
  private boolean fitIntercept = true;
  private boolean standardization = true;
  private ProgressListener progressListener = (iteration, objective) -> {};
  private BooleanSupplier cancellation = () -> false;

  Settings withRegParam(double regParam) {
    require(
        regParam >= 0 && Double.isFinite(regParam),
        "regParam is %s, but must be finite and not negative",
        regParam);
    return with(copy -> copy.regParam = regParam);
  }

  Settings withElasticNetParam(double elasticNetParam) {
    require(
        elasticNetParam >= 0 && elasticNetParam <= 1,
        "elasticNetParam is %s, but must be from 0 to 1",
        elasticNetParam);
    return with(copy -> copy.elasticNetParam = elasticNetParam);
  }

  Settings withMaxIter(int maxIter) {
    require(maxIter >= 0, "maxIter is %d, but must not be negative", maxIter);
    return with(copy -> copy.maxIter = maxIter);
  }

  Settings withTol(double tol) {
    require(tol >= 0, "tol is %s, but must not be negative", tol);
    return with(copy -> copy.tol = tol);
  }

  Settings withFitIntercept(boolean fitIntercept) {
    return with(copy -> copy.fitIntercept = fitIntercept);
  }

  Settings withStandardization(boolean standardization) {
    return with(copy -> copy.standardization = standardization);
  }

  Settings withProgressListener(ProgressListener progressListener) {
    notNull(progressListener, "progressListener");
    return with(copy -> copy.progressListener = progressListener);
  }

  Settings withCancellation(BooleanSupplier cancellation) {
    notNull(cancellation, "cancellation");
    return with(copy -> copy.cancellation = cancellation);
  }

  int maxIter() {
    return maxIter;
  }

  double tol() {
    return tol;
  }

  Regression regression() {
    return new Regression(regParam, elasticNetParam, maxIter, tol, fitIntercept, standardization);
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

  private Settings with(Consumer<Settings> change) {
    try {
      Settings copy = (Settings) clone();
      change.accept(copy);
      return copy;
    } catch (CloneNotSupportedException e) {
      throw new AssertionError(e);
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
      progressListener.onIteration(iteration, objective);
    }

    @Override
    public void poll() {
      if (Thread.currentThread().isInterrupted() || cancellation.getAsBoolean()) {
        throw new CancellationException("the fit was cancelled");
      }
    }
  }
}
