package dev.firesteel.tests.robustness;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Gemm;
import dev.firesteel.tests.support.Probe;
import dev.firesteel.tests.support.Threads;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Semaphore;
import org.apache.spark.mllib.classification.LogisticRegressionNative;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(600)
class ThreadsTest {
  @Test
  void sixteenThreadsGetExactResults() {
    Blas blas = ComputeContext.shared().blas();
    LogisticRegressionNative scorer = new LogisticRegressionNative();
    Threads.inParallel(
        16,
        thread -> {
          Random random = new Random(thread);
          Gemm.random(random, 480, 470, 460, 1).verify(blas, Precision.F64);
          for (int call = 0; call < 100; call++) {
            Gemm.upTo(random, 200, 1).verify(blas, Precision.values()[call % 2]);
            assertEquals(
                0.5,
                scorer.predictPoint(new double[] {thread}, new double[] {call}, -thread * call));
          }
        });
  }

  @Test
  void closingLetsRunningCallsFinishAndRefusesTheRest() {
    ComputeContext context = ComputeContext.builder().build();
    Semaphore running = new Semaphore(0);
    Threads.inParallel(
        5,
        thread -> {
          if (thread == 0) {
            running.acquireUninterruptibly(4);
            context.close();
            return;
          }
          Gemm gemm = Gemm.packed(450, 450, 450);
          double[] expected = gemm.expected();
          assertThrows(
              IllegalStateException.class,
              () -> {
                while (true) {
                  Arrays.fill(gemm.c.array, Double.NaN);
                  running.release();
                  gemm.run(context.blas(), Precision.F64);
                  assertArrayEquals(expected, gemm.c.array, 0);
                }
              });
        });
  }

  @Test
  void whatIsMadeWhileItsContextClosesIsClosedToo() {
    float[] values = new float[4 << 20];
    for (int round = 0; round < 10; round++) {
      ComputeContext context = ComputeContext.builder().build();
      Semaphore running = new Semaphore(0);
      List<ResidentMatrix> made = new ArrayList<>();
      Threads.inParallel(
          2,
          thread -> {
            if (thread == 0) {
              running.acquireUninterruptibly(2);
              context.close();
              return;
            }
            assertThrows(
                IllegalStateException.class,
                () -> {
                  while (true) {
                    running.release();
                    made.add(context.matrix(1, values.length, values));
                  }
                });
          });
      made.forEach(matrix -> assertThrows(IllegalStateException.class, () -> matrix.get(0, 0)));
    }
  }

  @Test
  void aSmallStackIsEnough() {
    String output = new ChildJvm().options("-Xss256k").run(Probe.class, "score", "small", "large");
    assertContains(output, "score: 0.5", "small: right", "large: right");
  }

  @Test
  void collectionsGoOnBesideProductsAndNoneIsForced() {
    String output =
        new ChildJvm()
            .options("-XX:+UseG1GC", "-Xmx160m", "-Xlog:gc")
            // With no concurrent cycles, only full collections free the large arrays.
            .options("-XX:-G1UseAdaptiveIHOP", "-XX:InitiatingHeapOccupancyPercent=100")
            .run(BesideAnAllocator.class);
    assertContains(output, "Pause Young", "Pause Full", "survived");
    assertFalse(output.contains("System.gc()"), output);
  }

  @Test
  void aCrowdOfCallersBesideAFullHeapCausesNoOutOfMemoryError() {
    ChildJvm jvm = new ChildJvm().backend("cpu").options("-XX:+UseG1GC", "-Xmx256m");
    assertContains(jvm.run(CrowdedHeap.class), "survived");
  }
}
