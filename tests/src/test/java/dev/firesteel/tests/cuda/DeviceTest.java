package dev.firesteel.tests.cuda;

import static dev.firesteel.tests.support.Checks.assertContains;
import static dev.firesteel.tests.support.Checks.assertRefused;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.firesteel.Backend;
import dev.firesteel.ComputeContext;
import dev.firesteel.Precision;
import dev.firesteel.cuda.Device;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.cuda.Grid;
import dev.firesteel.tests.support.Checks;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.NeedsGpu;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIf;
import org.junit.jupiter.api.io.TempDir;

class DeviceTest {
  @Test
  @DisabledIf(value = Checks.HAS_GPU, disabledReason = "there is a GPU")
  void withNoGpuTheListIsEmptyAndTheRestThrowsTheReason() {
    assertEquals(List.of(), Device.list());
    try (ComputeContext context = Checks.on(Backend.AUTO).devices(device -> true).build()) {
      assertEquals(0, Gpu.count(context));
      String reason = assertThrows(IllegalStateException.class, () -> Gpu.of(context)).getMessage();
      assertContains(
          context.describe(), reason.replace("there is no GPU to use: ", "GPU: none, because "));
    }
  }

  @Test
  void theCpuBackEndHasNoGpuAndAsksNoFilter() {
    try (ComputeContext context =
        Checks.on(Backend.CPU)
            .devices(
                device -> {
                  throw new AssertionError();
                })
            .build()) {
      assertContains(
          assertThrows(IllegalStateException.class, () -> Gpu.of(context)).getMessage(),
          "back end is cpu");
    }
  }

  @Test
  void aFilterSeesWhatTheDriverLists(@TempDir Path folder) throws IOException {
    Resources.copy("fake_cuda.so", folder.resolve("libcuda.so.1"));
    String output =
        new ChildJvm()
            .variable("LD_LIBRARY_PATH", folder)
            .variable("FAKE_CUDA_VERSION", 13_000)
            .run(Filters.class);
    assertContains(
        output,
        "[GPU 0: Fake GPU, compute capability 8.8, 1024 MiB]",
        "8: 1 devices",
        "9: the back end is gpu, but there is no GPU to use: none of the 1 GPUs passes",
        "auto: [6.0]");
  }

  /** Asks for a compute capability that the fake GPU has, and for one that it lacks. */
  public static final class Filters {
    private Filters() {}

    private static ComputeContext atLeast(int major, Backend backend) {
      return ComputeContext.builder()
          .backend(backend)
          .devices(device -> device.computeCapabilityMajor() >= major)
          .build();
    }

    public static void main(String[] args) {
      System.out.println(Device.list());
      for (int major : new int[] {8, 9}) {
        try (ComputeContext context = atLeast(major, Backend.GPU)) {
          System.out.println(major + ": " + Gpu.count(context) + " devices");
        } catch (IllegalStateException none) {
          System.out.println(major + ": " + none.getMessage());
        }
      }
      try (ComputeContext context = atLeast(9, Backend.AUTO)) {
        double mean = context.zeros(500, 500, Precision.F64).fill(6).mean();
        System.out.println("auto: " + List.of(mean));
      }
    }
  }

  @NeedsGpu
  void aRealDeviceIsTheOneThatTheContextDescribes() {
    Device last = Device.list().get(Device.list().size() - 1);
    try (ComputeContext context = Checks.on(Backend.GPU).devices(last::equals).build()) {
      Gpu gpu = Gpu.of(context);
      assertEquals(last, gpu.device());
      assertContains(
          context.describe(), last.toString(), "Devices in use: " + last.ordinal() + "\n");
      assertTrue(
          last.multiprocessors() > 0 && gpu.freeMemory() > 0 && gpu.freeMemory() < last.memory());
    }
  }

  @Test
  void aGridIsAValue() {
    Grid grid = Grid.of(1, 2, 3, 4, 5, 6).withSharedMemory(7);
    assertEquals(List.of(1, 2, 3), List.of(grid.blocksX(), grid.blocksY(), grid.blocksZ()));
    assertEquals(List.of(4, 5, 6), List.of(grid.threadsX(), grid.threadsY(), grid.threadsZ()));
    assertEquals(7, grid.sharedMemory());
    assertNotEquals(grid, grid.withSharedMemory(0));
    assertEquals(Grid.of(2, 256), Grid.covering(257, 256));
    assertEquals(Grid.of(2, 256).hashCode(), Grid.covering(257, 256).hashCode());
  }

  @Test
  void aGridRefusesSizesThatNoKernelCouldHave() {
    assertContains(Grid.covering(257, 256).toString(), "2 x 1 x 1 blocks of 256 x 1 x 1 threads");
    assertRefused("the grid is -1 x 1 x 1 blocks", () -> Grid.of(-1, 32));
    assertRefused("the grid is 1 x 1 x 1 blocks of 32 x 0 x 1", () -> Grid.of(1, 1, 32, 0));
    assertRefused(
        "no grid covers 9223372036854775807 elements", () -> Grid.covering(Long.MAX_VALUE, 256));
    assertRefused("bytes is -1", () -> Grid.of(1, 1).withSharedMemory(-1));
  }
}
