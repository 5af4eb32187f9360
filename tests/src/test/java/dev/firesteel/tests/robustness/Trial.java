package dev.firesteel.tests.robustness;

import dev.firesteel.ComputeContext;
import dev.firesteel.ResidentMatrix;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;

/** One run of a {@link SweptWork}: its inputs, its results so far, and what it must close. */
final class Trial implements AutoCloseable {
  /** Of the largest value. The two back ends sum in different orders. */
  private static final double TOLERANCE = 1e-6;

  final ComputeContext context;
  final List<double[]> results = new ArrayList<>();

  private final Random random = new Random(1);
  private final List<Runnable> inputChecks = new ArrayList<>();
  private final Deque<AutoCloseable> open = new ArrayDeque<>();

  Trial(ComputeContext context) {
    this.context = context;
  }

  <T extends AutoCloseable> T keep(T resource) {
    open.push(resource);
    return resource;
  }

  /** Values that the work may change. */
  double[] values(int length) {
    return random.doubles(length, -1, 1).toArray();
  }

  /** An array that must never change. */
  double[] array(int length) {
    double[] array = values(length);
    watch(array.clone(), () -> array);
    return array;
  }

  /** A matrix that must never change. */
  ResidentMatrix matrix(int rows, int columns) {
    double[] values = array(rows * columns);
    ResidentMatrix matrix = keep(context.matrix(rows, columns, values));
    watch(values, matrix::toDoubleArray);
    return matrix;
  }

  /** A matrix that the work may change. */
  ResidentMatrix output(int rows, int columns) {
    return keep(context.matrix(rows, columns, values(rows * columns)));
  }

  private void watch(double[] expected, Supplier<double[]> input) {
    String name = "input " + inputChecks.size();
    inputChecks.add(() -> check(name, expected, input.get(), 0));
  }

  void report(double... values) {
    results.add(values);
  }

  void report(ResidentMatrix matrix) {
    report(keep(matrix).toDoubleArray());
  }

  void checkInputs() {
    inputChecks.forEach(Runnable::run);
  }

  /** Checks the results that there are. */
  void checkResults(List<double[]> expected) {
    for (int i = 0; i < results.size(); i++) {
      check("result " + i, expected.get(i), results.get(i), TOLERANCE);
    }
  }

  static void check(String name, double[] expected, double[] actual, double tolerance) {
    if (actual.length != expected.length) {
      throw new AssertionError(name + " has " + actual.length + " values, not " + expected.length);
    }
    double most = tolerance * Arrays.stream(expected).map(Math::abs).max().orElse(0);
    for (int i = 0; i < expected.length; i++) {
      if (!(Math.abs(actual[i] - expected[i]) <= most)) {
        throw new AssertionError(name + " is " + actual[i] + " at " + i + ", not " + expected[i]);
      }
    }
  }

  @Override
  public void close() {
    for (AutoCloseable resource : open) {
      try {
        resource.close();
      } catch (Exception e) {
        throw new AssertionError("close threw", e);
      }
    }
  }
}
