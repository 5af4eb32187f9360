import dev.firesteel.ComputeContext;
import dev.firesteel.cuda.CudaBuffer;
import dev.firesteel.cuda.CudaEvent;
import dev.firesteel.cuda.CudaStream;
import dev.firesteel.cuda.Device;
import dev.firesteel.cuda.ElementType;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.cuda.Grid;
import dev.firesteel.cuda.Kernel;
import java.util.Arrays;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Smooths square plates by Jacobi sweeps, and checks them against Java. One stream computes a plate
 * while another brings the next and takes the last away.
 *
 * <p>{@code java -cp build/firesteel.jar examples/Jacobi.java [SIDE]}
 */
public final class Jacobi {
  private static final int PLATES = 8;

  /** Even, so that a plate ends in the buffer in which it began. */
  private static final int SWEEPS = 100;

  private static final String SOURCE =
      String.join(
          "\n",
          "// The edge stays. Blocks are 32 x 8 threads, so each row of one is a warp.",
          "__global__ void sweep(const double* in, double* out, int side, double* residual) {",
          "  const int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;",
          "  const int at = y * side + x;",
          "  double change = 0;",
          "  if (x < side && y < side) {",
          "    double value = in[at];",
          "    if (x > 0 && y > 0 && x < side - 1 && y < side - 1) {",
          "      value = (in[at - 1] + in[at + 1] + in[at - side] + in[at + side]) / 4;",
          "    }",
          "    change = value - in[at];",
          "    out[at] = value;",
          "  }",
          "  if (!residual) return;",
          "  double sum = change * change;",
          "  for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);",
          "  if (threadIdx.x == 0) atomicAdd(residual, sum);",
          "}");

  private final int side;
  private final Kernel sweep;
  private final Slot[] slots;
  private final double[][] results;
  private final double[] residuals = new double[PLATES];

  private Jacobi(Gpu gpu, int side) {
    this.side = side;
    sweep = gpu.compile(SOURCE, "sweep");
    slots = new Slot[] {new Slot(gpu, side * side), new Slot(gpu, side * side)};
    results = new double[PLATES][side * side];
  }

  public static void main(String[] args) {
    if (Device.list().isEmpty()) {
      System.out.print("This example needs a GPU.\n" + ComputeContext.shared().describe());
      return;
    }
    int side = args.length > 0 ? Integer.parseInt(args[0]) : 1500;
    double[][] plates = new double[PLATES][];
    Arrays.setAll(plates, seed -> new SplittableRandom(seed).doubles(side * side).toArray());

    // Closing the context frees the kernel, the streams and the buffers.
    try (ComputeContext context = ComputeContext.builder().build()) {
      Gpu gpu = Gpu.of(context);
      Jacobi jacobi = new Jacobi(gpu, side);
      CudaStream copies = gpu.stream(gpu.highestPriority());
      CudaStream compute = gpu.stream();
      jacobi.smooth(plates, compute, compute); // The first run starts threads and fills pools.
      double alone = jacobi.smooth(plates, compute, compute);
      Arrays.stream(jacobi.results).forEach(result -> Arrays.fill(result, 0));
      double overlapped = jacobi.smooth(plates, copies, compute);
      System.out.printf(
          Locale.ROOT, "%s%n%.1f ms on one stream, %.1f ms on two%n", gpu, alone, overlapped);
      IntStream.range(0, PLATES).parallel().forEach(plate -> jacobi.check(plate, plates[plate]));
      System.out.println("All " + PLATES + " plates and their residuals agree with Java.");
    }
  }

  /** Returns the milliseconds that it took. */
  private double smooth(double[][] plates, CudaStream copies, CudaStream compute) {
    long start = System.nanoTime();
    for (int plate = 0; plate <= PLATES; plate++) {
      if (plate < PLATES) {
        begin(slots[plate % 2], plates[plate], copies, compute);
      }
      if (plate > 0) {
        Slot last = slots[(plate - 1) % 2];
        copies.waitFor(last.smoothed);
        last.smoothed.close();
        copies.download(last.values, results[plate - 1]);
        copies.download(last.residual, residuals, plate - 1);
      }
    }
    copies.completion().join();
    return (System.nanoTime() - start) / 1e6;
  }

  private void begin(Slot slot, double[] plate, CudaStream copies, CudaStream compute) {
    slot.staging.write(plate);
    copies.copy(slot.staging, slot.values);
    try (CudaEvent arrived = copies.record()) {
      compute.waitFor(arrived);
    }
    compute.fill(slot.residual, 0);
    Grid grid = Grid.of((side + 31) / 32, (side + 7) / 8, 32, 8);
    Object none = slot.residual.range(0, 0); // No elements make a null pointer.
    for (int done = 2; done <= SWEEPS; done += 2) {
      compute.launch(sweep, grid, slot.values, slot.spare, side, none);
      compute.launch(
          sweep, grid, slot.spare, slot.values, side, done < SWEEPS ? none : slot.residual);
    }
    slot.smoothed = compute.record();
  }

  private void check(int plate, double[] start) {
    double[] in = start.clone();
    double[] out = start.clone();
    double residual = 0;
    for (int done = 0; done < SWEEPS; done++) {
      residual = 0;
      for (int y = 1; y < side - 1; y++) {
        for (int at = y * side + 1; at < (y + 1) * side - 1; at++) {
          out[at] = (in[at - 1] + in[at + 1] + in[at - side] + in[at + side]) / 4;
          residual += (out[at] - in[at]) * (out[at] - in[at]);
        }
      }
      double[] swept = out;
      out = in;
      in = swept;
    }
    if (!Arrays.equals(in, results[plate])
        || !(Math.abs(residuals[plate] - residual) <= 1e-9 * residual)) {
      throw new AssertionError("plate " + plate + " differs from Java's");
    }
  }

  /** The memory of one plate on its way. */
  private static final class Slot {
    final CudaBuffer<double[]> staging;
    final CudaBuffer<double[]> values;
    final CudaBuffer<double[]> spare;

    /** The sum of the squared changes in the last sweep. */
    final CudaBuffer<double[]> residual;

    CudaEvent smoothed;

    Slot(Gpu gpu, int cells) {
      staging = gpu.pageLockedBuffer(ElementType.DOUBLE, cells);
      values = gpu.deviceBuffer(ElementType.DOUBLE, cells);
      spare = gpu.deviceBuffer(ElementType.DOUBLE, cells);
      residual = gpu.deviceBuffer(ElementType.DOUBLE, 1);
    }
  }
}
