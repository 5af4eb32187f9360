package dev.firesteel.tests.support;

import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Stats;
import dev.firesteel.ml.TrainingSet;
import dev.firesteel.nn.Convolution;
import dev.firesteel.nn.ImageShape;
import dev.firesteel.nn.Window;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.mllib.classification.LogisticRegressionNative;

/** For a child JVM: takes each named step in the shared context, and prints what came of it. */
public final class Probe {
  private Probe() {}

  public static void main(String[] steps) throws IOException {
    for (String step : steps) {
      try {
        System.out.println(step + ": " + take(step));
      } catch (RuntimeException | OutOfMemoryError e) {
        System.out.println(step + ": " + e);
      }
    }
  }

  public static Object take(String step) throws IOException {
    switch (step) {
      case "score":
        return new LogisticRegressionNative().predictPoint(new double[] {2}, new double[] {3}, -6);
      case "small":
        return multiplyOnes(4);
      case "large":
        return multiplyOnes(1500);
      case "huge":
        return ComputeContext.shared()
            .blas()
            .multiply(9999, 9999, 1, new float[9999], new float[9999]);
      case "resident":
        return multiplyResidentOnes();
      case "sparse":
        return multiplySparseOnes();
      case "convolve":
        return convolveOnes();
      case "forget":
        return forget();
      case "litter":
        return litter();
      case "describe":
        return ComputeContext.shared().describe();
      case "stats":
        Stats stats = ComputeContext.shared().stats();
        return "cpuCalls=" + stats.cpuCalls() + ", fallbacks=" + stats.fallbacks();
      case "origin":
        return mappedFiles()
            .lines()
            .filter(line -> line.contains("libfiresteel"))
            .map(line -> line.substring(line.indexOf('/')))
            .findFirst()
            .orElseThrow();
      case "libraries":
        String maps = mappedFiles();
        return Stream.of("cuda", "cublas", "nvrtc", "cusparse", "cudnn")
            .filter(name -> maps.contains("/lib" + name + ".so"))
            .collect(Collectors.toList());
      default:
        throw new AssertionError(step);
    }
  }

  private static ResidentMatrix ones(int n) {
    return ComputeContext.shared().zeros(n, n, Precision.F64).fill(1);
  }

  private static String multiplyResidentOnes() {
    boolean isRight = ones(1000).multiply(ones(1000)).mean() == 1000;
    boolean isModest = ComputeContext.shared().stats().deviceBytes() < 128 << 20;
    return (isRight ? "right" : "wrong") + (isModest ? ", holding under 128 MiB" : "");
  }

  private static String multiplySparseOnes() {
    return ones(200).toSparse().multiply(ones(200)).mean() == 200 ? "right" : "wrong";
  }

  private static String convolveOnes() {
    Convolution layer = new Convolution(new ImageShape(4, 8, 8), 36, Window.of(3, 3));
    return layer.forward(ones(256), ones(36)).mean() == 36 ? "right" : "wrong";
  }

  /** Closes a matrix and a set, forgets a matrix and a builder, and waits for the cleaner. */
  private static String forget() {
    ones(100).close();
    ones(100);
    TrainingSet.builder(ComputeContext.shared(), 1).add(new double[1]).build().close();
    TrainingSet.builder(ComputeContext.shared(), 1).add(new double[1]);
    for (int tries = 0; tries < 100; tries++) {
      Stats stats = ComputeContext.shared().stats();
      System.gc();
      LockSupport.parkNanos(300_000_000);
      if (stats.residentDeviceBytes() + stats.residentHostBytes() == 0) {
        return "reclaimed";
      }
    }
    return "still held";
  }

  /** Forgets 72 GB of matrices. */
  private static String litter() {
    for (int matrix = 0; matrix < 1000; matrix++) {
      ComputeContext.shared().zeros(3000, 3000, Precision.F64);
    }
    Stats stats = ComputeContext.shared().stats();
    return stats.bytes(Stats.Activity.FREE) > 71e9 ? "reclaimed" : stats.toString();
  }

  private static String mappedFiles() throws IOException {
    return Files.readString(Path.of("/proc/self/maps"));
  }

  /** Every element of the product should be n. */
  private static String multiplyOnes(int n) {
    double[] ones = new double[n * n];
    Arrays.fill(ones, 1);
    double[] product = ComputeContext.shared().blas().multiply(n, n, n, ones, ones);
    return Arrays.stream(product).allMatch(value -> value == n) ? "right" : "wrong";
  }
}
