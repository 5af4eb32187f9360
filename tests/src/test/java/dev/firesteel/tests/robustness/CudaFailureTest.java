package dev.firesteel.tests.robustness;

import static dev.firesteel.tests.support.Checks.assertContains;
import static org.junit.jupiter.api.Assertions.assertFalse;

import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.ChildJvm;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.condition.EnabledIf;
import org.junit.jupiter.api.io.TempDir;

/**
 * Each call that Firesteel makes into the real CUDA fails in turn. That must end in an exception or
 * the CPU's answer, with the inputs whole, the next run right, and nothing left after close.
 */
class CudaFailureTest {
  /** Some of what each sweep must have reached, so that none passes by failing nothing. */
  private static final Map<SweptWork, String> REACHED =
      Map.ofEntries(
          Map.entry(SweptWork.ARRAYS, "cublasDgemm"),
          Map.entry(SweptWork.DENSE, "cuMemcpy2DAsync"),
          Map.entry(SweptWork.PRODUCTS, "cublasDgemmBatched"),
          Map.entry(SweptWork.SOLVERS, "cusolverDnXsyevd="),
          Map.entry(SweptWork.FACTORIZATIONS, "getrf"),
          Map.entry(SweptWork.SPARSE, "cusparseSpMM="),
          Map.entry(SweptWork.EVICTION, "cuMemcpyDtoHAsync"),
          Map.entry(SweptWork.LOGISTIC, "cuLaunchKernel"),
          Map.entry(SweptWork.CLUSTERS_AND_PCA, "cuLaunchKernel"),
          Map.entry(SweptWork.TREES, "cuLaunchKernel"),
          Map.entry(SweptWork.ALS_AND_NEIGHBORS, "cuLaunchKernel"),
          Map.entry(SweptWork.LAYERS, "cuLaunchKernel"),
          Map.entry(SweptWork.STREAMS, "cuMemHostRegister"),
          Map.entry(SweptWork.TEXTURES_AND_MODULES, "cuTexObjectCreate"));

  @TestFactory
  @EnabledIf(value = Checks.HAS_GPU, disabledReason = "there is no GPU")
  List<DynamicTest> aFailureOfAnyCallIsSurvived(@TempDir Path folder) throws IOException {
    ExecutorService pool = Executors.newFixedThreadPool(Runtime.getRuntime().availableProcessors());
    List<DynamicTest> tests = new ArrayList<>();
    for (SweptWork work : SweptWork.values()) {
      ChildJvm jvm =
          FailingCuda.install(new ChildJvm(), folder.resolve(work.name()))
              .allow(Duration.ofSeconds(90))
              .backend("gpu")
              .options("-Xmx256m", "-XX:+UseSerialGC")
              .options("-Dfiresteel.kernelCache=" + folder.resolve("kernels"));
      Future<String> output = pool.submit(() -> jvm.run(FailureSweep.class, work.name()));
      tests.add(DynamicTest.dynamicTest(work.name(), () -> check(work, output.get())));
    }
    pool.shutdown();
    return tests;
  }

  private static void check(SweptWork work, String output) {
    System.out.print(output);
    for (FailingCuda.Failure failure : FailingCuda.Failure.values()) {
      String counts =
          output.lines().filter(line -> line.contains(failure + ": ")).findFirst().orElse(output);
      assertContains(counts, "cuMemAlloc", "cuStreamCreate", REACHED.get(work));
      assertFalse(counts.contains("cudnnCreate="), "each new cuDNN handle leaks: " + counts);
    }
  }
}
