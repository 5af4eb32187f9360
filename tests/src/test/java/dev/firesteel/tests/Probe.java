package dev.firesteel.tests;

import dev.firesteel.ComputeContext;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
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
      case "describe":
        return ComputeContext.shared().describe();
      case "stats":
        return ComputeContext.shared().stats();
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
