package dev.firesteel.bench;

import static dev.firesteel.bench.Timing.show;

import java.io.IOException;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.function.ToDoubleFunction;
import org.apache.spark.mllib.classification.LogisticRegressionNative;

/** Scoring one point at a time. */
final class PointBenchmark {
  private static final int FEATURES = 256;
  private static final int ROUNDS = 21;
  private static final double INTERCEPT = 0.25;
  private static final SplittableRandom RANDOM = new SplittableRandom(1);
  private static final double[] WEIGHTS = RANDOM.doubles(FEATURES, -0.2, 0.2).toArray();
  private static final double[][] POINTS = new double[64][];

  static {
    Arrays.setAll(POINTS, i -> RANDOM.doubles(FEATURES, -1, 1).toArray());
  }

  private PointBenchmark() {}

  static void runAgainstNewStreams() throws IOException {
    NativePeers.load();
    compare(
        "A new stream and buffers",
        x -> NativePeers.scoreWithNewStream(x, WEIGHTS, INTERCEPT),
        10,
        2.5);
  }

  static void runAgainstJavaLoop() {
    compare("A Java loop", PointBenchmark::javaLoop, 2000, 1);
  }

  private static double javaLoop(double[] point) {
    double margin = INTERCEPT;
    for (int i = 0; i < point.length; i++) {
      margin += point[i] * WEIGHTS[i];
    }
    return 1 / (1 + Math.exp(-margin));
  }

  private static void compare(
      String peerName, ToDoubleFunction<double[]> peer, int passes, double target) {
    LogisticRegressionNative scorer = new LogisticRegressionNative();
    ToDoubleFunction<double[]> firesteel = x -> scorer.predictPoint(x, WEIGHTS, INTERCEPT);
    double[] ourRounds = new double[ROUNDS];
    double[] theirRounds = new double[ROUNDS];
    // The first rounds warm up, and are overwritten.
    for (int round = 0; round < ROUNDS + 5; round++) {
      ourRounds[round % ROUNDS] = time(firesteel, passes);
      theirRounds[round % ROUNDS] = time(peer, passes);
    }
    double ours = Timing.median(ourRounds);
    double theirs = Timing.median(theirRounds);
    Timing.header("Features", "Firesteel", peerName, "Times as fast");
    Timing.row(FEATURES, show(ours), show(theirs), Timing.atLeast(theirs / ours, target));
  }

  private static double time(ToDoubleFunction<double[]> score, int passes) {
    double[] results = new double[POINTS.length];
    Runnable pass =
        () -> {
          for (int i = 0; i < POINTS.length; i++) {
            results[i] = score.applyAsDouble(POINTS[i]);
          }
        };
    double seconds = Timing.mean(passes, pass) / POINTS.length;
    for (int i = 0; i < POINTS.length; i++) {
      if (!(Math.abs(results[i] - javaLoop(POINTS[i])) < 1e-13)) {
        throw new AssertionError("point " + i + " scored " + results[i]);
      }
    }
    return seconds;
  }
}
