package dev.firesteel.tests.robustness;

import dev.firesteel.ml.KMeansModel;
import dev.firesteel.tests.ml.Naive;
import java.util.Arrays;
import java.util.concurrent.ForkJoinPool;
import java.util.stream.IntStream;

/** Assigns batches from many threads, under a shared context's limit that holds only a few. */
final class CrowdedPredictions {
  private CrowdedPredictions() {}

  public static void main(String[] args) {
    KMeansModel model = KMeansModel.of(new double[] {0, 0, 0, 0, 1, 1, 1, 1}, 4, "euclidean");
    double[] rows = Naive.ones(1 << 20);
    IntStream nearest =
        IntStream.range(0, 32).parallel().map(call -> Arrays.stream(model.predict(rows)).sum());
    System.out.println("assigned " + new ForkJoinPool(16).submit(nearest::sum).join());
  }
}
