package dev.firesteel.tests;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;

/** For a child JVM: makes calls with as little stack left as the JVM allows. */
final class StackEnd {
  private StackEnd() {}

  public static void main(String[] args) {
    Blas blas = ComputeContext.shared().blas();
    double[] square = new double[600 * 600];
    blas.multiply(600, 600, 600, square, square);
    Runnable[] calls = {
      () -> blas.dot(4, new double[3], 0, 1, new double[4], 0, 1),
      () -> blas.multiply(600, 600, 600, square, square),
      ComputeContext.builder().threads(1)::build
    };
    for (Runnable call : calls) {
      try {
        descend(call);
        System.out.println("returned");
      } catch (IllegalArgumentException e) {
        System.out.println("refused");
      }
    }
  }

  /** Tries the call on each level on the way back up, until it has enough stack. */
  private static void descend(Runnable call) {
    try {
      descend(call);
    } catch (StackOverflowError e) {
      call.run();
    }
  }
}
