package dev.firesteel.tests.robustness;

import static dev.firesteel.Layout.ROW_MAJOR;
import static dev.firesteel.Transpose.NO;

import dev.firesteel.Blas;
import dev.firesteel.ComputeContext;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.spark.mllib.classification.LogisticRegressionNative;

/**
 * For a child JVM with a small heap: makes calls while another thread makes garbage. It fails on an
 * {@code OutOfMemoryError}, or if collections stop for the length of a call.
 */
final class BesideAnAllocator {
  private static final int N = 2048;
  private static final AtomicLong ALLOCATED_MEBIBYTES = new AtomicLong();

  private BesideAnAllocator() {}

  public static void main(String[] args) {
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
        });
    float[] a = new float[N * N];
    float[] c = new float[N * N];
    // One thread and small tiles make the product long on a GPU too.
    Blas slow = ComputeContext.builder().threads(1).deviceMemoryLimit(1 << 20).build().blas();
    Blas blas = ComputeContext.shared().blas();
    LogisticRegressionNative scorer = new LogisticRegressionNative();
    double[] point = new double[30_000];

    Thread allocator = new Thread(BesideAnAllocator::makeGarbage);
    allocator.setDaemon(true);
    allocator.start();

    long collections = 0;
    for (int attempt = 0; collections < 4; attempt++) {
      if (attempt == 20) {
        throw new AssertionError("no collections during a product");
      }
      long before = collections();
      slow.gemm(ROW_MAJOR, NO, NO, N, N, N, 1, a, 0, N, a, 0, N, 0, c, 0, N);
      collections = collections() - before;
    }
    // These keep an array pinned nearly all the time.
    repeat(() -> blas.gemv(ROW_MAJOR, NO, N, N, 1, a, 0, N, a, 0, 1, 0, c, 0, 1));
    repeat(() -> scorer.predictPoint(point, point, 0));
    System.out.println("survived");
  }

  private static void repeat(Runnable call) {
    for (long end = ALLOCATED_MEBIBYTES.get() + 3000; ALLOCATED_MEBIBYTES.get() < end; ) {
      call.run();
    }
  }

  /** A young collection cannot free large arrays of references, so some need a full one. */
  private static void makeGarbage() {
    Object[] recent = new Object[64];
    for (int turn = 0; ; turn++) {
      for (int small = 0; small < 1024; small++) {
        recent[small % recent.length] = new byte[4096];
      }
      recent[turn % recent.length] = new Object[5 << 20];
      ALLOCATED_MEBIBYTES.addAndGet(24);
    }
  }

  private static long collections() {
    return ManagementFactory.getGarbageCollectorMXBeans().stream()
        .mapToLong(GarbageCollectorMXBean::getCollectionCount)
        .sum();
  }
}
