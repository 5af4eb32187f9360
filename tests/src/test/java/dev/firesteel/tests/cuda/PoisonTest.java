package dev.firesteel.tests.cuda;

import static dev.firesteel.cuda.ElementType.INT;
import static dev.firesteel.tests.support.Checks.assertContains;

import dev.firesteel.ComputeContext;
import dev.firesteel.Layout;
import dev.firesteel.Lease;
import dev.firesteel.Precision;
import dev.firesteel.ResidentMatrix;
import dev.firesteel.Transpose;
import dev.firesteel.Triangle;
import dev.firesteel.cuda.CudaBuffer;
import dev.firesteel.cuda.CudaStream;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.cuda.Grid;
import dev.firesteel.cuda.Kernel;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.NeedsGpu;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Supplier;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** A faulting kernel spoils CUDA for the whole process, so each case has a JVM of its own. */
class PoisonTest {
  private static final String POISONED =
      "dev.firesteel.CudaException: the CUDA context is poisoned";

  @NeedsGpu
  void callsThrowAndSaySoAndTheJvmLives() {
    String output = new ChildJvm().backend("gpu").run(Victim.class, "*(volatile int*) 8 = 1");
    for (String step :
        List.of(
            "future",
            "download",
            "synchronize",
            "launch",
            "allocate",
            "read",
            "readLocked",
            "compile",
            "matrix",
            "gemm",
            "syrk",
            "axpy",
            "newContext")) {
      assertContains(output, "\n" + step + ": " + POISONED);
    }
    assertContains(output, "CUDA_ERROR_ILLEGAL_ADDRESS", "\nclosed\n");
  }

  @NeedsGpu
  void underAutoCallsOnArraysGoOnOnTheCpu() {
    for (String first : List.of("gemm", "syrk")) {
      String output = new ChildJvm().backend("auto").run(Victim.class, "__trap()", first);
      for (String step :
          List.of("first", "gemm", "syrk", "axpy", "copied", "newMatrix", "newContext")) {
        assertContains(output, "\n" + step + ": right");
      }
      assertContains(
          output,
          "launch: " + POISONED,
          "matrix: " + POISONED,
          "Firesteel is using the CPU: the CUDA context is poisoned",
          "\nclosed\n");
    }
  }

  /** Runs a statement in a kernel, and prints what each kind of call does afterwards. */
  public static final class Victim {
    private static final int SIDE = 2000;

    private Victim() {}

    public static void main(String[] args) throws InterruptedException {
      try (ComputeContext context = ComputeContext.builder().threads(2).build()) {
        Map<String, Supplier<Object>> arrays =
            Map.of(
                "gemm",
                () -> gemm(context),
                "syrk",
                () -> syrk(context),
                "axpy",
                () -> axpy(context));
        arrays.forEach((name, call) -> report("before " + name, call));
        Gpu gpu = Gpu.of(context);
        CudaStream stream = gpu.stream();
        CudaBuffer<int[]> buffer = gpu.deviceBuffer(INT, 1);
        CudaBuffer<int[]> locked = gpu.pageLockedBuffer(INT, 1);
        ResidentMatrix matrix = context.zeros(500, 500, Precision.F64);
        ResidentMatrix copied = context.zeros(500, 500, Precision.F64).fill(3);
        copied.leaseOnHost(Lease.Access.READ).close();
        String source = "__global__ void bad(int*) { " + args[0] + "; }";
        Kernel bad = gpu.compile(source, "bad");
        Gate gate = new Gate(gpu).hold(stream);
        stream.launch(bad, Grid.of(1, 1), buffer);
        stream.copy(buffer, locked);
        if (args.length > 1) {
          // Nothing has met the fault yet.
          gate.release();
          Thread.sleep(500);
          report("first", arrays.get(args[1]));
        } else {
          CompletableFuture<Void> future = stream.completion();
          CompletableFuture<int[]> download = stream.download(buffer, new int[1]);
          gate.release();
          report("future", future::join);
          report("download", download::join);
        }
        run("synchronize", stream::synchronize);
        run("launch", () -> stream.launch(bad, Grid.of(1, 1), buffer));
        report("allocate", () -> gpu.deviceBuffer(INT, 1));
        report("read", buffer::toArray);
        context.stats();
        report("readLocked", locked::toArray);
        report("compile", () -> gpu.compile(source, "bad"));
        report("matrix", matrix::sum);
        arrays.forEach(Victim::report);
        report("copied", () -> verdict(copied.get(9, 9) == 3 && copied.add(1).mean() == 4));
        report(
            "newMatrix", () -> verdict(context.zeros(500, 500, Precision.F64).fill(2).mean() == 2));
      }
      System.out.println("closed");
      try (ComputeContext context = ComputeContext.builder().threads(2).build()) {
        report("newContext", () -> gemm(context));
      }
    }

    private static void run(String name, Runnable call) {
      report(
          name,
          () -> {
            call.run();
            return "returned";
          });
    }

    private static void report(String name, Supplier<Object> call) {
      try {
        System.out.println(name + ": " + call.get());
      } catch (RuntimeException e) {
        System.out.println(name + ": " + (e instanceof CompletionException ? e.getCause() : e));
      }
    }

    private static String verdict(boolean isRight) {
      return isRight ? "right" : "wrong";
    }

    private static double[] ones() {
      return DoubleStream.generate(() -> 1).limit(SIDE * SIDE).toArray();
    }

    private static String gemm(ComputeContext context) {
      return verdict(
          Arrays.stream(context.blas().multiply(SIDE, SIDE, SIDE, ones(), ones()))
              .allMatch(it -> it == SIDE));
    }

    private static String syrk(ComputeContext context) {
      double[] c = ones();
      context
          .blas()
          .syrk(
              Layout.ROW_MAJOR,
              Triangle.LOWER,
              Transpose.NO,
              SIDE,
              SIDE,
              1,
              ones(),
              0,
              SIDE,
              1,
              c,
              0,
              SIDE);
      return verdict(
          IntStream.range(0, c.length)
              .allMatch(i -> c[i] == (i % SIDE <= i / SIDE ? SIDE + 1 : 1)));
    }

    private static String axpy(ComputeContext context) {
      double[] y = ones();
      context.blas().axpy(y.length, 2, ones(), 0, 1, y, 0, 1);
      return verdict(Arrays.stream(y).allMatch(it -> it == 3));
    }
  }
}
