package dev.firesteel.tests.robustness;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.tests.support.Threads;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.mllib.classification.LogisticRegressionNative;

/** For a child JVM: 64 threads call without pause, while two churn a heap that is 60% live. */
final class CrowdedHeap {
  private static final int CALLERS = 64;
  private static final int SIDE = 256;
  private static final int BLOCK = 64 << 10;

  private CrowdedHeap() {}

  public static void main(String[] args) {
    byte[][] live = new byte[(int) (Runtime.getRuntime().maxMemory() * 0.6 / BLOCK)][BLOCK];
    double[] ones = new double[SIDE * SIDE];
    Arrays.fill(ones, 1);
    double[] point = new double[2000];
    Blas blas = ComputeContext.shared().blas();
    LogisticRegressionNative scorer = new LogisticRegressionNative();
    AtomicInteger blocksLeft = new AtomicInteger(6000);
    Threads.inParallel(
        CALLERS + 2,
        thread -> {
          Random random = new Random(thread);
          byte[][] large = new byte[1][];
          try {
            while (blocksLeft.get() > 0) {
              if (thread >= CALLERS) {
                live[random.nextInt(live.length)] = new byte[BLOCK];
                large[0] = blocksLeft.decrementAndGet() % 50 == 0 ? new byte[4 << 20] : null;
              } else if (thread % 2 == 0) {
                assertEquals(SIDE, blas.multiply(SIDE, SIDE, SIDE, ones, ones)[thread]);
              } else if (thread % 8 == 1) {
                assertEquals(0.5, scorer.predictPoint(point, point, 0));
              } else {
                assertEquals(ones.length, blas.dot(ones.length, ones, 0, 1, ones, 0, 1));
              }
            }
          } finally {
            blocksLeft.set(0);
          }
        });
    System.out.println("survived");
  }
}
