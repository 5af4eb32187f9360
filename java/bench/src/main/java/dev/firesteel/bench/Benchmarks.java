package dev.firesteel.bench;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Runs each named benchmark, or all of them, and prints Markdown. See docs/performance.md. */
public final class Benchmarks {
  private static final List<String> ALL =
      List.of("gpu-gemm", "gpu-point", "auto-point", "auto-gemm", "cpu-gemm");

  private Benchmarks() {}

  public static void main(String[] args) throws IOException, InterruptedException {
    if (Boolean.getBoolean("forked")) {
      run(args[0]);
      return;
    }
    List<String> names = args.length == 0 ? ALL : List.of(args);
    if (!ALL.containsAll(names)) {
      throw new IllegalArgumentException("the benchmarks are " + ALL + ", not " + names);
    }
    String noGpu = whyNoGpu();
    for (String name : names) {
      System.out.printf("%n## %s%n%n", name);
      if (noGpu != null && name.startsWith("gpu-")) {
        System.out.println("Skipped: " + noGpu);
      } else {
        fork(name);
      }
    }
  }

  private static void run(String name) throws IOException {
    switch (name) {
      case "gpu-gemm":
        GpuGemmBenchmark.run();
        break;
      case "gpu-point":
        PointBenchmark.runAgainstNewStreams();
        break;
      case "auto-point":
        PointBenchmark.runAgainstJavaLoop();
        break;
      case "auto-gemm":
        AutoGemmBenchmark.run();
        break;
      case "cpu-gemm":
        CpuGemmBenchmark.run();
        break;
      default:
        throw new IllegalArgumentException(name);
    }
  }

  /** A JVM each, because a name's first word is the back end of its shared context. */
  private static void fork(String name) throws IOException, InterruptedException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    if (name.equals("cpu-gemm")) {
      command.add("--add-modules=jdk.incubator.vector");
    }
    command.addAll(List.of("-Dforked=true", "-Dfiresteel.backend=" + name.split("-")[0]));
    command.addAll(List.of("-cp", System.getProperty("java.class.path")));
    command.addAll(List.of(Benchmarks.class.getName(), name));
    if (new ProcessBuilder(command).inheritIO().start().waitFor() != 0) {
      throw new IllegalStateException(name + " failed");
    }
  }

  private static String whyNoGpu() {
    try (ComputeContext context = ComputeContext.builder().backend(Backend.AUTO).build()) {
      System.out.print(context.describe());
      return context.stats().deviceCalls().length == 0 ? "there is no GPU." : null;
    }
  }
}
