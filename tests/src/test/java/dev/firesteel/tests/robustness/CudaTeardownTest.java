package dev.firesteel.tests.robustness;

import static dev.firesteel.tests.support.Checks.assertContains;

import dev.firesteel.ComputeContext;
import dev.firesteel.cuda.Gpu;
import dev.firesteel.tests.support.ChildJvm;
import dev.firesteel.tests.support.Resources;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** CUDA's destructors run when the process exits, and no thread may be in CUDA then. */
class CudaTeardownTest {
  @Test
  void theExitWaitsForADaemonThreadsCall(@TempDir Path folder) throws IOException {
    Resources.copy("fake_cuda.so", folder.resolve("libcuda.so.1"));
    ChildJvm jvm =
        new ChildJvm()
            .backend("gpu")
            .options("-Dfiresteel.cudaLibraryPath=" + folder)
            .variable("FAKE_CUDA_VERSION", 13_000)
            .variable("FAKE_CUDA_SLOW", folder.resolve("in the call"));
    assertContains(jvm.run(Leaver.class), "torn down at rest");
  }

  /** Exits while another thread is starting the device. */
  public static final class Leaver {
    private Leaver() {}

    public static void main(String[] args) throws InterruptedException {
      Thread starter = new Thread(() -> Gpu.of(ComputeContext.shared()));
      starter.setDaemon(true);
      starter.start();
      while (starter.isAlive() && !Files.exists(Path.of(System.getenv("FAKE_CUDA_SLOW")))) {
        Thread.sleep(1);
      }
      System.exit(0);
    }
  }
}
