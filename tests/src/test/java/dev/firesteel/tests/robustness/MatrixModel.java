package dev.firesteel.tests.robustness;

import static dev.firesteel.tests.matrix.Twin.assertHolds;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.firesteel.ComputeContext;
import dev.firesteel.Lease;
import dev.firesteel.Lease.Access;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.ResidentSparseMatrix;
import dev.firesteel.tests.matrix.Twin;
import dev.firesteel.tests.support.Plain;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * Matrices that threads change at random, beside plain arrays that get the same changes. A step
 * locks only the matrices that it uses, so steps run at once, and a matrix passes from thread to
 * thread with its operations still queued.
 */
final class MatrixModel {
  private static final int SIDE = 72;
  private static final int MATRICES = 24;

  private final ComputeContext context;
  private final Plain[] plain = new Plain[MATRICES];
  private final ResidentMatrix[] resident = new ResidentMatrix[MATRICES];

  /** More leases at once could leave a product no room. */
  private final AtomicInteger leases = new AtomicInteger();

  MatrixModel(ComputeContext context) {
    this.context = context;
    Random random = new Random(0);
    Arrays.setAll(plain, i -> Plain.whole(random, SIDE, SIDE));
    Arrays.setAll(resident, i -> Twin.resident(context, Precision.F32, plain[i]));
  }

  void run(Random random, int steps) {
    for (int step = 0; step < steps; step++) {
      int[] chosen = random.ints(0, MATRICES).distinct().limit(3).toArray();
      int[] order = IntStream.of(chosen).sorted().toArray();
      synchronized (plain[order[0]]) {
        synchronized (plain[order[1]]) {
          synchronized (plain[order[2]]) {
            step(random, chosen[0], chosen[1], chosen[2]);
          }
        }
      }
    }
  }

  private void step(Random random, int out, int a, int b) {
    int row = random.nextInt(SIDE);
    switch (random.nextInt(10)) {
      case 0:
        try (ResidentMatrix turned = resident[b].transpose()) {
          resident[out].gemm(1, resident[a], turned, -1);
          plain[out].assign(plain[out].gemm(1, plain[a], plain[b].transpose(), -1));
        }
        break;
      case 1:
        replace(out, resident[a].subtract(resident[b]), plain[a].with(plain[b], (x, y) -> x - y));
        break;
      case 2:
        try (ResidentMatrix broadcast = resident[a].rowRange(row, row + 1)) {
          resident[out].axpy(2, broadcast);
          plain[out].assign(plain[out].with(plain[a].rowRange(row, row + 1), (x, y) -> x + 2 * y));
        }
        break;
      case 3:
        Plain fresh = Plain.whole(random, SIDE - row, SIDE);
        resident[out].writeRows(row, fresh.toArray());
        plain[out].rowRange(row, SIDE).assign(fresh);
        break;
      case 4:
        try (ResidentSparseMatrix sparse = resident[a].toSparse()) {
          replace(out, sparse.multiply(resident[b]), plain[a].multiply(plain[b]));
        }
        break;
      case 5:
        leaseAndRead(random, out);
        break;
      case 6:
        resident[out].moveToDevice(random.nextInt(2));
        break;
      case 7:
        assertArrayEquals(
            plain[a].multiply(plain[b]).toArray(),
            context.blas().multiply(SIDE, SIDE, SIDE, plain[a].toArray(), plain[b].toArray()),
            0);
        break;
      case 8:
        assertEquals(DoubleStream.of(plain[out].toArray()).sum(), resident[out].sum(), 0);
        break;
      default:
        assertHolds(plain[out], resident[out], 0);
    }
    // Larger values would make the next product round.
    if (DoubleStream.of(plain[out].toArray()).anyMatch(value -> Math.abs(value) > 400)) {
      assertHolds(plain[out], resident[out], 0);
      Plain fresh = Plain.whole(random, SIDE, SIDE);
      replace(out, Twin.resident(context, Precision.F32, fresh), fresh);
    }
  }

  private void leaseAndRead(Random random, int index) {
    Access access = Access.values()[random.nextInt(2)];
    boolean onHost = random.nextBoolean();
    if (leases.incrementAndGet() <= 2) {
      Lease lease =
          onHost ? resident[index].leaseOnHost(access) : resident[index].leaseOnDevice(access);
      assertHolds(plain[index], resident[index], 0);
      lease.close();
    }
    leases.decrementAndGet();
  }

  private void replace(int index, ResidentMatrix matrix, Plain values) {
    resident[index].close();
    resident[index] = matrix;
    plain[index].assign(values);
  }

  void checkAndClose() {
    for (int i = 0; i < MATRICES; i++) {
      assertHolds(plain[i], resident[i], 0);
      resident[i].close();
    }
  }
}
